//! A receipt inside an attestation.

use pairproof_canon::json::{self, Map};
use pairproof_canon::{Context, Digest, Result, constant};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dsse::{decode, encode};
use crate::receipt::{self, Statement};

constant!(Representation = "embedded");
constant!(ReceiptMediaType = "application/vnd.invarlock.verification-receipt+json");

/// A receipt's exact bytes, and the same as JSON for policy engines.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EmbeddedReceipt {
    content: Map,
    digest: Digest,
    media_type: ReceiptMediaType,
    raw_base64: String,
    representation: Representation,
}

impl EmbeddedReceipt {
    /// Embeds a receipt's file.
    pub fn new(bytes: &[u8]) -> Result<Self> {
        Ok(Self {
            content: json::from_slice(bytes)?,
            digest: Digest::of(bytes),
            media_type: ReceiptMediaType::Tag,
            raw_base64: encode(bytes),
            representation: Representation::Tag,
        })
    }

    /// The receipt's statement, provided that the verifier named in it has signed it.
    pub fn open<S: Statement>(&self) -> Result<S> {
        let check = || {
            let bytes = decode(&self.raw_base64)?;
            json::demand_same(&Self::new(&bytes)?, self)?;
            receipt::open_as_named(&bytes).map_err(|rejection| rejection.error)
        };
        check().within("the receipt")
    }
}
