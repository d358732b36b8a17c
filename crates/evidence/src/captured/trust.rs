//! What a verifier brings of its own: anchors, a policy, a name and a key.

use std::path::Path;

use pairproof_canon::files::{self, KIB, Root, RootedPath};
use pairproof_canon::{Context, Digest, PrivateKey, Result, checked_string, constant, json};
use serde::{Deserialize, Serialize};

use super::{Captured, Digests, PAYLOAD_LIMIT, Policy};
use crate::pack::UntrustedPack;
use crate::receipt::{Identity, Verifier};

const PROFILE_LIMIT: u64 = 256 * KIB;

constant!(ProfileFormat = "invarlock/trust-inputs-v2");
checked_string!(ProfilePath, "a relative path of letters, digits and `._/-`", |path| {
    path.len() <= 512
        && path.parse::<RootedPath>().is_ok()
        && path.chars().all(|letter| letter.is_ascii_alphanumeric() || "._/-".contains(letter))
});

/// What the verifier expects a pack to hold. None of it may be taken from the pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Anchors {
    /// The baseline's run.
    pub baseline_run_digest: Digest,
    /// The policy.
    pub policy_digest: Digest,
    /// The normalized request.
    pub request_digest: Digest,
    /// The signer's key.
    pub signer_fingerprint: Digest,
    /// The subject's run.
    pub subject_run_digest: Digest,
}

/// Everything that a verifier needs besides the pack.
#[derive(Debug)]
pub struct Trust {
    /// What it expects.
    pub anchors: Anchors,
    /// Who it is.
    pub verifier: Verifier,
    /// What it signs receipts with.
    pub key: PrivateKey,
}

impl Trust {
    /// Trust that was given piece by piece.
    pub fn new(anchors: Anchors, identity: Identity, key: PrivateKey) -> Self {
        let signing_key_fingerprint = key.public().fingerprint();
        let verifier = Verifier { identity, signing_key_fingerprint, trust_profile_digest: None };
        Self { anchors, verifier, key }
    }

    /// Reads a trust profile and the two files that it names, none of which may lie in the pack.
    pub fn from_profile(path: &Path, pack: &UntrustedPack) -> Result<Self> {
        pack.keep_outside("trust profile", path)?;
        let profile = json::from_authored::<TrustProfile>(&files::read(path, PROFILE_LIMIT)?);
        let profile = profile.within(path.display())?;
        let root = Root::open(files::parent(path))?;
        let read = |what: &str, inside: &ProfilePath, limit| {
            let path = root.join(&**inside);
            pack.keep_outside(what, &path)?;
            root.read(&inside.parse()?, limit).map(|bytes| (bytes, path))
        };
        let (policy, path) = read("policy", &profile.policy.path, PAYLOAD_LIMIT)?;
        let policy_digest = Policy::parse(&policy).within(path.display())?.digest()?;
        let (key, path) = read("key", &profile.verifier.signing_key_path, PrivateKey::FILE_LIMIT)?;
        let key = PrivateKey::from_pem(&key).within(path.display())?;

        let anchors = Anchors {
            baseline_run_digest: profile.anchors.baseline_run_digest,
            policy_digest,
            request_digest: profile.anchors.request_digest,
            signer_fingerprint: profile.anchors.evidence_signer_fingerprint,
            subject_run_digest: profile.anchors.subject_run_digest,
        };
        let mut trust = Self::new(anchors, profile.verifier.identity.clone(), key);
        trust.verifier.trust_profile_digest = Some(Digest::of_json(&profile)?);
        Ok(trust)
    }
}

/// A verifier's trust as one file.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrustProfile {
    anchors: ProfileAnchors,
    format: ProfileFormat,
    kind: Captured,
    policy: ProfilePolicy,
    verifier: ProfileVerifier,
}

impl TrustProfile {
    /// A profile that expects this comparison from this signer. The paths are relative to it.
    pub fn new(
        digests: Digests,
        signer: Digest,
        identity: Identity,
        policy_path: &str,
        key_path: &str,
    ) -> Result<Self> {
        Ok(Self {
            anchors: ProfileAnchors {
                baseline_run_digest: digests.baseline_run_digest,
                evidence_signer_fingerprint: signer,
                request_digest: digests.request_digest,
                subject_run_digest: digests.subject_run_digest,
            },
            format: ProfileFormat::Tag,
            kind: Captured::Tag,
            policy: ProfilePolicy { path: policy_path.parse()? },
            verifier: ProfileVerifier { identity, signing_key_path: key_path.parse()? },
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ProfileAnchors {
    baseline_run_digest: Digest,
    evidence_signer_fingerprint: Digest,
    request_digest: Digest,
    subject_run_digest: Digest,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ProfilePolicy {
    path: ProfilePath,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ProfileVerifier {
    identity: Identity,
    signing_key_path: ProfilePath,
}
