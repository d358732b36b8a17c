//! An approver's confirmation of a pending decision.

use std::path::{Path, PathBuf};

use pairproof_canon::files::{Access, Destination, name, read_or_stdin as read};
use pairproof_canon::{Checked, Context, PrivateKey, Result, error, own_keys};
use pairproof_decision::{Confirmation, INPUT_LIMIT, Input, Record, Time};

use super::approvals;
use super::check::{CheckOptions, check_decisions};
use super::guard::log_or_own;
use super::log::{LogOptions, is_id, read_log};

/// Which decision to confirm, and as whom.
#[derive(Clone, Debug)]
pub struct ConfirmOptions {
    /// The pending decision: a file, or its id in a log.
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
    /// The log that has the decision. The confirmation is left beside it, for the gate to find. An id
    /// that is no file's name is looked for in the user's own.
    pub log: Option<PathBuf>,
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
            log: None,
        }
    }

    /// Whether `decision` is an id in a log, and no file.
    pub fn is_in_log(&self) -> bool {
        self.log.is_some() || (!self.decision.exists() && self.decision.to_str().is_some_and(is_id))
    }

    fn pending(&self, log: Option<&Path>) -> Result<Checked<Record>> {
        let Some(log) = log else {
            let mut check = CheckOptions::new(&self.decision);
            (check.replay, check.signer) = (true, self.signer.clone());
            return check_decisions(&check)?.only();
        };
        let mut options = LogOptions::new(log);
        options.entry = Some(self.decision.to_string_lossy().into_owned());
        options.signers.extend(self.signer.clone());
        let mut found = None;
        let checked = read_log(&options, |_, envelope| {
            found = Some(Record::parse(envelope.to_line()?.as_bytes())?);
            Ok(())
        })?;
        match checked {
            Checked::Sound(_) => found
                .map(Checked::Sound)
                .ok_or_else(|| error!("{}: it has no such entry", log.display())),
            Checked::Rejected(rejection) => Ok(Checked::Rejected(rejection)),
        }
    }
}

/// Confirms a pending decision, unless it fails an integrity check. `review` sees the decision first,
/// and nothing is confirmed if that fails.
pub fn confirm(
    options: &ConfirmOptions,
    review: impl FnOnce(&Record) -> Result<()>,
) -> Result<Checked<(Confirmation, Record)>> {
    let log = options.is_in_log().then(|| log_or_own(options.log.as_deref())).transpose()?;
    let record = match options.pending(log.as_deref())? {
        Checked::Sound(record) => record,
        Checked::Rejected(rejection) => return Ok(Checked::Rejected(rejection)),
    };
    let destination = options.out.as_deref().map(Destination::new).transpose()?;
    let input = options
        .input
        .as_deref()
        .map(|path| Input::parse(&read(path, INPUT_LIMIT)?, 1).within(name(path)));
    let key = PrivateKey::load(&options.key.clone().map_or_else(own_keys::own_key, Ok)?)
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
    if let Some(log) = log {
        approvals::leave(&log, record.ir(), &confirmation)?;
    }
    Ok(Checked::Sound((confirmation, record)))
}
