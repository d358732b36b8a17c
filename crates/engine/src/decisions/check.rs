//! `decision check` and `decision replay`.

use std::path::PathBuf;

use pairproof_canon::{Context, Digest, Error, Result, ensure, error};
use pairproof_decision::ir::FILE_LIMIT;
use pairproof_decision::{Form, Record, Rules, replay};

use super::{is_whole, name, read};
use crate::{Json, keys};

const RESULT: &str = "pairproof/decision-check-v1";

/// Which decisions to check, and how far.
#[derive(Clone, Debug)]
#[non_exhaustive]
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
#[non_exhaustive]
pub struct CheckedDecisions {
    /// Each decision, with the fingerprint of its signer; or else the first check that one failed.
    pub outcome: Result<Vec<(Record, Option<Digest>)>>,
    /// What `--json` prints.
    pub json: Json,
}

impl CheckedDecisions {
    /// The file's one decision.
    pub fn only(self) -> Result<Record> {
        let decisions = <[_; 1]>::try_from(self.outcome?);
        decisions.map(|[(record, _)]| record).map_err(
            |all| error!("there are {} decisions", all.len(); hint: "pass one line of the file"),
        )
    }
}

/// Checks stored decisions. A failed check is a result; an error is the caller's own.
pub fn check_decisions(options: &CheckOptions) -> Result<CheckedDecisions> {
    let signer = options.signer.as_deref().map(keys::fingerprint).transpose()?;
    let rules = options.rules.as_deref().map(Rules::load).transpose()?;
    let bytes = read(&options.file, FILE_LIMIT)?;
    let is_replay = options.replay || rules.is_some();
    let check = |bytes: &[u8]| {
        let record = Record::parse(bytes)?;
        ensure!(
            record.form() != Form::Bare || is_replay || !options.needs_hash, "this is an IR with no hash to check";
            hint: "`pairproof decision seal` wraps it in an envelope"
        );
        if is_replay {
            replay(&record, rules.as_ref())?;
        }
        record.signer(signer).map(|signer| (record, signer))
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
        Ok(decisions) => {
            let summary = |(record, signer): &(Record, Option<Digest>)| {
                (Json::default().with("hash", record.hash()).with("signer", signer))
                    .with("verdict", record.ir().gate.verdict)
                    .with("reason_codes", &record.ir().gate.reason_codes)
                    .with("warnings", record.warnings())
            };
            (Json::new(RESULT, true).with("errors", [(); 0]).with("replayed", is_replay))
                .with("decisions", decisions.iter().map(summary).collect::<Vec<_>>())
        }
        Err(rejection) => CheckOptions::failure_json(rejection),
    };
    Ok(CheckedDecisions { outcome, json })
}
