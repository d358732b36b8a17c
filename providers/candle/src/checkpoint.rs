//! Safetensors files, whole or sharded: their headers first, then one tensor at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs::File, os::unix::fs::FileExt};

use candle_core::{DType, Device, Tensor};
use pairproof_weights::safetensors::{self, Dtype};
use serde::Deserialize;

use crate::{Result, refuse, snapshot::Snapshot};

const WHOLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

pub(crate) struct Checkpoint {
    shards: Vec<File>,
    /// Each with the index of its shard.
    tensors: BTreeMap<String, (usize, safetensors::Tensor)>,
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
        for stored in safetensors::tensors(&file)? {
            if let Some((_, earlier)) =
                self.tensors.insert(stored.name.clone(), (self.shards.len(), stored))
            {
                refuse!("it repeats the tensor `{}` of another shard", earlier.name);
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
        self.tensors.values().map(|(_, stored)| stored.dtype.to_string().to_lowercase()).collect()
    }

    pub(crate) fn parameters(&self) -> usize {
        self.tensors.values().map(|(_, stored)| stored.shape.iter().product::<usize>()).sum()
    }

    /// Fails unless the tensor is there, in this shape and a floating-point type.
    pub(crate) fn check(&self, name: &str, shape: &[usize]) -> Result<()> {
        let (_, stored, _) = self.find(name)?;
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
        let (shard, stored, dtype) = self.find(name)?;
        let mut bytes = vec![0; stored.bytes];
        shard.read_exact_at(&mut bytes, stored.start)?;
        Ok(Tensor::from_raw_buffer(&bytes, dtype, &stored.shape, &Device::Cpu)?)
    }

    fn find(&self, name: &str) -> Result<(&File, &safetensors::Tensor, DType)> {
        let Some((shard, stored)) = self.tensors.get(name) else {
            refuse!("the checkpoint has no tensor `{name}`");
        };
        match stored.dtype {
            Dtype::F32 => Ok((&self.shards[*shard], stored, DType::F32)),
            Dtype::F16 => Ok((&self.shards[*shard], stored, DType::F16)),
            Dtype::BF16 => Ok((&self.shards[*shard], stored, DType::BF16)),
            other => {
                refuse!("the tensor `{name}` is {other}"; hint: "F32, F16 and BF16 are supported")
            }
        }
    }
}
