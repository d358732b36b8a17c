//! Reading a model's settings and headers.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use pairproof_canon::files::{self, MIB};
use pairproof_weights::gguf::Gguf;
use pairproof_weights::safetensors::{self, Tensor};
use serde::de::DeserializeOwned;

use crate::model::Model;

/// One of a folder's JSON files.
pub(super) fn json<T: DeserializeOwned>(model: &Model, name: &str) -> Option<T> {
    let bytes = files::read(model.file(name)?, 256 * MIB).ok()?;
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).ok()
}

/// The header of a GGUF model's first file.
pub(super) fn gguf(model: &Model) -> Option<Gguf> {
    let name = model.artifact.files.first().filter(|_| model.artifact.format == "gguf")?;
    let file = File::open(model.file(name)?).ok()?;
    Gguf::read(BufReader::new(&file), file.metadata().ok()?.len()).ok()
}

/// A folder's tensors by name, each with its file.
pub(super) fn tensors(model: &Model) -> Option<BTreeMap<String, (&Path, Tensor)>> {
    let mut all = BTreeMap::new();
    for name in model
        .artifact
        .files
        .iter()
        .filter(|it| it.starts_with("model") && it.ends_with(".safetensors"))
    {
        let path = model.file(name)?;
        let found = safetensors::tensors(&File::open(path).ok()?).ok()?;
        all.extend(found.into_iter().map(|tensor| (tensor.name.clone(), (path, tensor))));
    }
    Some(all)
}
