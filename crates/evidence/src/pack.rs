//! What every pack has: a closed inventory, a checksums file, and a signed manifest.

use std::collections::BTreeMap;
use std::path::Path;

use pairproof_canon::files::{self, Access, Destination, EntryKind, KIB, Root};
use pairproof_canon::text::quoted;
use pairproof_canon::{
    Checked, Context, Digest, Error, PrivateKey, PublicKey, Result, Signature, bail, constant,
    ensure, error, json,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rejection::{Classify, Rejection};

/// The file that binds all others, and that the signature covers.
pub const MANIFEST: &str = "manifest.json";
/// The manifest's signature.
pub const SIGNATURE: &str = "manifest.signature.json";
/// The payloads' digests, as `sha256sum` writes them.
pub const CHECKSUMS: &str = "checksums.sha256";

constant!(pub(crate) ChecksumsPath = "checksums.sha256");

/// The two kinds of evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// See [`crate::captured`].
    Captured,
    /// See [`crate::native`].
    Native,
}

/// A file as a manifest binds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Payload {
    pub(crate) digest: Digest,
    pub(crate) path: String,
}

/// The largest manifest of any family.
pub(crate) const MANIFEST_LIMIT: u64 = 256 * KIB;
const MAX_ENTRIES: usize = 256;

/// A folder that claims to be a pack. Only its manifest has been read, and nothing is checked.
#[derive(Debug)]
pub struct UntrustedPack {
    root: Root,
    manifest: Vec<u8>,
}

impl UntrustedPack {
    /// Opens a pack. An error is the caller's mistake, and a rejection is the pack's.
    pub fn open(path: &Path) -> Result<Checked<Self, Rejection>> {
        let path: std::path::PathBuf = path.components().collect();
        ensure!(
            !path.is_symlink(), "{}: the evidence is a symbolic link", path.display();
            hint: "name the folder itself"
        );
        let root = Root::open(&path)?;
        let name = MANIFEST.parse()?;
        if root.look(&name)?.is_none() {
            let error = error!("{}: not an evidence folder: it has no {MANIFEST}", path.display());
            let inner = root.join("evidence");
            return Err(match inner.join(MANIFEST).exists() {
                true => error.with_hint(format_args!("did you mean {}?", inner.display())),
                false => error,
            });
        }
        Ok(root
            .read(&name, MANIFEST_LIMIT)
            .or_malformed()
            .map(|manifest| Self { root, manifest })
            .into())
    }

    /// The folder, as the caller named it.
    pub fn path(&self) -> &Path {
        self.root.path()
    }

    /// The manifest's bytes.
    pub fn manifest(&self) -> &[u8] {
        &self.manifest
    }

    /// The family that the manifest claims.
    pub fn family(&self) -> Result<Family, Rejection> {
        let identify = || -> Result<Family> {
            let manifest: json::Value = json::from_slice(&self.manifest)?;
            let text = |key| manifest.get(key).and_then(json::Value::as_str).unwrap_or_default();
            match (text("format"), text("kind")) {
                ("invarlock/evidence-pack-v2", "captured") => Ok(Family::Captured),
                ("invarlock/evidence-pack-v1", _) => Ok(Family::Native),
                (format, kind) => {
                    bail!("unknown format {} or kind {}", quoted(format), quoted(kind))
                }
            }
        };
        identify().within(MANIFEST).or_malformed()
    }

    /// The digest by which receipts name this pack.
    pub fn manifest_digest(&self) -> Digest {
        Digest::of(&self.manifest)
    }

    /// Adds the likely cause to a rejection of this pack, if its line endings were changed.
    pub fn explain(&self, error: Error) -> Error {
        match self.manifest.ends_with(b"\r\n") {
            true => error.with_hint(
                "its lines end in CRLF, as after a checkout by git on Windows: put `* -text` in a \
                 `.gitattributes` beside the evidence, and check it out again",
            ),
            false => error,
        }
    }

    /// Fails if `path`, the caller's own `what`, lies inside the pack.
    pub fn keep_outside(&self, what: &str, path: &Path) -> Result<()> {
        ensure!(
            !files::is_inside(path, self.path())?,
            "{}: the {what} lies inside the evidence", path.display();
            hint: "evidence is never changed, and never vouches for itself: use a place outside it"
        );
        Ok(())
    }

