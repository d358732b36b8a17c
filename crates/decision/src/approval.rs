//! Which pending decisions an approver may confirm.

use pairproof_canon::{Error, PrivateKey, Result, ensure};

use crate::confirmation::Confirmation;
use crate::journal::Journal;
use crate::{Input, Record, Time, Verdict, replay};

impl Confirmation {
    /// Confirms a pending decision, which must replay and name this key as an approver's. If the
    /// approver supplies `input`, the decision must have been made on that input.
    pub fn sign(
        pending: &Record,
        input: Option<&Input>,
        key: &PrivateKey,
        now: Time,
        expires_at: Time,
    ) -> Result<Self> {
        let envelope = replay(pending, None)?;
        let (journal, verdict) = (Journal::of(envelope.ir())?, envelope.ir().gate.verdict);
        ensure!(verdict != Verdict::Allow, "it is allowed already, so there is nothing to confirm");
        ensure!(
            verdict != Verdict::Abstain,
            "it was refused (`abstain`), which no confirmation lifts"
        );
        ensure!(
            journal.confirmation.is_none(), "it records a confirmation that was refused";
            hint: "decide again without that confirmation, and confirm that decision"
        );
        let fingerprint = key.public().fingerprint();
        if journal.rules.approver(fingerprint).is_none() {
            let shipped = match (&*journal.case.action, &*journal.case.surface) {
                ("release", _) => "release",
                (_, "hook") => "coding",
                _ => "tools",
            };
            let error = Error::new(format_args!(
                "its rules do not name the key {fingerprint} as an approver's"
            ));
            return Err(error
                .with_hint(format_args!("decide again under rules that do, as `pairproof decision rules {shipped} --approver NAME=PUBLIC_KEY` prints them")));
        }
        if let Some(input) = input {
            input.digest()?.demand("it is on another input", journal.case.digest)?;
        }
        now.check_expiry(expires_at)?;
        ensure!(
            expires_at > journal.case.time,
            "the expiry {expires_at} is not after its time, {}",
            journal.case.time
        );
        Self::new(envelope.digest(), journal.case.time, expires_at, key)
    }
}
