//! Who signs an attestation, and when.

use std::{fmt, str::FromStr};

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use pairproof_canon::{Digest, Error, Result, ensure, error, json, text::quoted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::receipt::{Identity, Verifier};

/// What an envelope's signer adds to the receipts.
#[derive(Clone, Debug)]
pub struct Issue {
    /// The envelope's signer.
    pub signer: Signer,
    /// The times that the signer states.
    pub timestamps: Timestamps,
}

/// A key, and the name that it signs under.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signer {
    /// The key.
    pub fingerprint: Digest,
    /// The name.
    pub identity: Identity,
}

/// The two signers of an attestation.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signers {
    /// Who signed the envelope.
    pub envelope: Signer,
    /// Who verified the evidence.
    pub receipt: Signer,
    relationship: Relationship,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Relationship {
    SameSigner,
    Countersigned,
}

impl Signers {
    pub(crate) fn new(envelope: Signer, verifier: &Verifier) -> Self {
        let receipt = Signer {
            fingerprint: verifier.signing_key_fingerprint,
            identity: verifier.identity.clone(),
        };
        let relationship = if envelope == receipt {
            Relationship::SameSigner
        } else {
            Relationship::Countersigned
        };
        Self { envelope, receipt, relationship }
    }
}

impl fmt::Display for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ({})", self.identity, self.fingerprint)
    }
}

/// The times of an attestation. The envelope's signer states them, and nothing confirms them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Timestamps {
    /// When the envelope was signed.
    pub attestation_issued_at: Timestamp,
    #[serde(deserialize_with = "json::nullable")]
    evaluation_completed_at: Option<Timestamp>,
    /// No receipt has a time, so this is null.
    #[serde(deserialize_with = "json::nullable")]
    receipt_issued_at: Option<Timestamp>,
}

impl Timestamps {
    /// The time of the envelope, and perhaps that of the comparison.
    pub fn new(issued_at: Timestamp, evaluated_at: Option<Timestamp>) -> Self {
        Self {
            attestation_issued_at: issued_at,
            evaluation_completed_at: evaluated_at,
            receipt_issued_at: None,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(self.receipt_issued_at.is_none(), "it gives a time for a receipt, which has none");
        Ok(())
    }
}

/// A moment. It is written in UTC, with six digits of a second or with none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline, extend("format" = "date-time"))]
pub struct Timestamp(DateTime<Utc>);

impl Timestamp {
    pub(super) fn since(self, earlier: Self) -> TimeDelta {
        self.0 - earlier.0
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let time = DateTime::parse_from_rfc3339(text);
        time.map(|time| Self(time.to_utc())).map_err(|_| error!("{} is not a time", quoted(text)))
    }
}

impl TryFrom<String> for Timestamp {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Timestamp> for String {
    fn from(Timestamp(time): Timestamp) -> Self {
        let is_whole = time.timestamp_subsec_micros() == 0;
        time.to_rfc3339_opts(
            if is_whole { SecondsFormat::Secs } else { SecondsFormat::Micros },
            true,
        )
    }
}