    /// Fails on a link, a special file or an oversized one. For the native family such a folder is
    /// no evidence at all, and earns no receipt.
    pub fn check_plain(&self, file_limit: u64) -> Result<()> {
        self.root.walk(MAX_ENTRIES).within("the pack")?.into_iter().try_for_each(|(path, kind)| {
            match kind {
                EntryKind::File(size) => files::check_size(size, file_limit).within(quoted(&path)),
                EntryKind::Folder => Ok(()),
                EntryKind::Link => bail!("{} is a symbolic link", quoted(&path)),
                EntryKind::Special => bail!("{} is not a regular file", quoted(&path)),
            }
        })
    }

    /// Reads each file once, after checking that the pack holds the manifest, these files within
    /// their size limits, their folders, and nothing else.
    pub(crate) fn read(
        &self,
        inventory: &[(impl AsRef<str>, u64)],
        total_limit: u64,
    ) -> Result<Files> {
        let inventory: Vec<_> =
            inventory.iter().map(|(path, limit)| (path.as_ref(), *limit)).collect();
        let mut total = 0;
        let found = self.root.walk(MAX_ENTRIES).within("the pack")?;
        for (path, kind) in &found {
            let folder = format!("{path}/");
            let limit = inventory.iter().find(|(listed, _)| listed == path).map(|entry| entry.1);
            match (kind, limit) {
                (EntryKind::File(size), Some(limit)) => {
                    files::check_size(*size, limit).within(path)?;
                    total += size;
                }
                (EntryKind::Folder, _) if inventory.iter().any(|it| it.0.starts_with(&folder)) => {}
                (EntryKind::Link, _) => bail!("{} is a symbolic link", quoted(path)),
                (_, Some(_)) => bail!("{} is not a regular file", quoted(path)),
                (_, None) if is_litter(path) => bail!(
                    "{} does not belong in the pack", quoted(path);
                    hint: "a file browser leaves such files behind: delete it, and try again"
                ),
                (_, None) => bail!("{} does not belong in the pack", quoted(path)),
            }
        }
        files::check_size(total, total_limit).within("the pack")?;
        let read = |(path, limit): &(&str, u64)| {
            ensure!(found.iter().any(|(name, _)| name == path), "`{path}` is missing");
            let bytes = self.root.read(&path.parse()?, *limit)?;
            let digest = Digest::of(&bytes);
            Ok(((*path).to_owned(), (bytes, digest)))
        };
        let others = inventory.par_iter().with_max_len(1).filter(|(path, _)| *path != MANIFEST);
        // Collected whole first, so that the error is always that of the first bad file.
        others.map(read).collect::<Vec<_>>().into_iter().collect::<Result<_>>().map(Files)
    }
}

/// Whether macOS or Windows adds a file of this name to folders that people look into.
fn is_litter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&name) || name.starts_with("._")
}

/// A pack's files in memory, each with its digest.
#[derive(Debug, Default)]
pub struct Files(BTreeMap<String, (Vec<u8>, Digest)>);

impl Files {
    pub(crate) fn add(&mut self, path: &str, bytes: Vec<u8>) -> Digest {
        let digest = Digest::of(&bytes);
        self.0.insert(path.to_owned(), (bytes, digest));
        digest
    }

    pub(crate) fn absorb(&mut self, others: Self) {
        self.0.extend(others.0);
    }

    pub(crate) fn bytes(&self, path: &str) -> Result<&[u8]> {
        Ok(&self.entry(path)?.0)
    }

    pub(crate) fn digest(&self, path: &str) -> Result<Digest> {
        Ok(self.entry(path)?.1)
    }

    pub(crate) fn payload(&self, path: &str) -> Result<Payload> {
        self.digest(path).map(|digest| Payload { digest, path: path.to_owned() })
    }

    /// Reads one file, and names it in any error.
    pub(crate) fn parse<T>(&self, path: &str, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        parse(self.bytes(path)?).within(path)
    }

    pub(crate) fn check_payload(&self, Payload { digest, path }: &Payload) -> Result<()> {
        digest.demand(
            format_args!("{path} is not the file that the manifest binds"),
            self.digest(path)?,
        )
    }

