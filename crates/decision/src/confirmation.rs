//! An approver's signed confirmation of one pending decision.

use std::path::Path;

use pairproof_canon::{
    BareDigest, Context, Error, PrivateKey, Result, constant, ensure, files, json,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::set::RuleSet;
use crate::signature::{Purpose, Signed};
use crate::{Approver, Time};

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
    /// The time of the pending decision.
    pub(crate) decided_at: Time,
    /// The pending decision's hash.
    pub(crate) decision: BareDigest,
    pub(crate) expires_at: Time,
    format: ConfirmationFormat,
    /// Random, so that confirming again gives another confirmation.
    nonce: BareDigest,
    /// Why the approver confirmed the decision.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

impl Confirmation {
    /// A new confirmation of the decision that has this hash and was given at this time.
    pub(crate) fn new(
        decision: BareDigest,
        decided_at: Time,
        expires_at: Time,
        key: &PrivateKey,
    ) -> Result<Self> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Error::new)?;
        let (format, nonce) = (ConfirmationFormat::Tag, BareDigest::of(random));
        Statement { decided_at, decision, expires_at, format, nonce, reason: None }.sign(key)
    }

    /// Adds a reason, and signs again. `key` must be the key that signed the confirmation.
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

    /// When the confirmation expires.
    pub fn expires_at(&self) -> Time {
        self.statement.expires_at
    }

    /// The approver who signed, if the signature is valid and the rules name the key.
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

    /// The statement's hash, which is signed, and which identifies the confirmation in the store.
    pub(crate) fn id(&self) -> Result<String> {
        Ok(BareDigest::of_json(self)?.0.hex())
    }
}
