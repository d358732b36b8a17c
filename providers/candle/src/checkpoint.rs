//! Safetensors files, whole or sharded: their headers first, then one tensor at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs::File, os::unix::fs::FileExt};

use candle_core::{DType, Device, Tensor};
use pairproof_abi::Failure;
use safetensors::tensor::{Dtype, Metadata};
use serde::Deserialize;

use crate::{Result, refuse, snapshot::Snapshot};

const WHOLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
/// The format's own limit.
const HEADER_LIMIT: u64 = 100_000_000;

pub(crate) struct Checkpoint {
    shards: Vec<File>,
    tensors: BTreeMap<String, Stored>,
}

struct Stored {
    shard: usize,
    start: u64,
    bytes: usize,
    dtype: Dtype,
    shape: Vec<usize>,
}

impl Checkpoint {
    pub(crate) fn open(snapshot: Snapshot<'_>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: BTreeMap<String, String>,
        }
        let names: BTreeSet<String> = if snapshot.has(WHOLE) {
            [WHOLE.to_owned()].into()
        } else if snapshot.has(INDEX) {
            snapshot.json::<Index>(INDEX)?.weight_map.into_values().collect()
        } else {
            refuse!(
                "the model has neither {WHOLE} nor {INDEX}";
                hint: "only safetensors are loaded; Transformers' `save_pretrained` writes them"
            );
        };
        let mut checkpoint = Self { shards: Vec::new(), tensors: BTreeMap::new() };
        for name in names {
            checkpoint.add(snapshot.open(&name)?).map_err(|failure| {
                failure
                    .within(format_args!("{name} is corrupt"))
                    .with_hint("download or save it again")
            })?;
        }
        Ok(checkpoint)
    }

    fn add(&mut self, file: File) -> Result<()> {
        let (size, mut prefix) = (file.metadata()?.len(), [0; 8]);
        file.read_exact_at(&mut prefix, 0).map_err(|_| Failure::new("it has no header"))?;
        if prefix == *b"version " {
            refuse!("it is a Git LFS pointer, which `git lfs pull` replaces with the weights");
        }
        let header_size = u64::from_le_bytes(prefix);
        if header_size > HEADER_LIMIT.min(size) {
            refuse!("it does not start with a safetensors header");
        }
        let mut header = vec![0; usize::try_from(header_size)?];
        file.read_exact_at(&mut header, 8)?;
        let metadata: Metadata = serde_json::from_slice(&header)?;
        let expected = (8 + header_size).saturating_add(metadata.data_len() as u64);
        if size != expected {
            refuse!("it has {size} bytes, but its header describes {expected}");
        }
        for (name, info) in metadata.tensors() {
            let stored = Stored {
                shard: self.shards.len(),
                start: 8 + header_size + info.data_offsets.0 as u64,
                bytes: info.data_offsets.1 - info.data_offsets.0,
                dtype: info.dtype,
                shape: info.shape.clone(),
            };
            if self.tensors.insert(name.clone(), stored).is_some() {
                refuse!("it repeats the tensor `{name}` of another shard");
            }
        }
        self.shards.push(file);
        Ok(())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub(crate) fn dtypes(&self) -> BTreeSet<String> {
        self.tensors.values().map(|stored| stored.dtype.to_string().to_lowercase()).collect()
    }

    pub(crate) fn parameters(&self) -> usize {
        self.tensors.values().map(|stored| stored.shape.iter().product::<usize>()).sum()
    }

    /// Fails unless the tensor is there, in this shape and a floating-point type.
    pub(crate) fn check(&self, name: &str, shape: &[usize]) -> Result<()> {
        let (stored, _) = self.find(name)?;
        if stored.shape != shape {
            refuse!(
                "the tensor `{name}` has shape {:?}, but config.json needs {shape:?}",
                stored.shape
            );
        }
        Ok(())
    }

    /// The tensor, in the type that it is stored in.
    pub(crate) fn read(&self, name: &str) -> Result<Tensor> {
        let (stored, dtype) = self.find(name)?;
        let mut bytes = vec![0; stored.bytes];
        self.shards[stored.shard].read_exact_at(&mut bytes, stored.start)?;
        Ok(Tensor::from_raw_buffer(&bytes, dtype, &stored.shape, &Device::Cpu)?)
    }

    fn find(&self, name: &str) -> Result<(&Stored, DType)> {
        let Some(stored) = self.tensors.get(name) else {
            refuse!("the checkpoint has no tensor `{name}`");
        };
        match stored.dtype {
            Dtype::F32 => Ok((stored, DType::F32)),
            Dtype::F16 => Ok((stored, DType::F16)),
            Dtype::BF16 => Ok((stored, DType::BF16)),
            other => {
                refuse!("the tensor `{name}` is {other}"; hint: "F32, F16 and BF16 are supported")
            }
        }
    }
}
