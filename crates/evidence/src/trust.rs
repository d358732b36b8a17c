//! What a verifier brings of its own: anchors, a policy, a name and a key.

use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, KIB, Root, RootedPath};
use pairproof_canon::{Context, Digest, PrivateKey, Result, checked_string, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::captured::PAYLOAD_LIMIT;
use crate::pack::UntrustedPack;
use crate::receipt::{Identity, Verifier};

const PROFILE_LIMIT: u64 = 256 * KIB;

checked_string!(
    /// A file that a trust profile names, relative to the profile.
    ProfilePath,
    "a relative path of letters, digits and `._/-`",
    |path| {
        path.len() <= 512
            && path.parse::<RootedPath>().is_ok()
            && path.chars().all(|letter| letter.is_ascii_alphanumeric() || "._/-".contains(letter))
    }
);

/// Everything that a verifier needs besides the pack.
#[derive(Debug)]
pub struct Trust<E> {
    /// What the verifier expects.
    pub expected: E,
    /// Who the verifier is.
    pub verifier: Verifier,
    /// The key that the verifier signs receipts with.
    pub key: PrivateKey,
    /// The path of the verifier's key.
    pub key_path: PathBuf,
}

/// One family's trust profile.
pub trait Profile: Serialize + DeserializeOwned {
    /// The family's anchors.
    type Expected;

    /// The parts that every profile has.
    fn parts(&self) -> (&ProfilePolicy, &ProfileVerifier);

    /// What the profile expects, given the bytes of its policy.
    fn expected(&self, policy: &[u8]) -> Result<Self::Expected>;
}

/// The verifier's own copy of the policy.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfilePolicy {
    /// The policy's file.
    pub path: ProfilePath,
}

/// Who signs the receipt.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfileVerifier {
    /// The verifier's name.
    pub identity: Identity,
    /// The file of the verifier's private key.
    pub signing_key_path: ProfilePath,
}

/// What a trust profile of either family says about its owner. Used when a pack is too broken to tell
/// its family.
#[derive(Debug)]
pub struct ProfileOwner {
    /// The owner's name.
    pub identity: Identity,
    /// The owner's key.
    pub key: PrivateKey,
    /// The digest of the subject's run or identity that the owner expects.
    pub subject: Option<Digest>,
}

impl ProfileOwner {
    /// Reads a profile, and the key that it names.
    pub fn load(path: &Path) -> Result<Self> {
        let profile: json::Value =
            json::from_authored(&files::read(path, PROFILE_LIMIT)?).within(path.display())?;
        let verifier: ProfileVerifier = json::convert(&profile.get("verifier"))
            .within(format_args!("{}: `verifier`", path.display()))
            .hint("`pairproof anchors` writes a trust profile")?;
        let anchor = |key| profile.get("anchors")?.get(key)?.as_str()?.parse().ok();
        Ok(Self {
            key: Root::open(files::parent(path))?.parse(
                &verifier.signing_key_path.parse()?,
                PrivateKey::FILE_LIMIT,
                PrivateKey::from_pem,
            )?,
            identity: verifier.identity,
            subject: anchor("subject_run_digest").or_else(|| anchor("subject_artifact_digest")),
        })
    }
}

impl<E> Trust<E> {
    /// Trust that was given piece by piece.
    pub fn new(expected: E, identity: Identity, key: PrivateKey, key_path: PathBuf) -> Self {
        let signing_key_fingerprint = key.public().fingerprint();
        let verifier = Verifier { identity, signing_key_fingerprint, trust_profile_digest: None };
        Self { expected, verifier, key, key_path }
    }

    /// Reads a trust profile and the two files that it names, none of which may lie in the pack.
    pub fn from_profile<P: Profile<Expected = E>>(
        path: &Path,
        pack: &UntrustedPack,
    ) -> Result<Self> {
        pack.keep_outside("trust profile", path)?;
        let profile = json::from_authored::<P>(&files::read(path, PROFILE_LIMIT)?);
        let profile = profile
            .within(path.display())
            .hint("a profile fits only its own family of evidence")?;
        let (root, (policy, verifier)) = (Root::open(files::parent(path))?, profile.parts());
        let (policy, key) = (&policy.path, &verifier.signing_key_path);
        pack.keep_outside("policy", &root.join(&**policy))?;
        let key_path = root.join(&**key);
        pack.keep_outside("key", &key_path)?;
        let expected =
            root.parse(&policy.parse()?, PAYLOAD_LIMIT, |bytes| profile.expected(bytes))?;
        let key = root.parse(&key.parse()?, PrivateKey::FILE_LIMIT, PrivateKey::from_pem)?;
        let mut trust = Self::new(expected, verifier.identity.clone(), key, key_path);
        trust.verifier.trust_profile_digest = Some(Digest::of_json(&profile)?);
        Ok(trust)
    }
}
