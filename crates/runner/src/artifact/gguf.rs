//! The identity of a GGUF file, from its header.

use std::io::Read;

use pairproof_canon::text::quoted;
use pairproof_canon::{BareDigest, Digest, Result, bail, ensure, error};
use pairproof_evidence::native::GgufIdentity;
use pairproof_weights::gguf::{Entry, Gguf};

/// Reads the header of a file that has this size and this digest.
pub fn gguf_identity(file: impl Read, size: u64, digest: Digest) -> Result<GgufIdentity> {
    let header = Gguf::read(file, size)?;
    if let Some(irregularity) = &header.irregularity {
        bail!("{irregularity}, which native evidence does not allow"; hint: "compare this file on the host");
    }
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    for Entry { key, .. } in &header.entries {
        ensure!(
            key.split(['_', '.']).all(is_word), "{} is not a key that native evidence allows", quoted(key);
            hint: "compare this file on the host"
        );
    }
    Ok(GgufIdentity {
        artifact_format: Default::default(),
        artifact_name: format!("gguf-sha256-{}.gguf", digest.hex()).try_into()?,
        byte_length: size.try_into().map_err(|_| error!("the file is empty"))?,
        format_version: Default::default(),
        gguf_metadata_sha256: BareDigest::of_json(&header.entries)?,
        sha256: BareDigest(digest),
        tensor_inventory_sha256: BareDigest::of_json(&header.tensors)?,
        tokenizer_metadata_sha256: header.tokenizer_sha256()?,
    })
}
