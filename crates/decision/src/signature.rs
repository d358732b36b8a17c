//! Detached signatures.

use pairproof_canon::{Digest, PrivateKey, PublicKey, Result, Signature, constant};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

constant!(Algorithm = "ed25519");

/// What a signature is for. The signed message names the purpose, so a signature cannot serve another.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Decision,
    Confirmation,
    LogEntry,
}

/// An Ed25519 signature of a format's name, a space, and a hash in hex.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Signed {
    algorithm: Algorithm,
    /// The signer's public key, as SPKI PEM.
    public_key: String,
    /// The signature, in Base64.
    value: String,
}

impl Signed {
    pub(crate) fn new(purpose: Purpose, hash: &str, key: &PrivateKey) -> Result<Self> {
        let value = key.sign(message(purpose, hash).as_bytes()).to_base64();
        Ok(Self { algorithm: Algorithm::Tag, public_key: key.public().to_pem()?, value })
    }

    /// The signature alone, for a place that has the key already.
    pub(crate) fn into_value(self) -> String {
        self.value
    }

    /// Another signature by the same key.
    pub(crate) fn with_value(&self, value: &str) -> Self {
        Self { value: value.to_owned(), ..self.clone() }
    }

    /// The fingerprint of the key that signed this hash.
    pub(crate) fn signer(&self, purpose: Purpose, hash: &str) -> Result<Digest> {
        let key = PublicKey::from_exact_pem(&self.public_key)?;
        key.verify(message(purpose, hash).as_bytes(), &Signature::from_base64(&self.value)?)?;
        Ok(key.fingerprint())
    }
}

fn message(purpose: Purpose, hash: &str) -> String {
    match purpose {
        Purpose::Decision => format!("pairproof/decision-v1 {hash}"),
        Purpose::Confirmation => format!("pairproof/confirmation-v1 {hash}"),
        Purpose::LogEntry => format!("pairproof/log-v1 {hash}"),
    }
}
