//! Decisions as files and streams. What they mean is in [`decision`](crate::decision).

mod check;
mod command;
mod gate;
mod make;

use std::path::{Path, PathBuf};

use pairproof_canon::files::{Access, Destination, name, read_or_stdin as read};
use pairproof_canon::{Context, PrivateKey, Result};
use pairproof_decision::ir::{Builder, FILE_LIMIT};
use pairproof_decision::{
    Approver, Confirmation, Envelope, INPUT_LIMIT, Input, Record, Rules, Store, Time,
};

pub use self::check::{CheckOptions, CheckedDecision, CheckedDecisions, check_decisions};
pub use self::command::{Permit, Ran};
pub use self::gate::{GateOptions, Gated, gate};
pub use self::make::{Made, MakeOptions, make_decisions};
use crate::keys;

/// The store that was named, which must exist, or else the user's own.
pub fn memory(named: Option<&Path>) -> Result<Store> {
    named.map_or_else(
        || Ok(Store::at(keys::config_folder()?.join("memory.db"))),
        |path| Ok(Store::existing(path)),
    )
}

/// The text of shipped rules, with approvers that are each `NAME=KEY` or a key alone. A key is a
/// public key's file, or its fingerprint.
pub fn shipped_rules(name: &str, approvers: &[String]) -> Result<String> {
    let approver = |text: &String| {
        let named = text.split_once('=').filter(|_| !Path::new(text).exists());
        let key = keys::fingerprint(Path::new(named.map_or(&**text, |(_, key)| key)))?;
        Approver::new(named.map_or(&format!("approver-{:.12}", key.hex()), |(name, _)| name), key)
    };
    Rules::shipped_text(
        name,
        &approvers.iter().map(approver).collect::<Result<Vec<_>>>().within("`--approver`")?,
    )
}

/// Wraps the IR in a file. Also returns the fields that were dropped, since this version has none
/// of those names.
pub fn seal(file: &Path, signing_key: Option<&Path>) -> Result<(Envelope, Vec<String>)> {
    let (built, dropped) = Builder::parse(&read(file, FILE_LIMIT)?).within(name(file))?;
    let envelope = built.seal().within(name(file))?;
    Ok((
        signing_key.into_iter().try_fold(envelope, |it, key| it.sign(&PrivateKey::load(key)?))?,
        dropped,
    ))
}

/// Which decision to confirm, and as whom.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConfirmOptions {
    /// The pending decision.
    pub decision: PathBuf,
    /// The approver's private key. By default, the user's own.
    pub key: Option<PathBuf>,
    /// A span such as `2h`, or a time. By default, one hour.
    pub expires: Option<String>,
    /// The public key, or its fingerprint, that must have signed the decision.
    pub signer: Option<PathBuf>,
    /// The input that the decision must be on, since it records only part of that.
    pub input: Option<PathBuf>,
    /// A new file for the confirmation.
    pub out: Option<PathBuf>,
    /// Why it is confirmed. That is signed too, and the decision that it allows shows it.
    pub reason: Option<String>,
}

impl ConfirmOptions {
    /// Confirms a decision with every default, and writes no file.
    pub fn new(decision: impl Into<PathBuf>) -> Self {
        Self {
            decision: decision.into(),
            key: None,
            expires: None,
            signer: None,
            input: None,
            out: None,
            reason: None,
        }
    }
}

/// Confirms a pending decision. The inner error means that the decision fails an integrity check.
pub fn confirm(options: &ConfirmOptions) -> Result<Result<(Confirmation, Record)>> {
    confirm_after_review(options, |_| Ok(()))
}

/// Like [`confirm`], but `review` sees the decision first, and nothing is confirmed if it fails.
pub fn confirm_after_review(
    options: &ConfirmOptions,
    review: impl FnOnce(&Record) -> Result<()>,
) -> Result<Result<(Confirmation, Record)>> {
    let mut check = CheckOptions::new(&options.decision);
    (check.replay, check.signer) = (true, options.signer.clone());
    let record = match check_decisions(&check)?.only()? {
        Ok(record) => record,
        Err(rejection) => return Ok(Err(rejection)),
    };
    let destination = options.out.as_deref().map(Destination::new).transpose()?;
    let input = options
        .input
        .as_deref()
        .map(|path| Input::parse(&read(path, INPUT_LIMIT)?, 1).within(name(path)));
    let key = PrivateKey::load(&options.key.clone().map_or_else(keys::own_key, Ok)?)
        .hint("name the approver's private key with `--key`")?;
    let input = input.transpose()?;
    let sign = || {
        let now = Time::now();
        let expiry = now.expiry(options.expires.as_deref().unwrap_or("1h"))?;
        Confirmation::sign(&record, input.as_ref(), &key, now, expiry)
            .within(name(&options.decision))
    };
    // Whatever would refuse it does so before anybody is asked.
    sign()?;
    review(&record)?;
    let mut confirmation = sign()?;
    if let Some(reason) = &options.reason {
        confirmation = confirmation.with_reason(reason, &key)?;
    }
    if let Some(destination) = destination {
        destination.publish_file(confirmation.to_line()?.as_bytes(), Access::ReadOnly)?;
    }
    Ok(Ok((confirmation, record)))
}

/// Whether a line closes every brace that it opens. If the first does not, the text is one document
/// over several lines.
fn is_whole(line: &[u8]) -> bool {
    let (mut depth, mut in_string, mut escaped) = (0_i64, false, false);
    for byte in line {
        depth += i64::from(!in_string) * (i64::from(*byte == b'{') - i64::from(*byte == b'}'));
        in_string ^= *byte == b'"' && !escaped;
        escaped = *byte == b'\\' && !escaped;
    }
    depth <= 0
}
