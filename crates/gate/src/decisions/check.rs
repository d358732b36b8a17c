//! `decision check` and `decision replay`.

use std::path::PathBuf;

use pairproof_canon::{Checked, Context, Digest, Error, Result, ensure, error, own_keys};
use pairproof_decision::ir::FILE_LIMIT;
use pairproof_decision::{Form, Record, Rules, Verdict, replay};
use pairproof_review::Json;

use super::{is_whole, name, read};

const RESULT: &str = "pairproof/decision-check-v1";

/// Which decisions to check, and how far.
#[derive(Clone, Debug)]
pub struct CheckOptions {
    /// An envelope, an export, an IR, or one envelope a line. `-` is standard input.
    pub file: PathBuf,
    /// The public key, or its fingerprint, that must have signed each.
    pub signer: Option<PathBuf>,
    /// Whether each is also made again from its IR.
    pub replay: bool,
    /// The rules that each must have been made under. Giving them implies a replay.
    pub rules: Option<PathBuf>,
    /// Whether an IR with no hash is refused, as it is unless it is replayed or only read.
    pub needs_hash: bool,
}

impl CheckOptions {
    /// Checks the hashes, and whatever signatures there are.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), signer: None, replay: false, rules: None, needs_hash: false }
    }

    /// What `--json` prints when [`check_decisions`] has failed.
    pub fn failure_json(error: &Error) -> Json {
        Json::failure(RESULT, error).with("decisions", [(); 0])
    }
}

/// What a file of decisions turned out to be.
#[derive(Clone, Debug)]
pub struct CheckedDecisions {
    /// Each decision in brief; or else the first check that one failed.
    pub outcome: Result<Vec<CheckedDecision>>,
    /// What `--json` prints.
    pub json: Json,
    /// A long log is not kept whole.
    last: Option<Record>,
}

/// A decision that passed every check.
#[derive(Clone, Debug, serde::Serialize)]
pub struct CheckedDecision {
    /// Its hash.
    pub hash: String,
    /// Its verdict.
    pub verdict: Verdict,
    /// The reasons for that.
    pub reason_codes: Vec<String>,
    /// The fingerprint of the key that signed it.
    pub signer: Option<Digest>,
    /// What is doubtful, though the format allows it.
    pub warnings: Vec<String>,
}

impl CheckedDecisions {
    /// The file's one decision. A file with several is the caller's mistake.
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

/// Checks stored decisions. A failed check is a result; an error is the caller's own.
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
