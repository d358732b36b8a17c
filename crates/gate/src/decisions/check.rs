//! `decision check` and `decision replay`.

use std::path::PathBuf;

use pairproof_canon::{Checked, Context, Digest, Error, Result, ensure, error, own_keys};
use pairproof_decision::ir::FILE_LIMIT;
use pairproof_decision::{Form, Record, Rules, Verdict, replay};
use pairproof_review::Json;

use super::{is_whole, name, read};

const RESULT: &str = "pairproof/decision-check-v1";

/// Which decisions to check, and how thoroughly.
#[derive(Clone, Debug)]
pub struct CheckOptions {
    /// An envelope, an export, an IR, or one envelope a line. `-` is standard input.
    pub file: PathBuf,
    /// The public key, or its fingerprint, that must have signed each decision.
    pub signer: Option<PathBuf>,
    /// Whether each decision is also replayed from its IR.
    pub replay: bool,
    /// The rules that each decision must have been made under. Giving rules implies a replay.
    pub rules: Option<PathBuf>,
    /// Whether an IR without a hash is refused when it is not replayed.
    pub needs_hash: bool,
}

impl CheckOptions {
    /// Options that check the hashes, and any signatures that are present.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), signer: None, replay: false, rules: None, needs_hash: false }
    }

    /// What `--json` prints when [`check_decisions`] has failed.
    pub fn failure_json(error: &Error) -> Json {
        Json::failure(RESULT, error).with("decisions", [(); 0])
    }
}

/// The result of checking a file of decisions.
#[derive(Clone, Debug)]
pub struct CheckedDecisions {
    /// A summary of each decision, or else the first failed check.
    pub outcome: Result<Vec<CheckedDecision>>,
    /// What `--json` prints.
    pub json: Json,
    /// Only the last record is kept, since the file may be long.
    last: Option<Record>,
}

/// A decision that passed every check.
#[derive(Clone, Debug, serde::Serialize)]
pub struct CheckedDecision {
    /// The decision's hash.
    pub hash: String,
    /// The decision's verdict.
    pub verdict: Verdict,
    /// The reason codes for the verdict.
    pub reason_codes: Vec<String>,
    /// The fingerprint of the key that signed the decision.
    pub signer: Option<Digest>,
    /// Reasons for doubt that the format does not treat as errors.
    pub warnings: Vec<String>,
}

impl CheckedDecisions {
    /// The file's only decision. A file with several gives an error.
    pub fn only(self) -> Result<Checked<Record>> {
        match (self.outcome, self.last) {
            (Err(rejection), _) => Ok(Checked::Rejected(rejection)),
            (Ok(all), Some(record)) if all.len() == 1 => Ok(Checked::Sound(record)),
            (Ok(all), _) => {
                Err(error!("the file has {} decisions", all.len(); hint: "pass one line of it"))
            }
        }
    }
}

/// Checks stored decisions. A failed check is reported in `Ok`. `Err` means a mistake by the caller.
pub fn check_decisions(options: &CheckOptions) -> Result<CheckedDecisions> {
    let signer = options.signer.as_deref().map(own_keys::fingerprint).transpose()?;
    let rules = options.rules.as_deref().map(Rules::load).transpose()?;
    let bytes = read(&options.file, FILE_LIMIT)?;
    let is_replay = options.replay || rules.is_some();
    let mut last = None;
    let mut check = |bytes: &[u8]| -> Result<_> {
        let record = Record::parse(bytes)?;
        ensure!(
            record.form() != Form::Bare || is_replay || !options.needs_hash, "this is an IR with no hash to check";
            hint: "`pairproof decision seal` wraps it in an envelope"
        );
        if is_replay {
            replay(&record, rules.as_ref())?;
        }
        let (signer, record) = (record.signer(signer)?, last.insert(record));
        let (gate, mut warnings) = (&record.ir().gate, record.warnings().to_vec());
        if rules.as_ref().is_some_and(|rules| rules.digest().to_string() != gate.bundle_id) {
            warnings.push("An earlier release's rules of that name made this decision.".to_owned());
        }
        Ok(CheckedDecision {
            hash: record.hash(),
            verdict: gate.verdict,
            reason_codes: gate.reason_codes.clone(),
            signer,
            warnings,
        })
    };
    let lines = (1..)
        .zip(bytes.split(|byte| *byte == b'\n'))
        .filter(|(_, line)| !line.trim_ascii().is_empty());
    let outcome = match lines.clone().take(2).collect::<Vec<(usize, _)>>()[..] {
        [(_, first), _] if is_whole(first) => {
            lines.map(|(number, line)| check(line).within(format_args!("line {number}"))).collect()
        }
        _ => check(&bytes).map(|only| vec![only]),
    };
    let outcome = outcome.within(name(&options.file));
    let json = match &outcome {
        Ok(decisions) => (Json::new(RESULT, true).with("errors", [(); 0]))
            .with("replayed", is_replay)
            .with("decisions", decisions),
        Err(rejection) => CheckOptions::failure_json(rejection),
    };
    Ok(CheckedDecisions { outcome, json, last })
}
