//! Reading a model folder's files, and only the ones that the host hashed.

use std::{fs::File, io::Read, path::PathBuf};

use pairproof_abi::{Artifact, Failure, adapter};
use serde::de::DeserializeOwned;

use crate::{Result, refuse};

/// The largest configuration or tokenizer file.
const TEXT_LIMIT: u64 = 256 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Snapshot<'a>(pub(crate) &'a Artifact);

impl Snapshot<'_> {
    pub(crate) fn has(self, name: &str) -> bool {
        self.0.files.iter().any(|file| file == name) || self.of_adapter(name).is_some()
    }

    fn of_adapter(self, name: &str) -> Option<PathBuf> {
        self.0.support.get(name).filter(|_| self.0.format == adapter::FORMAT).cloned()
    }

    pub(crate) fn open(self, name: &str) -> Result<File> {
        if !self.has(name) {
            refuse!("the model has no {name}");
        }
        let path = self.of_adapter(name).unwrap_or_else(|| self.0.folder.join(name));
        File::open(path).map_err(|cause| Failure::new(cause).within(name))
    }

    pub(crate) fn text(self, name: &str) -> Result<String> {
        let mut text = String::new();
        let read = self.open(name)?.take(TEXT_LIMIT + 1).read_to_string(&mut text);
        if read.map_err(|cause| Failure::new(cause).within(name))? as u64 > TEXT_LIMIT {
            refuse!("{name}: larger than the limit of {} MiB", TEXT_LIMIT >> 20);
        }
        Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
    }

    pub(crate) fn json<T: DeserializeOwned>(self, name: &str) -> Result<T> {
        serde_json::from_str(&self.text(name)?).map_err(|cause| Failure::new(cause).within(name))
    }

    /// Like [`Self::json`], for a file that may be absent.
    pub(crate) fn json_or_default<T: DeserializeOwned + Default>(self, name: &str) -> Result<T> {
        if self.has(name) { self.json(name) } else { Ok(T::default()) }
    }
}
