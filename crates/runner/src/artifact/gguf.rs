//! The identity of a GGUF file, from its header.

use std::io::Read;

use pairproof_canon::{BareDigest, Digest, Result, error};
use pairproof_evidence::native::GgufIdentity;
use pairproof_weights::gguf::Gguf;

/// Reads the header of a file that has this size and this digest.
pub fn gguf_identity(file: impl Read, size: u64, digest: Digest) -> Result<GgufIdentity> {
    let Gguf { entries, tensors, .. } = Gguf::read(file, size)?;
    let of_tokenizer: Vec<_> =
        entries.iter().filter(|entry| entry.key.starts_with("tokenizer.")).collect();
    Ok(GgufIdentity {
        artifact_format: Default::default(),
        artifact_name: format!("gguf-sha256-{}.gguf", digest.hex()).try_into()?,
        byte_length: size.try_into().map_err(|_| error!("the file is empty"))?,
        format_version: Default::default(),
        gguf_metadata_sha256: BareDigest::of_json(&entries)?,
        sha256: BareDigest(digest),
        tensor_inventory_sha256: BareDigest::of_json(&tensors)?,
        tokenizer_metadata_sha256: BareDigest::of_json(&of_tokenizer)?,
    })
}
