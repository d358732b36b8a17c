//! A model as the user names it, and as files on disk with a digest.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use pairproof_abi::Artifact;
use pairproof_canon::{Context, Digest, Hasher, Result, bail, ensure, files};

use crate::artifact::tree::{self, ModelFile};
use crate::container::place_file;
use crate::server::Address;
use crate::{Bundle, Device, Event, HubId, Observer, Silent, Unit, hub};

/// A model as the user names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModelRef {
    /// `hf://owner/name[@revision]`
    Hub(HubId),
    /// A Hugging Face snapshot on disk.
    Folder(PathBuf),
    /// A GGUF file.
    Gguf(PathBuf),
    /// A TensorRT-LLM engine bundle.
    Engine(PathBuf),
}

impl ModelRef {
    /// Tells what an argument names, without reading or downloading it.
    pub fn parse(argument: &OsStr) -> Result<Self> {
        let (path, text) = (Path::new(argument), argument.to_string_lossy());
        if let Some(id) = text.strip_prefix("hf://") {
            return id.parse().map(Self::Hub);
        }
        if let Some(server) = Address::parse(argument)? {
            bail!("{server}: this is a server, and only `compare` on this machine can ask one"; hint: "name a model's files");
        }
        if !path.exists() {
            ensure!(
                !text.contains("/v1") || !text.contains(':'), "no such file or folder";
                hint: "a server's URL begins with `http://` or `https://`"
            );
            let id = text.strip_prefix("https://huggingface.co/").unwrap_or(&text);
            ensure!(
                id.parse::<HubId>().is_err(), "{text}: no such file or folder";
                hint: "for a model on the Hugging Face Hub, write `hf://{id}`"
            );
            bail!("{text}: no such file or folder");
        }
        if path.is_dir() {
            ensure!(
                path.join("config.json").exists(), "{text}: not a model folder: it has no config.json";
                hint: "name a folder with config.json, or one with logs of lm-eval, Inspect or promptfoo; name a `.gguf` file or a table by itself"
            );
            return Ok(if Bundle::is_at(path) {
                Self::Engine(path.into())
            } else {
                Self::Folder(path.into())
            });
        }
        ensure!(
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gguf")),
            "{text}: not a model";
            hint: "a model is a folder, a .gguf file or `hf://owner/name`"
        );
        Ok(Self::Gguf(path.into()))
    }

    /// The format that a provider must be able to load.
    pub fn format(&self) -> &'static str {
        match self {
            Self::Hub(_) | Self::Folder(_) => "hf_snapshot",
            Self::Gguf(_) => "gguf",
            Self::Engine(_) => "tensorrt_llm_engine",
        }
    }

    /// The device that the caller named, or else the one that such a model usually runs on.
    pub fn device(&self, named: Option<&str>) -> Result<Device> {
        let usual = if matches!(self, Self::Engine(_)) { "cuda" } else { "cpu" };
        named.unwrap_or(usual).parse()
    }

    /// Downloads the model if need be. Returns its label, its files, and what is doubtful about them.
    pub fn locate(&self, observer: &dyn Observer) -> Result<(String, Artifact, Vec<String>)> {
        let base_name = |path: &Path| -> Result<String> {
            let path = std::path::absolute(path)?;
            let path = if path.file_name().is_some() { path } else { files::resolve(&path)? };
            Ok(path.file_name().unwrap_or_default().to_string_lossy().into_owned())
        };
        let mut warnings = Vec::new();
        let (label, folder, names) = match self {
            Self::Hub(id) => {
                let snapshot = hub::fetch(id, observer).within(id)?;
                let partial = "the cached copy may lack files of its commit, and its digest would then differ from a full download's.";
                warnings.extend((!snapshot.is_complete).then(|| partial.to_owned()));
                (snapshot.pinned.to_string(), snapshot.folder, snapshot.files)
            }
            Self::Folder(path) | Self::Engine(path) => {
                (base_name(path)?, path.clone(), tree::list(path)?)
            }
            Self::Gguf(path) => {
                (base_name(path)?, files::parent(path).into(), vec![base_name(path)?])
            }
        };
        let (format, folder) = (self.format().to_owned(), files::resolve(&folder)?);
        Ok((label, Artifact { format, folder, files: names, ..Artifact::default() }, warnings))
    }

    /// Downloads the model if need be, and hashes it.
    pub fn resolve(&self, observer: &dyn Observer) -> Result<Model> {
        let (label, artifact, warnings) = self.locate(observer)?;
        Ok(Model { warnings, ..Model::hash(label, artifact, observer)? })
    }
}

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
    /// A pinned `hf://` id, or a file's or folder's own name. It never holds a path.
    pub label: String,
    /// The checkpoint tree's digest, a bundle's, or a single file's.
    pub digest: Digest,
    /// What a provider is told.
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
        artifact.files.iter().map(|name| ModelFile::new(&artifact.folder, name.clone())).collect()
    }

    /// The size of its weights. A snapshot may also hold an optimizer's state, or the weights in another format.
    pub fn bytes(&self) -> u64 {
        let files = self.artifact.files.iter().zip(&self.files);
        let weights =
            files.filter(|(name, _)| name.starts_with("model") && name.ends_with(".safetensors"));
        weights
            .map(|(_, file)| file.size)
            .reduce(|sum, size| sum + size)
            .unwrap_or_else(|| self.files.iter().map(|file| file.size).sum())
    }

    /// Its folder, or its file if it is one.
    pub fn path(&self) -> PathBuf {
        self.path_in(&self.artifact.folder)
    }

    /// The same, once it has been [placed](Self::place) at `folder`.
    pub fn path_in(&self, folder: &Path) -> PathBuf {
        match &self.artifact.files[..] {
            [file] if self.artifact.format == "gguf" => folder.join(file),
            _ => folder.to_owned(),
        }
    }

    /// Fails if a file is no longer the one that was hashed.
    pub fn check_unchanged(&self) -> Result<()> {
        self.clone().recheck()
    }

    /// The same, and remembers what it found, so that the next check is quick again.
    pub(crate) fn recheck(&mut self) -> Result<()> {
        let now = Self::look_at(&self.artifact).within(&self.label)?;
        let pairs = || now.iter().zip(&self.files);
        let changed = match pairs().find(|(now, then)| !now.resembles(then)) {
            Some(pair) => Some(pair),
            // Another run may only have linked it into its own folder.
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
        // A model that is one file holds no other, even if they lie side by side.
        let nested = other
            .artifact
            .folder
            .strip_prefix(&self.artifact.folder)
            .ok()
            .filter(|_| self.artifact.format != "gguf");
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

    /// Puts its files at `folder`, for a container to mount.
    pub fn place(&self, folder: &Path, observer: &dyn Observer) -> Result<()> {
        self.files.iter().try_for_each(|file| {
            observer.proceed().and_then(|()| place_file(&file.resolved, folder, &file.name))
        })
    }

    /// Where its files really are.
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
