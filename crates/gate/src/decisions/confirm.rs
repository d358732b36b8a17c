//! An approver's confirmation of a pending decision.

use std::path::{Path, PathBuf};

use pairproof_canon::files::{Access, Destination, name, read_or_stdin as read};
use pairproof_canon::{Checked, Context, PrivateKey, Result, error, own_keys};
use pairproof_decision::{Confirmation, INPUT_LIMIT, Input, Record, Time};

use super::approvals;
use super::check::{CheckOptions, check_decisions};
use super::guard::log_or_own;
use super::log::{LogOptions, is_id, read_log};

/// Which decision to confirm, and who confirms.
#[derive(Clone, Debug)]
pub struct ConfirmOptions {
    /// The pending decision: a file, or its id in a log.
    pub decision: PathBuf,
    /// The approver's private key. By default, the user's own.
    pub key: Option<PathBuf>,
    /// When the confirmation expires: a span such as `2h`, or a time. By default, after one hour.
    pub expires: Option<String>,
    /// The public key, or its fingerprint, that must have signed the decision.
    pub signer: Option<PathBuf>,
    /// The full input that the decision must have been made on. The decision records only part of its input.
    pub input: Option<PathBuf>,
    /// A new file for the confirmation.
    pub out: Option<PathBuf>,
    /// The approver's reason, which is signed too, and shown in the decision that the confirmation allows.
    pub reason: Option<String>,
    /// The log that has the decision. The confirmation is left beside the log, for the gate to find. By
    /// default, an id that is not a file's name is looked up in the user's own log.
    pub log: Option<PathBuf>,
}

impl ConfirmOptions {
    /// Options that confirm a decision with every default, and no `out` file.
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

    /// Whether `decision` is an id in a log rather than a file.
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
/// and nothing is confirmed if `review` fails.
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
    // Sign once as a trial, so that any refusal comes before the approver is asked.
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
