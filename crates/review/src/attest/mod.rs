//! `attest` and `attest check`: receipts as an in-toto statement about a model.

mod check;
mod packs;
mod write;

pub use check::{AttestCheckOptions, CheckedAttestation, check_attestation};
pub use write::{AttestOptions, Attested, attest};

use std::collections::BTreeSet;

use pairproof_evidence::assessment::{Assessment, Verdict};
use pairproof_evidence::attestation::{AttestedModel, Claims, DigestKind};
use pairproof_report::margins_in_words;

use crate::Json;

/// An attestation's claims, as labels and values.
fn facts(
    claims: &Claims,
    verdict: Option<Verdict>,
    assessment: Option<&Assessment>,
) -> Vec<(&'static str, String)> {
    let model = |it: &AttestedModel| match it.digest_kind {
        DigestKind::Model => format!("{}, {}", it.name, it.digest),
        DigestKind::Results => format!("the results of {}, {}", it.name, it.digest),
    };
    let mut facts = vec![
        ("subject", model(&claims.models.subject)),
        ("baseline", model(&claims.models.baseline)),
        ("signed decision", if claims.is_accepted() { "pass" } else { "no pass" }.to_owned()),
    ];
    facts.extend(verdict.map(|verdict| ("verdict", verdict.to_string())));
    let margins = assessment.map_or(claims.margins.clone(), |it| margins_in_words(&it.rows));
    facts.extend(BTreeSet::from_iter(margins).into_iter().map(|margin| ("margin", margin)));
    facts.extend([
        ("signer", claims.signers.envelope.to_string()),
        ("verifier", claims.signers.receipt.to_string()),
        ("issued", claims.issued_at.into()),
        ("predicate", format!("{}, version {}", claims.predicate_type, claims.contract_version)),
    ]);
    facts
}

/// Adds an attestation's claims to the `--json` output.
fn with_claims(json: Json, claims: &Claims, verdict: Option<Verdict>) -> Json {
    (json.with_fields(&claims.models).with("signers", &claims.signers))
        .with("predicate_type", claims.predicate_type)
        .with("contract_version", &claims.contract_version)
        .with("issued_at", claims.issued_at)
        .with("signed_pass", claims.is_accepted())
        .with("verdict", verdict)
}
