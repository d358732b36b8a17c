//! A model as files on disk with a digest.

mod adapter;
mod hashed;
mod reference;

use std::path::{Path, PathBuf};

use pairproof_abi::Artifact;
use pairproof_canon::{Context, Digest, Event, Hasher, Observer, Result, Silent, Unit, bail};

use crate::Bundle;
use crate::artifact::tree::{self, ModelFile};
use crate::container::place_file;

pub use self::hashed::Hashed;
pub use self::reference::{Located, ModelRef};

fn hash(
    artifact: &Artifact,
    files: &[ModelFile],
    observer: &dyn Observer,
) -> Result<(Digest, Option<Bundle>)> {
    match (&*artifact.format, files) {
        ("tensorrt_llm_engine", _) => {
            Bundle::read(&artifact.folder, observer).map(|it| (it.tree.0, Some(it)))
        }
        ("gguf", [file]) => {
            let mut hasher = Hasher::default();
            file.hash_into(&mut hasher, observer).map(|()| (hasher.finish(), None))
        }
        _ => Ok((tree::digest(files, observer)?, None)),
    }
}

/// A model on disk.
#[derive(Clone, Debug)]
pub struct Model {
    /// A pinned `hf://` id, or a file's or folder's own name. A label never holds a path.
    pub label: String,
    /// The checkpoint tree's digest, a bundle's, or a single file's.
    pub digest: Digest,
    /// The model's files, as they are described to a provider.
    pub artifact: Artifact,
    /// What is doubtful about these files.
    pub warnings: Vec<String>,
    pub(crate) bundle: Option<Bundle>,
    files: Vec<ModelFile>,
}

impl Model {
    /// Hashes files that have been located already.
    pub fn hash(label: String, artifact: Artifact, observer: &dyn Observer) -> Result<Self> {
        let files = Self::look_at(&artifact)?;
        let (activity, total) = (format!("Hashing {label}"), files.iter().map(|it| it.size).sum());
        observer.event(Event::Begin { activity: &activity, total, unit: Unit::Bytes });
        let (digest, bundle) = hash(&artifact, &files, observer)?;
        observer.event(Event::End);
        Ok(Self { label, digest, artifact, warnings: Vec::new(), bundle, files })
    }

    fn look_at(artifact: &Artifact) -> Result<Vec<ModelFile>> {
        let own = artifact.files.iter().map(|name| ModelFile::new(&artifact.folder, name.clone()));
        let mut files = own.collect::<Result<Vec<_>>>()?;
        if artifact.format == pairproof_abi::adapter::FORMAT {
            for (name, path) in &artifact.support {
                files.push(ModelFile::at(path, name.clone())?);
            }
            // Sort, so that the digest equals that of one folder with the base's and the adapter's files.
            files.sort_by(|one, other| one.name.cmp(&other.name));
        }
        Ok(files)
    }

    /// Whether the model is an adapter together with a base from elsewhere.
    pub fn is_adapted(&self) -> bool {
        self.artifact.format == pairproof_abi::adapter::FORMAT
    }

    /// The further files that the model needs, which its digest does not cover.
    pub fn support(&self) -> impl Iterator<Item = (&String, &PathBuf)> {
        self.artifact.support.iter().filter(|_| !self.is_adapted())
    }

    /// The resolved path of the model's file of this name.
    pub fn file(&self, name: &str) -> Option<&Path> {
        self.files.iter().find(|file| file.name == name).map(|file| &*file.resolved)
    }

    /// The size of the weights alone, without a snapshot's optimizer state or weights in another format.
    pub fn bytes(&self) -> u64 {
        let is_weights = |file: &&ModelFile| {
            file.name.trim_start_matches("adapter_").starts_with("model")
                && file.name.ends_with(".safetensors")
        };
        let sizes = self.files.iter().filter(is_weights).map(|file| file.size);
        sizes
            .reduce(|sum, size| sum + size)
            .unwrap_or_else(|| self.files.iter().map(|file| file.size).sum())
    }

    /// The model's folder, or for GGUF its first file.
    pub fn path(&self) -> PathBuf {
        self.path_in(&self.artifact.folder)
    }

    /// Like [`Self::path`], for a model that has been [placed](Self::place) at `folder`.
    pub fn path_in(&self, folder: &Path) -> PathBuf {
        match &self.artifact.files[..] {
            [file, ..] if self.artifact.format == "gguf" => folder.join(file),
            _ => folder.to_owned(),
        }
    }

    /// Fails if a file is no longer the one that was hashed.
    pub fn check_unchanged(&self) -> Result<()> {
        self.clone().recheck()
    }

