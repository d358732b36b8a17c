//! What a recipient demands of an attestation, in the reference's format.

use std::path::Path;

use chrono::TimeDelta;
use pairproof_canon::files::{self, MIB};
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Digest, Result, constant, ensure, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Claims, Signer, Timestamp};
use crate::receipt::{Identity, PolicyVerdict};
use crate::rules::check_count;

const TEN_YEARS: u32 = 315_360_000;
const ONE_DAY: u32 = 86_400;

constant!(RecipientPolicyFormat = "invarlock/recipient-acceptance-policy-v2");

/// Whose attestations a recipient takes, and how old they may be.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecipientPolicy {
    allow_countersigned_receipts: bool,
    allowed_contract_versions: Vec<String>,
    expected_predicate_type: String,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    expected_receipt_trust_profile_digest: Option<Digest>,
    format: RecipientPolicyFormat,
    freshness: Freshness,
    /// What the signed decision must be.
    pub required_technical_verdict: PolicyVerdict,
    trusted_receipt_verifiers: Vec<TrustedSigner>,
    trusted_signers: Vec<TrustedSigner>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Freshness {
    clock_skew_seconds: u32,
    max_envelope_age_seconds: u32,
    #[serde(deserialize_with = "json::nullable")]
    max_evidence_age_seconds: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TrustedSigner {
    fingerprint: Digest,
    identity: Identity,
    status: KeyStatus,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum KeyStatus {
    Active,
    Revoked,
}

impl RecipientPolicy {
    /// Reads a policy's file.
    pub fn load(path: &Path) -> Result<Self> {
        let policy: Self = json::from_authored(&files::read(path, MIB)?).within(path.display())?;
        policy.check().within(path.display())?;
        Ok(policy)
    }

    /// Fails unless both signers are trusted. A key that is revoked anywhere is revoked everywhere.
    pub fn check_signers(&self, claims: &Claims) -> Result<()> {
        for (role, signer, trusted) in [
            ("signer", &claims.signers.envelope, &self.trusted_signers),
            ("verifier", &claims.signers.receipt, &self.trusted_receipt_verifiers),
        ] {
            ensure!(!self.revokes(signer), "the policy revokes its {role}, {signer}");
            let names = |it: &TrustedSigner| {
                it.fingerprint == signer.fingerprint && it.identity == signer.identity
            };
            ensure!(trusted.iter().any(names), "the policy does not trust its {role}, {signer}");
        }
        Ok(())
    }

    /// The policy's unmet demands, apart from those on the signers and on the signed decision.
    pub fn unmet(&self, claims: &Claims, now: Timestamp) -> Vec<String> {
        let mut unmet = self.freshness.unmet(claims.issued_at, now);
        if claims.predicate_type != self.expected_predicate_type {
            unmet.push(format!(
                "Its predicate is `{}`, and the policy expects {}.",
                claims.predicate_type,
                quoted(&self.expected_predicate_type)
            ));
        }
        if !self.allowed_contract_versions.contains(&claims.contract_version) {
            let version = quoted(&claims.contract_version);
            unmet.push(format!("The policy does not allow its contract's version, {version}."));
        }
        if !self.allow_countersigned_receipts && claims.signers.envelope != claims.signers.receipt {
            unmet.push("The policy wants the verifier itself to sign the envelope.".to_owned());
        }
        if let Some(expected) = self.expected_receipt_trust_profile_digest
            && claims.receipts.iter().any(|it| it.verifier.trust_profile_digest != Some(expected))
        {
            unmet.push(format!("The verifier did not use the trust profile {expected}."));
        }
        unmet
    }

    fn revokes(&self, signer: &Signer) -> bool {
        let mut all = self.trusted_signers.iter().chain(&self.trusted_receipt_verifiers);
        all.any(|it| it.fingerprint == signer.fingerprint && it.status == KeyStatus::Revoked)
    }

    fn check(&self) -> Result<()> {
        check_count("trusted_signers", self.trusted_signers.len(), 1..=64)?;
        check_count("trusted_receipt_verifiers", self.trusted_receipt_verifiers.len(), 1..=64)?;
        check_count("allowed_contract_versions", self.allowed_contract_versions.len(), 1..=32)?;
        let Freshness { clock_skew_seconds, max_envelope_age_seconds, .. } = self.freshness;
        ensure!(clock_skew_seconds <= ONE_DAY, "`clock_skew_seconds` may be at most {ONE_DAY}");
        ensure!(
            max_envelope_age_seconds <= TEN_YEARS,
            "`max_envelope_age_seconds` may be at most {TEN_YEARS}"
        );
        Ok(())
    }
}

impl Freshness {
    fn unmet(&self, issued_at: Timestamp, now: Timestamp) -> Vec<String> {
        let age = now.since(issued_at);
        let skew = TimeDelta::seconds(self.clock_skew_seconds.into());
        let longest = self.max_envelope_age_seconds;
        let mut unmet = Vec::new();
        if age < -skew {
            unmet.push(format!("It is dated {}, which is yet to come.", String::from(issued_at)));
        }
        if age > TimeDelta::seconds(longest.into()) + skew {
            let age = age.num_seconds();
            unmet.push(format!("It is {age} seconds old, and the policy allows {longest}."));
        }
        if self.max_evidence_age_seconds.is_some() {
            unmet.push(
                "The policy limits the age of the evidence, which no receipt states.".to_owned(),
            );
        }
        unmet
    }
}
