//! The header of a safetensors file.

use std::{fs::File, os::unix::fs::FileExt};

use pairproof_canon::{Error, Result, ensure, error};
pub use safetensors::tensor::Dtype;
use safetensors::tensor::Metadata;

/// The format's own limit.
const HEADER_LIMIT: u64 = 100_000_000;

/// Where one tensor lies.
#[derive(Clone, Debug)]
pub struct Tensor {
    /// The tensor's name.
    pub name: String,
    /// The type of the tensor's elements.
    pub dtype: Dtype,
    /// The tensor's dimensions, the outermost first.
    pub shape: Vec<usize>,
    /// The offset of the tensor's first byte in the file.
    pub start: u64,
    /// The tensor's length in bytes.
    pub bytes: usize,
}

/// Reads the header, and checks that the file is as long as the header says.
pub fn tensors(file: &File) -> Result<Vec<Tensor>> {
    let (size, mut prefix) = (file.metadata()?.len(), [0; 8]);
    file.read_exact_at(&mut prefix, 0).map_err(|_| error!("it has no header"))?;
    ensure!(
        prefix != *b"version ",
        "it is a Git LFS pointer, which `git lfs pull` replaces with the weights"
    );
    let header_size = u64::from_le_bytes(prefix);
    ensure!(header_size <= HEADER_LIMIT.min(size), "it does not start with a safetensors header");
    let mut header = vec![0; header_size as usize];
    file.read_exact_at(&mut header, 8)?;
    let metadata: Metadata = serde_json::from_slice(&header).map_err(Error::new)?;
    let expected = (8 + header_size).saturating_add(metadata.data_len() as u64);
    ensure!(size == expected, "it has {size} bytes, but its header describes {expected}");
    let tensors = metadata.tensors().into_iter().map(|(name, info)| Tensor {
        name,
        dtype: info.dtype,
        shape: info.shape.clone(),
        start: 8 + header_size + info.data_offsets.0 as u64,
        bytes: info.data_offsets.1 - info.data_offsets.0,
    });
    Ok(tensors.collect())
}