    /// Like [`Self::check_unchanged`], but remembers the new change times, so that the next check is quick.
    pub(crate) fn recheck(&mut self) -> Result<()> {
        let now = Self::look_at(&self.artifact).within(&self.label)?;
        let pairs = || now.iter().zip(&self.files);
        let changed = match pairs().find(|(now, then)| !now.resembles(then)) {
            Some(pair) => Some(pair),
            // Another run's hard link also moves the change time, so compare the digest before failing.
            None => match pairs().find(|(now, then)| now.touched != then.touched) {
                Some(pair) if hash(&self.artifact, &now, &Silent)?.0 != self.digest => Some(pair),
                _ => None,
            },
        };
        if let Some((file, _)) = changed {
            bail!("{}: {} changed during the run", self.label, file.name; hint: "compare a copy that nothing writes to");
        }
        self.files = now;
        Ok(())
    }

    /// What this model's worker may read when it is compared with `other`: its own files, but no key
    /// that lies among them, and not the other model if that is a folder inside this one.
    pub fn readable(&self, other: &Self) -> impl Iterator<Item = &Path> {
        // A model that is one file contains no other model, even if they lie side by side.
        let nested = other
            .artifact
            .folder
            .strip_prefix(&self.artifact.folder)
            .ok()
            .filter(|_| self.artifact.format != "gguf")
            // An adapter shares its base's files.
            .filter(|nested| !nested.as_os_str().is_empty() || other.artifact.format == "gguf");
        let is_others = move |name: &Path| {
            let inside = nested.and_then(|nested| name.strip_prefix(nested).ok());
            self.digest != other.digest
                && inside.is_some_and(|inside| {
                    other.files.iter().any(|it| Path::new(&it.name) == inside)
                })
        };
        let own = self.files.iter().filter(move |file| !is_others(Path::new(&file.name)));
        own.map(|file| &*file.resolved).filter(|path| path.extension() != Some("pem".as_ref()))
    }

    /// Puts the model's files at `folder`, for a container to mount.
    pub fn place(&self, folder: &Path, observer: &dyn Observer) -> Result<()> {
        self.files.iter().try_for_each(|file| {
            observer.proceed().and_then(|()| place_file(&file.resolved, folder, &file.name))
        })
    }

    /// The resolved paths of the model's files.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| &*file.resolved)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn resolve(path: &Path) -> Model {
        ModelRef::parse(path.as_os_str()).unwrap().resolve(&Silent).unwrap()
    }

    #[test]
    fn a_linked_file_counts_as_its_contents_and_logs_do_not_count() {
        let root = tempfile::tempdir().unwrap();
        let (plain, linked) = (root.path().join("plain"), root.path().join("linked"));
        fs::create_dir_all(plain.join("logs")).unwrap();
        fs::create_dir(&linked).unwrap();
        fs::write(plain.join("config.json"), "{}").unwrap();
        fs::write(plain.join("logs/train.txt"), "loss").unwrap();
        std::os::unix::fs::symlink("../plain/config.json", linked.join("config.json")).unwrap();

        let preimage = b"invarlock-model-checkpoint-tree-v1\0\0\0\0\0\0\0\0\x0bconfig.json\0\0\0\0\0\0\0\x02{}";
        let model = resolve(&linked);
        assert_eq!([model.digest, resolve(&plain).digest], [Digest::of(preimage); 2]);

        fs::hard_link(plain.join("config.json"), root.path().join("link")).unwrap();
        assert_eq!(model.check_unchanged(), Ok(()));
        fs::write(plain.join("config.json"), "{ }").unwrap();
        assert_eq!(
            model.check_unchanged().unwrap_err().message(),
            "linked: config.json changed during the run"
        );
    }

    #[test]
    fn a_missing_path_is_named_without_what_could_be_a_secret() {
        for (text, shown) in
            [("runs/12:00/v1", "runs/12:00/v1"), ("me:word@host:80/v1?key=k", "host:80/v1")]
        {
            let error = ModelRef::parse(text.as_ref()).unwrap_err();
            assert_eq!(error.message(), format!("{shown}: no such file or folder"));
        }
    }

    #[test]
    fn a_checkpoint_inside_the_baseline_is_not_the_baselines_to_read() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("step-9")).unwrap();
        for name in ["config.json", "key.pem", "step-9/config.json"] {
            fs::write(root.path().join(name), "{}").unwrap();
        }
        let (outer, inner) = (resolve(root.path()), resolve(&root.path().join("step-9")));
        assert!(outer.readable(&inner).eq([outer.artifact.folder.join("config.json")]));
        assert!(inner.readable(&outer).eq([inner.artifact.folder.join("config.json")]));

        fs::write(root.path().join("small.gguf"), "GGUF").unwrap();
        let (outer, file) = (resolve(root.path()), resolve(&root.path().join("small.gguf")));
        assert!(
            file.readable(&outer).eq([file.path()])
                && outer.readable(&file).all(|it| it != file.path())
        );
    }
}
