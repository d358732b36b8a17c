//! The checkpoint tree: which files of a model folder count, and their joint digest.
//!
//! The rule is the native format's, so that a model has one digest in both evidence families.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pairproof_canon::{Context, Digest, Hasher, Observer, Result, bail, ensure, error, pump};

const MAX_ENTRIES: usize = 100_000;
const MAX_DEPTH: usize = 32;
const SKIPPED_FOLDERS: [&str; 7] =
    [".cache", ".git", "__pycache__", "log", "logs", "reports", "runs"];
const SKIPPED_FILES: [&str; 11] = [
    ".ds_store",
    ".model_id",
    "run_summary.txt",
    "adapter_runtime_summary.json",
    "checkpoint_refs.json",
    "evidence.meta.json",
    "external_edit_summary.json",
    "fixture_summary.json",
    "model_summary.json",
    "training_binding.json",
    "training_receipt.json",
];

/// One file of a model, with every link resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ModelFile {
    /// Relative to the model's folder.
    pub(crate) name: String,
    pub(crate) resolved: PathBuf,
    pub(crate) size: u64,
    /// The inode and the time of the last write.
    stamp: (u64, i64, i64),
    /// The file's change time, which every write moves. A new hard link moves it too.
    pub(crate) touched: (i64, i64),
}

impl ModelFile {
    pub(crate) fn new(folder: &Path, name: String) -> Result<Self> {
        Self::at(&folder.join(&name), name)
    }

    pub(crate) fn at(path: &Path, name: String) -> Result<Self> {
        let resolved = path.canonicalize().within(path.display())?;
        let metadata: Metadata = resolved.metadata().within(path.display())?;
        ensure!(metadata.is_file(), "{}: not a regular file", path.display());
        let stamp = (metadata.ino(), metadata.mtime(), metadata.mtime_nsec());
        let touched = (metadata.ctime(), metadata.ctime_nsec());
        Ok(Self { name, resolved, size: metadata.len(), stamp, touched })
    }

    /// Whether the two files differ in nothing but their change time.
    pub(crate) fn resembles(&self, other: &Self) -> bool {
        *self == Self { touched: self.touched, ..other.clone() }
    }

    pub(crate) fn hash_into(&self, hasher: &mut Hasher, observer: &dyn Observer) -> Result<()> {
        let file = File::open(&self.resolved).within(self.resolved.display())?;
        let read = pump(file, observer, |piece| {
            hasher.update(piece);
            Ok(())
        })?;
        ensure!(read == self.size, "{}: it changed while it was read", self.resolved.display());
        Ok(())
    }
}

/// The names of the files that count, depth first, each folder's entries in order of name.
pub(crate) fn list(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    visit(folder, "", &mut names, &mut 0)?;
    Ok(names)
}

fn visit(root: &Path, prefix: &str, names: &mut Vec<String>, seen: &mut usize) -> Result<()> {
    let folder = root.join(prefix);
    let mut entries = Vec::new();
    for entry in fs::read_dir(&folder).within(folder.display())? {
        *seen += 1;
        if *seen > MAX_ENTRIES || prefix.matches('/').count() > MAX_DEPTH {
            bail!(
                "{}: more than {MAX_ENTRIES} files, or {MAX_DEPTH} levels of folders",
                root.display()
            );
        }
        let name = entry?.file_name().into_string();
        entries.push(name.map_err(|name| error!("{}: not UTF-8", folder.join(name).display()))?);
    }
    entries.sort();
    for name in entries {
        let lowercase = name.to_lowercase();
        if folder.join(&name).is_dir() {
            if !SKIPPED_FOLDERS.contains(&&*name) {
                visit(root, &format!("{prefix}{name}/"), names, seen)?;
            }
        } else if !lowercase.starts_with(".tmp-") && !SKIPPED_FILES.contains(&&*lowercase) {
            names.push(format!("{prefix}{name}"));
        }
    }
    Ok(())
}

pub(crate) fn digest(files: &[ModelFile], observer: &dyn Observer) -> Result<Digest> {
    let mut hasher = Hasher::default();
    hasher.update("invarlock-model-checkpoint-tree-v1\0");
    for file in files {
        hasher.update((file.name.len() as u64).to_be_bytes());
        hasher.update(&file.name);
        hasher.update(file.size.to_be_bytes());
        file.hash_into(&mut hasher, observer)?;
    }
    Ok(hasher.finish())
}