    pub(crate) fn check_checksums(&self) -> Result<()> {
        ensure!(
            self.bytes(CHECKSUMS)? == self.checksums(),
            "{CHECKSUMS} does not list the pack's files"
        );
        Ok(())
    }

    /// Fails if a verifier would refuse a file, or the whole pack, for its size.
    pub(crate) fn check_sizes(
        &self,
        inventory: &[(impl AsRef<str>, u64)],
        total_limit: u64,
    ) -> Result<()> {
        for (path, limit) in inventory {
            let path = path.as_ref();
            let size = self.bytes(path).map_or(0, <[u8]>::len);
            files::check_size(size as u64, *limit).within(format_args!("the pack's {path}"))?;
        }
        files::check_size(self.size(), total_limit).within("the pack")
    }

    fn size(&self) -> u64 {
        self.0.values().map(|(bytes, _)| bytes.len() as u64).sum()
    }

    /// What the checksums file holds: every file but the three that control the pack.
    pub(crate) fn checksums(&self) -> Vec<u8> {
        let payloads =
            self.0.iter().filter(|it| ![MANIFEST, SIGNATURE, CHECKSUMS].contains(&&**it.0));
        payloads
            .flat_map(|(path, (_, digest))| format!("{}  {path}\n", digest.hex()).into_bytes())
            .collect()
    }

    /// Adds the manifest and, given a key, its signature. Returns the manifest's digest.
    pub(crate) fn seal(&mut self, manifest: Vec<u8>, key: Option<&PrivateKey>) -> Result<Digest> {
        if let Some(key) = key {
            let signature = SignatureFile {
                algorithm: Ed25519::Tag,
                format: SignatureFormat::Tag,
                public_key: PemKey::new(&key.public())?,
                signature: Base64Signature {
                    encoding: Base64::Tag,
                    value: key.sign(&manifest).to_base64(),
                },
                signing_key_fingerprint: key.public().fingerprint(),
            };
            self.add(SIGNATURE, json::to_line(&signature)?);
        }
        Ok(self.add(MANIFEST, manifest))
    }

    /// Checks that the signature file signs `manifest` with the key that the manifest names.
    pub(crate) fn check_signature(&self, manifest: &[u8], named: Digest) -> Result<(), Rejection> {
        let read = self.bytes(SIGNATURE).and_then(json::from_canonical_line);
        let file: SignatureFile = read.within(SIGNATURE).or_malformed()?;
        let check = || {
            let key = file.public_key.decode()?;
            key.verify(manifest, &Signature::from_base64(&file.signature.value)?)?;
            key.fingerprint().demand("the fingerprint of its key", file.signing_key_fingerprint)?;
            named.demand("the signer that the manifest names", key.fingerprint())
        };
        check().within(SIGNATURE).or_tampered()
    }

    /// Writes the pack, whole or not at all.
    pub fn publish(&self, destination: &Destination) -> Result<()> {
        let files = self.0.iter().map(|(path, (bytes, _))| (&**path, &**bytes, Access::ReadOnly));
        destination.publish_folder(files)
    }

    fn entry(&self, path: &str) -> Result<&(Vec<u8>, Digest)> {
        self.0.get(path).ok_or_else(|| error!("`{path}` is missing"))
    }
}

constant!(pub(crate) Ed25519 = "ed25519");
constant!(SignatureFormat = "invarlock/evidence-pack-signature-v1");
constant!(Pem = "pem");
constant!(Base64 = "base64");

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SignatureFile {
    algorithm: Ed25519,
    format: SignatureFormat,
    public_key: PemKey,
    signature: Base64Signature,
    signing_key_fingerprint: Digest,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Base64Signature {
    encoding: Base64,
    value: String,
}

/// A public key as signed files embed it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PemKey {
    encoding: Pem,
    value: String,
}

impl PemKey {
    pub(crate) fn new(key: &PublicKey) -> Result<Self> {
        Ok(Self { encoding: Pem::Tag, value: key.to_pem()? })
    }

    pub(crate) fn decode(&self) -> Result<PublicKey> {
        PublicKey::from_exact_pem(&self.value)
    }
}
