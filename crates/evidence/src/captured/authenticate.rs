//! Checking that a pack is whole, signed by the key that it names, and consistent with itself.

use pairproof_canon::json::{self, Value};
use pairproof_canon::{Context, Digest, Result, ensure};
use serde::{Serialize, de::DeserializeOwned};

use super::manifest::{PACK_LIMIT, POLICY, REPORT, REQUEST, RUNS};
use super::request::NormalizedRequest;
use super::{Comparison, Digests, Manifest, Policy, Run};
use crate::pack::{Files, MANIFEST, UntrustedPack};
use crate::rejection::{Classify, Rejection};
use crate::{Side, Sides};

/// A pack whose bytes are the ones that its signer sealed, or an unsigned one that is whole.
///
/// Nobody has checked who that signer is, or that the comparison follows from the records.
#[derive(Debug)]
pub struct AuthenticatedPack {
    manifest: Manifest,
    manifest_digest: Digest,
    digests: Digests,
    policy: Policy,
    runs: Sides<Run>,
    comparison: Comparison,
    pub(super) comparison_bytes: Vec<u8>,
}

impl AuthenticatedPack {
    /// Runs the checks in the format's order, which decides the kind of fault that is reported.
    pub fn new(pack: &UntrustedPack) -> Result<Self, Rejection> {
        let manifest = Manifest::parse(pack.manifest()).within(MANIFEST).or_malformed()?;
        let files = pack.read(manifest.inventory(), PACK_LIMIT).or_malformed()?;
        if let Some(signer) = manifest.signing_key_fingerprint {
            files.check_signature(pack.manifest(), signer)?;
        }
        manifest.check_payloads(&files).or_tampered()?;

        let policy = parse(&files, POLICY, Policy::check_shape)?;
        let runs = Sides::try_parallel(|side| parse(&files, RUNS[side], Run::check_shape))?;
        // Statistics written as integers have the right shape; the replay refuses them later.
        let comparison: Value = parse(&files, REPORT, |_| Ok(()))?;
        let comparison = json::convert::<Comparison>(&comparison);
        let comparison = comparison.and_then(|it| it.check_shape().map(|()| it));
        let comparison = comparison.within(REPORT).or_malformed()?;
        manifest.check_derived(&files).or_tampered()?;
        let request = parse(&files, REQUEST, NormalizedRequest::check_shape)?;

        let authenticated = Self {
            manifest,
            manifest_digest: pack.manifest_digest(),
            digests: Digests::of(&files).or_malformed()?,
            policy,
            runs,
            comparison,
            comparison_bytes: files.bytes(REPORT).or_malformed()?.to_vec(),
        };
        authenticated.check_consistent(&request).or_tampered()?;
        Ok(authenticated)
    }

    /// The manifest.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The digest that receipts name this pack by.
    pub fn manifest_digest(&self) -> Digest {
        self.manifest_digest
    }

    /// The digests of the pack's request, runs and policy.
    pub fn digests(&self) -> Digests {
        self.digests
    }

    /// The policy that the pack carries.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The two runs.
    pub fn runs(&self) -> &Sides<Run> {
        &self.runs
    }

    /// The comparison that the signer states.
    pub fn comparison(&self) -> &Comparison {
        &self.comparison
    }

    fn check_consistent(&self, request: &NormalizedRequest) -> Result<()> {
        self.policy.check().within(POLICY)?;
        for side in Side::BOTH {
            self.runs[side].check().within(RUNS[side])?;
        }
        request.check(&self.runs, self.digests.runs(), &self.policy).within(REQUEST)?;
        ensure!(
            self.comparison.bindings == self.digests.bindings(),
            "{REPORT}: its `bindings` are not the pack's runs and policy"
        );
        Ok(())
    }
}

fn parse<T: DeserializeOwned + Serialize>(
    files: &Files,
    path: &str,
    check_shape: impl Fn(&T) -> Result<()>,
) -> Result<T, Rejection> {
    let parsed = files.bytes(path).and_then(json::from_canonical_line);
    parsed.and_then(|value| check_shape(&value).map(|()| value)).within(path).or_malformed()
}
