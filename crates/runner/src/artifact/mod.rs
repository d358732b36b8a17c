//! The three kinds of model on disk, and the digests that identify each.

mod gguf;
mod tensorrt;
pub(crate) mod tree;

use std::path::Path;

use pairproof_canon::{BareDigest, Context, Result, json};
use pairproof_evidence::native::ArtifactIdentity;

pub use self::gguf::gguf_identity;
pub use self::tensorrt::tensorrt_identity;
use crate::{Model, ModelRef, Observer};

/// Hashes the files at `path`, and fails unless they have the identity that a request pins.
pub fn check_artifact(
    path: &Path,
    pinned: &ArtifactIdentity,
    observer: &dyn Observer,
) -> Result<Model> {
    let reference =
        if path.is_dir() { ModelRef::Folder(path.into()) } else { ModelRef::Gguf(path.into()) };
    let mut model = reference.resolve(observer)?;
    let found = match pinned {
        ArtifactIdentity::Hf(pinned) => {
            let mut found = pinned.clone();
            found.checkpoint_tree_sha256 = Some(BareDigest(model.digest));
            ArtifactIdentity::Hf(found)
        }
        ArtifactIdentity::Gguf(_) => {
            let file = std::fs::File::open(path)?;
            let size = file.metadata()?.len();
            ArtifactIdentity::Gguf(gguf_identity(
                std::io::BufReader::new(file),
                size,
                model.digest,
            )?)
        }
        ArtifactIdentity::TensorRt(pinned) => {
            let (capability, tokenizer) =
                (&pinned.target_compute_capability, pinned.tokenizer_metadata_sha256);
            ArtifactIdentity::TensorRt(tensorrt_identity(path, capability, tokenizer, observer)?)
        }
    };
    json::demand_same(pinned, &found).within("the files are not the ones that the request pins")?;
    pinned.format().clone_into(&mut model.artifact.format);
    Ok(model)
}
