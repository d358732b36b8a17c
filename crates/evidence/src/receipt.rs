//! A verifier's signed statement about one pack.

use pairproof_canon::files::MIB;
use pairproof_canon::{Digest, PrivateKey, Result, Signature, checked_string, constant, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::pack::{Ed25519, PemKey};
use crate::rejection::{Classify, Rejection};

/// The largest receipt that is read.
pub const RECEIPT_LIMIT: u64 = MIB;

checked_string!(
    /// The name that a verifier signs under.
    Identity,
    "a verifier identity (a letter or digit, then up to 255 of those and `._:/-`)",
    |text| {
        text.len() <= 256
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._:/-".contains(letter))
    }
);

/// Who issued a receipt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verifier {
    /// The name that the verifier gave itself.
    pub identity: Identity,
    /// The fingerprint of the verifier's key.
    pub signing_key_fingerprint: Digest,
    /// The digest of the trust profile that the verifier used, if any.
    #[serde(deserialize_with = "json::nullable")]
    pub trust_profile_digest: Option<Digest>,
}

/// Whether sound evidence meets the policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PolicyVerdict {
    /// The evidence meets the policy.
    Pass,
    /// The evidence does not meet the policy.
    Fail,
}

/// The signed part of one family's receipts.
pub trait Statement: Serialize + DeserializeOwned {
    /// The verifier that makes the statement.
    fn verifier(&self) -> &Verifier;

    /// The manifest digest of the pack that the statement is about.
    fn pack_manifest_digest(&self) -> Digest;

    /// The exit code that the verifier gave.
    fn status(&self) -> u8;

    /// What the verifier expected, by name.
    fn pins(&self) -> Vec<(&'static str, Digest)>;

    /// Fails if the statement contradicts itself.
    fn check(&self) -> Result<()>;
}

/// The bytes of a receipt.
pub fn sign(statement: &impl Statement, key: &PrivateKey) -> Result<Vec<u8>> {
    let signature = ReceiptSignature {
        algorithm: Ed25519::Tag,
        format: SignatureFormat::Tag,
        public_key: PemKey::new(&key.public())?,
        value: key.sign(&json::to_line(statement)?).to_base64(),
    };
    json::to_line(&Receipt { signature, statement })
}

/// The statement of a receipt, provided that the key with the fingerprint `verifier` signed it.
pub fn open<S: Statement>(bytes: &[u8], verifier: Digest) -> Result<S, Rejection> {
    let Receipt::<S> { signature, statement } = json::from_canonical_line(bytes).or_malformed()?;
    let check = || {
        let key = signature.public_key.decode()?;
        verifier.demand("the verifier's key", key.fingerprint())?;
        key.verify(&json::to_line(&statement)?, &Signature::from_base64(&signature.value)?)?;
        verifier.demand("the key that it names", statement.verifier().signing_key_fingerprint)?;
        statement.check()
    };
    check().or_tampered()?;
    Ok(statement)
}

/// Like [`open`], with the key that the receipt itself names. The caller decides whether to trust it.
pub(crate) fn open_as_named<S: Statement>(bytes: &[u8]) -> Result<S, Rejection> {
    let receipt: Receipt<S> = json::from_canonical_line(bytes).or_malformed()?;
    open(bytes, receipt.statement.verifier().signing_key_fingerprint)
}

constant!(SignatureFormat = "invarlock/evidence-verification-receipt-signature-v1");

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Receipt<S> {
    signature: ReceiptSignature,
    statement: S,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReceiptSignature {
    algorithm: Ed25519,
    format: SignatureFormat,
    public_key: PemKey,
    value: String,
}
