//! An approver's word on one pending decision.

use std::path::Path;

use pairproof_canon::{
    BareDigest, Context, Error, PrivateKey, Remedy, Result, constant, ensure, files, json,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::signature::{Purpose, Signed};
use crate::{Approver, Input, Record, Time, Verdict, journal::Journal, replay, rules::RuleSet};

constant!(ConfirmationFormat = "pairproof/confirmation-v1");

const MAX_REASON: usize = 1000;

/// An approver's signature on the hash of one pending decision, good once and until its expiry.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Confirmation {
    signature: Signed,
    pub(crate) statement: Statement,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Statement {
    /// The time that the pending decision was given.
    pub(crate) decided_at: Time,
    /// Its hash.
    pub(crate) decision: BareDigest,
    pub(crate) expires_at: Time,
    format: ConfirmationFormat,
    /// Random, so that confirming again gives another confirmation.
    nonce: BareDigest,
    /// Why the approver confirmed it.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

impl Confirmation {
    /// Confirms a pending decision, which must replay and name this key as an approver's. If the
    /// approver has the `input`, the decision must be on that.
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
                .with_remedy(Remedy::NameApprover(shipped))
                .with_hint("decide again under rules that do"));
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
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Error::new)?;
        let statement = Statement {
            decided_at: journal.case.time,
            decision: envelope.digest(),
            expires_at,
            format: ConfirmationFormat::Tag,
            nonce: BareDigest::of(random),
            reason: None,
        };
        statement.sign(key)
    }

    /// The same confirmation with a reason, signed again by the key that signed it.
    pub fn with_reason(self, reason: &str, key: &PrivateKey) -> Result<Self> {
        ensure!(
            (1..=MAX_REASON).contains(&reason.trim().chars().count()),
            "a reason has 1 to {MAX_REASON} characters"
        );
        let signer = self.signature.signer(Purpose::Confirmation, &self.statement.id()?)?;
        signer.demand("the approver's key", key.public().fingerprint())?;
        Statement { reason: Some(reason.trim().to_owned()), ..self.statement }.sign(key)
    }

    /// Reads a confirmation's file.
    pub fn load(path: &Path) -> Result<Self> {
        json::from_authored(&files::read(path, 64 * files::KIB)?)
            .within(path.display())
            .hint("`pairproof decision confirm` writes a confirmation")
    }

    /// One line of JSON, with its line feed.
    pub fn to_line(&self) -> Result<String> {
        Ok(json::to_ascii(self)? + "\n")
    }

    /// When it stops working.
    pub fn expires_at(&self) -> Time {
        self.statement.expires_at
    }

    /// Who signed it, if the signature holds and the rules name its key.
    pub(crate) fn approver<'a>(&self, rules: &'a RuleSet) -> Option<&'a Approver> {
        rules.approver(
            self.signature.signer(Purpose::Confirmation, &self.statement.id().ok()?).ok()?,
        )
    }
}

impl Statement {
    fn sign(self, key: &PrivateKey) -> Result<Confirmation> {
        let signature = Signed::new(Purpose::Confirmation, &self.id()?, key)?;
        Ok(Confirmation { signature, statement: self })
    }

    /// The hash that is signed, and that the store knows it by.
    pub(crate) fn id(&self) -> Result<String> {
        Ok(BareDigest::of_json(self)?.0.hex())
    }
}
