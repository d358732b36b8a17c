//! A model as the user names it, and finding its files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use pairproof_abi::{Artifact, adapter};
use pairproof_canon::{Context, Observer, Result, bail, ensure, files};
use pairproof_weights::gguf::{is_gguf_name, part_names};

use super::Model;
use crate::artifact::tree;
use crate::server::Address;
use crate::{Bundle, Device, HubId, hub};

/// A model as the user names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModelRef {
    /// A model on the Hub.
    Hub(HubId),
    /// A Hugging Face snapshot or a PEFT adapter on disk.
    Folder(PathBuf),
    /// A GGUF file, or any part of a split one.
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
            return refuse_absent(&text);
        }
        if path.is_dir() {
            ensure!(
                Self::is_model_folder(path), "{text}: not a model folder: it has no config.json";
                hint: "name a folder with config.json, or one with logs of lm-eval, Inspect or promptfoo; name a `.gguf` file or a table by itself"
            );
            return Ok(if Bundle::is_at(path) {
                Self::Engine(path.into())
            } else {
                Self::Folder(path.into())
            });
        }
        ensure!(
            is_gguf_name(&text),
            "{text}: not a model";
            hint: "a model is a folder, a .gguf file or `hf://owner/name`"
        );
        Ok(Self::Gguf(path.into()))
    }

    /// Whether a folder has the configuration of a model or an adapter.
    pub fn is_model_folder(path: &Path) -> bool {
        ["config.json", adapter::CONFIG].iter().any(|name| path.join(name).exists())
    }

    /// The format that the name suggests. A folder may yet hold an adapter, and a repository anything.
    pub fn format(&self) -> &'static str {
        match self {
            Self::Hub(id) if id.names_gguf() => "gguf",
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

    /// Downloads the model if need be.
    pub fn locate(&self, observer: &dyn Observer) -> Result<Located> {
        let base_name = |path: &Path| -> Result<String> {
            let path = std::path::absolute(path)?;
            let path = if path.file_name().is_some() { path } else { files::resolve(&path)? };
            Ok(path.file_name().unwrap_or_default().to_string_lossy().into_owned())
        };
        let (mut format, mut warnings) = (self.format(), Vec::new());
        let (label, folder, names) = match self {
            Self::Hub(id) => {
                let snapshot = hub::fetch(id, observer).within(id)?;
                let partial = "the cached copy may lack files of its commit, and its digest would then differ from a full download's.";
                warnings.extend((!snapshot.is_complete).then(|| partial.to_owned()));
                format = if snapshot.is_gguf { "gguf" } else { format };
                (snapshot.pinned.to_string(), snapshot.folder, snapshot.files)
            }
            Self::Folder(path) | Self::Engine(path) => {
                (base_name(path)?, path.clone(), tree::list(path)?)
            }
            Self::Gguf(path) => {
                let (name, folder) = (base_name(path)?, files::parent(path));
                // Only its header says whether a file without its siblings is a part or the whole.
                let parts = Some(part_names(&name))
                    .filter(|parts| parts.iter().all(|part| folder.join(part).exists()))
                    .unwrap_or(vec![name]);
                (parts[0].clone(), folder.into(), parts)
            }
        };
        let (format, folder) = (format.to_owned(), files::resolve(&folder)?);
        let artifact = Artifact { format, folder, files: names, ..Artifact::default() };
        Ok(Located { label, artifact, warnings })
    }

    /// Downloads the model if need be, and hashes it.
    pub fn resolve(&self, observer: &dyn Observer) -> Result<Model> {
        self.locate(observer)?.hash(observer)
    }
}

/// A model's files, which have not been read yet.
#[derive(Clone, Debug)]
pub struct Located {
    /// A pinned `hf://` id, or a file's or folder's own name.
    pub label: String,
    /// The model's files, as they are described to a provider.
    pub artifact: Artifact,
    /// What is doubtful about these files.
    pub warnings: Vec<String>,
}

impl Located {
    /// Reads and hashes the files.
    pub fn hash(self, observer: &dyn Observer) -> Result<Model> {
        Ok(Model { warnings: self.warnings, ..Model::hash(self.label, self.artifact, observer)? })
    }
}

fn refuse_absent(text: &str) -> Result<ModelRef> {
    // A URL without its scheme may hold a password, or a key in its query.
    let shown = text.rsplit('@').next().and_then(|rest| rest.split('?').next()).unwrap_or_default();
    ensure!(
        !text.contains("/v1") || !text.contains(':'), "{shown}: no such file or folder";
        hint: "a server's URL begins with `http://` or `https://`"
    );
    let id = text.strip_prefix("https://huggingface.co/").unwrap_or(text);
    let is_path = id.split('/').count() > 2 && id == text;
    ensure!(
        is_path || id.parse::<HubId>().is_err(), "{text}: no such file or folder";
        hint: "for a model on the Hugging Face Hub, write `hf://{id}`"
    );
    bail!("{text}: no such file or folder")
}
