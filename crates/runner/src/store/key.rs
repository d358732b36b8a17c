//! Everything besides a record itself that its result depends on.

use std::path::{Path, PathBuf};

use pairproof_abi::{Job, JobOptions, Mode};
use pairproof_canon::json::{self, Map};
use pairproof_canon::{Digest, Result, Silent, constant, files};
use serde::{Deserialize, Serialize};

use crate::artifact::tree::{self, ModelFile};
use crate::{Device, Model};

/// Reported settings that say where a provider ran rather than what it computed.
pub const NOT_IN_KEY: [&str; 3] = ["cpu_threads", "hardware", "offloaded"];

constant!(JournalFormat = "pairproof/journal-v1");

/// What a journal's results were computed by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Key {
    /// The model's contents.
    pub artifact: Digest,
    /// `cpu` or `cuda`.
    pub device: String,
    format: JournalFormat,
    /// What was measured.
    pub mode: Mode,
    /// The provider's name.
    pub provider: String,
    /// What pins the provider: on the host its version, program and settings; otherwise the image
    /// and the request.
    pub runtime: Map,
    /// What the provider was told.
    pub settings: Map,
    /// The contents of the model's support files, by name.
    support: Map<Digest>,
}

impl Key {
    /// The key of this job, whichever records it has.
    pub fn new<'a>(
        model: &Model,
        job: &Job,
        provider: &str,
        runtime: &impl Serialize,
        device: Device,
        support: impl IntoIterator<Item = (&'a str, &'a PathBuf)>,
    ) -> Result<Self> {
        let support = support.into_iter().map(|(name, path)| Ok((name, contents(path)?)));
        let settings = json::convert(&JobOptions { offloaded: false, ..job.settings.clone() })?;
        Ok(Self {
            artifact: model.digest,
            device: device.kind().to_owned(),
            format: JournalFormat::Tag,
            mode: job.mode.clone(),
            provider: provider.to_owned(),
            runtime: json::convert(runtime)?,
            settings,
            support: support.collect::<Result<_>>()?,
        })
    }
}

/// The digest of a file, or of every file beneath a folder.
fn contents(path: &Path) -> Result<Digest> {
    let found = match path.is_dir() {
        true => {
            let entries = files::Root::open(path)?.walk(100_000)?.into_iter();
            let names = entries.filter(|(_, kind)| *kind != files::EntryKind::Folder);
            names.map(|(name, _)| ModelFile::new(path, name)).collect::<Result<_>>()?
        }
        false => {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            vec![ModelFile::new(files::parent(path), name)?]
        }
    };
    tree::digest(&found, &Silent)
}
