//! A model's headers, read before llama.cpp sees them: llama.cpp aborts on some damage.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use pairproof_abi::workload::Workload;
use pairproof_abi::{Artifact, Failure};
use pairproof_scoring::{Result, refuse};
use pairproof_weights::gguf::{Gguf, part_names};

pub(crate) struct Header {
    /// The first file. llama.cpp finds the other parts by their names.
    pub(crate) path: PathBuf,
    /// The first file's metadata, with the tensors of all parts.
    pub(crate) gguf: Gguf,
    pub(crate) context_length: usize,
}

impl Header {
    pub(crate) fn read(artifact: &Artifact) -> Result<Self> {
        let read = |name: &String| -> Result<Gguf> {
            let file = File::open(artifact.folder.join(name))
                .map_err(|it| Failure::new(it).within(name))?;
            let size = file.metadata()?.len();
            Ok(Gguf::read(BufReader::new(file), size)?)
        };
        let Some((first, others)) = artifact.files.split_first() else {
            refuse!("there is no file")
        };
        let mut gguf = read(first)?;
        let count = gguf.integer("split.count").unwrap_or(1).max(1);
        if count != artifact.files.len() as u64 {
            refuse!(
                "the model has {count} parts, and {} of them are here", artifact.files.len();
                hint: "{}", match &part_names(first)[..] {
                    [one, .., last] => format!("put all from {one} to {last} in one folder"),
                    _ => "give the parts the names that `llama-gguf-split` gave them".to_owned(),
                }
            );
        }
        for name in others {
            gguf.tensors.extend(read(name).map_err(|failure| failure.within(name))?.tensors);
        }
        let mut header = Self { path: artifact.folder.join(first), gguf, context_length: 0 };
        let Some(context_length) = header.integer("context_length") else {
            refuse!("this is not a language model: it has no `{}`", header.key("context_length"));
        };
        header.context_length = context_length.try_into()?;
        Ok(header)
    }

    /// The full name of a metadata key, prefixed with the model's architecture.
    pub(crate) fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.gguf.architecture.as_deref().unwrap_or_default())
    }

    pub(crate) fn integer(&self, name: &str) -> Option<u64> {
        self.gguf.integer(&self.key(name))
    }

    pub(crate) fn has(&self, tensor: &str) -> bool {
        self.gguf.tensors.iter().any(|it| it.name == tensor)
    }

    pub(crate) fn workload(&self) -> Workload {
        let mut workload = Workload::default();
        let [used, experts] = ["expert_used_count", "expert_count"]
            .map(|name| self.integer(name).unwrap_or(1).max(1));
        for tensor in &self.gguf.tensors {
            let count: u64 = tensor.dimensions.iter().product();
            workload.bytes += tensor.byte_length;
            workload.parameters += match &*tensor.name {
                "token_embd.weight" if self.has("output.weight") => 0,
                name if name.contains("_exps") => count / experts * used.min(experts),
                _ => count,
            };
        }
        workload
    }
}
