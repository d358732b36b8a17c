//! Safetensors files, whole or sharded: their headers first, then one tensor at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs::File, os::unix::fs::FileExt};

use pairproof_weights::safetensors::{self, Dtype};
use pulp::bytemuck::{self, Pod};
use serde::Deserialize;

use crate::{Result, refuse, snapshot::Snapshot, values::Values};

const WHOLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

pub(crate) struct Checkpoint {
    shards: Vec<File>,
    /// The tensors by name, each with the index of its shard.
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
        Self::of_files(snapshot, names)
    }

    pub(crate) fn of_files(snapshot: Snapshot<'_>, names: BTreeSet<String>) -> Result<Self> {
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

    pub(crate) fn shape(&self, name: &str) -> Result<&[usize]> {
        Ok(&self.find(name)?.1.shape)
    }

    pub(crate) fn bytes(&self, name: &str) -> usize {
        self.tensors.get(name).map_or(0, |(_, stored)| stored.bytes)
    }

    pub(crate) fn dtypes(&self) -> BTreeSet<String> {
        self.tensors.values().map(|(_, stored)| stored.dtype.to_string().to_lowercase()).collect()
    }

    /// Fails unless the tensor is there, in this shape and a floating-point type.
    pub(crate) fn check(&self, name: &str, shape: &[usize]) -> Result<()> {
        let (_, stored) = self.find(name)?;
        if stored.shape != shape {
            refuse!(
                "the tensor `{name}` has shape {:?}, but config.json needs {shape:?}",
                stored.shape
            );
        }
        Ok(())
    }

    /// The tensor, in the type that it is stored in.
    pub(crate) fn read(&self, name: &str) -> Result<Values> {
        let (shard, stored) = self.find(name)?;
        Ok(match stored.dtype {
            Dtype::F16 => Values::F16(elements(shard, stored)?),
            Dtype::BF16 => Values::Bf16(elements(shard, stored)?),
            _ => Values::F32(elements(shard, stored)?),
        })
    }

    fn find(&self, name: &str) -> Result<(&File, &safetensors::Tensor)> {
        let Some((shard, stored)) = self.tensors.get(name) else {
            refuse!("the checkpoint has no tensor `{name}`");
        };
        match stored.dtype {
            Dtype::F32 | Dtype::F16 | Dtype::BF16 => Ok((&self.shards[*shard], stored)),
            other => {
                refuse!("the tensor `{name}` is {other}"; hint: "F32, F16 and BF16 are supported")
            }
        }
    }
}

fn elements<T: Pod>(shard: &File, stored: &safetensors::Tensor) -> Result<Vec<T>> {
    const { assert!(cfg!(target_endian = "little"), "safetensors are little-endian") };
    let mut elements = vec![T::zeroed(); stored.bytes / size_of::<T>()];
    shard.read_exact_at(bytemuck::cast_slice_mut(&mut elements), stored.start)?;
    Ok(elements)
}
