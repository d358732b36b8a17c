//! Attestations: receipts in an in-toto statement about a model, signed in a DSSE envelope.
//!
//! Each evidence family has a [`Predicate`]. A recipient opens a [`SignedPayload`], takes its
//! [`Claims`], and holds them to a [`RecipientPolicy`].

mod dsse;
mod embedded;
mod issue;
mod policy;
mod verdict;

pub use dsse::SignedPayload;
pub(crate) use dsse::{Envelope, decode, encode};
pub use embedded::EmbeddedReceipt;
pub use issue::{Issue, Signer, Signers, Timestamp, Timestamps};
pub use policy::RecipientPolicy;
pub use verdict::VerdictPredicate;

use pairproof_canon::files::MIB;
use pairproof_canon::{BareDigest, Context, Digest, PrivateKey, Result, constant, ensure, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Sides;
use crate::assessment::Verdict;
use crate::receipt::{Statement, Verifier};
use crate::rejection::{Classify, Rejection};

/// The largest envelope that is written or read.
pub const ENVELOPE_LIMIT: u64 = 16 * MIB;

/// What one family's attestations say.
pub trait Predicate: Serialize + DeserializeOwned {
    /// The statement's `predicateType`.
    const TYPE: &str;

    /// Fails unless the embedded receipts are authentic and agree with the rest of the predicate.
    fn claims(&self) -> Result<Claims>;
}

/// What a recipient judges, whatever the family.
#[derive(Clone, Debug)]
pub struct Claims {
    /// The predicate's type.
    pub predicate_type: &'static str,
    /// The version that a recipient's policy must allow.
    pub contract_version: String,
    /// What was compared.
    pub models: Sides<AttestedModel>,
    /// Who signed the receipts, and who the envelope.
    pub signers: Signers,
    /// When the envelope was signed, by its signer's word.
    pub issued_at: Timestamp,
    /// The facts of each task's receipt.
    pub receipts: Vec<ReceiptFacts>,
    /// The verdict, if the predicate has a place for one.
    pub verdict: Option<Verdict>,
    /// The margins behind the verdict, in words.
    pub margins: Vec<String>,
    /// Reasons to doubt the verdict.
    pub warnings: Vec<String>,
}

/// One side of an attested comparison.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttestedModel {
    /// The model's name.
    pub name: String,
    /// The digest that identifies the model.
    pub digest: Digest,
    /// What `digest` covers.
    pub digest_kind: DigestKind,
}

/// What an attested digest is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DigestKind {
    /// The model's files.
    Model,
    /// The model's results, when the evidence knows nothing else about the model.
    Results,
}

/// What an authentic receipt on sound evidence says.
#[derive(Clone, Debug)]
pub struct ReceiptFacts {
    /// The digest of the pack's manifest.
    pub pack: Digest,
    /// Whether the signed decision is a pass.
    pub is_accepted: bool,
    /// The verifier that signed the receipt.
    pub verifier: Verifier,
}

impl ReceiptFacts {
    pub(crate) fn of(statement: &impl Statement) -> Result<Self> {
        ensure!(
            matches!(statement.status(), 0 | 7),
            "the receipt rejects its evidence, so there is nothing to attest"
        );
        Ok(Self {
            pack: statement.pack_manifest_digest(),
            is_accepted: statement.status() == 0,
            verifier: statement.verifier().clone(),
        })
    }
}

impl Claims {
    /// Whether every signed decision is a pass.
    pub fn is_accepted(&self) -> bool {
        self.receipts.iter().all(|receipt| receipt.is_accepted)
    }
}

/// The bytes of an envelope, and what they claim.
pub fn sign<P: Predicate>(predicate: P, key: &PrivateKey) -> Result<(Vec<u8>, Claims)> {
    let claims = predicate.claims()?;
    let statement = InTotoStatement {
        tag: StatementType::Tag,
        predicate,
        predicate_type: P::TYPE.to_owned(),
        subject: [Resource::of(&claims.models.subject)],
    };
    let envelope = dsse::seal(&json::to_line(&statement)?, key)?;
    pairproof_canon::files::check_size(envelope.len() as u64, ENVELOPE_LIMIT)
        .within("the attestation")?;
    Ok((envelope, claims))
}

/// What a signed statement claims, provided that it agrees with itself and with its envelope.
pub fn open<P: Predicate>(signed: &SignedPayload) -> Result<Claims, Rejection> {
    let statement: InTotoStatement<P> =
        json::from_canonical_line(signed.bytes()).within("its statement").or_malformed()?;
    let check = || {
        ensure!(statement.predicate_type == P::TYPE, "its predicate is not of the type it names");
        let claims = statement.predicate.claims()?;
        json::demand_same(&[Resource::of(&claims.models.subject)], &statement.subject)
            .within("its subject is not its predicate's")?;
        signed.signer().demand("the key that it names", claims.signers.envelope.fingerprint)?;
        Ok(claims)
    };
    check().or_tampered()
}

constant!(StatementType = "https://in-toto.io/Statement/v1");

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct InTotoStatement<P> {
    #[serde(rename = "_type")]
    tag: StatementType,
    predicate: P,
    predicate_type: String,
    subject: [Resource; 1],
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resource {
    digest: DigestSet,
    name: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DigestSet {
    sha256: BareDigest,
}

impl Resource {
    fn of(model: &AttestedModel) -> Self {
        Self { digest: DigestSet { sha256: BareDigest(model.digest) }, name: model.name.clone() }
    }
}
