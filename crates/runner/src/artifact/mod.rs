//! The three kinds of model on disk, and the digests that identify each.

mod gguf;
mod tensorrt;
pub(crate) mod tree;

use std::path::Path;

use pairproof_canon::{BareDigest, Context, Observer, Result, ensure, error, json};
use pairproof_evidence::native::{ArtifactIdentity, Capability, HfIdentity};

use crate::{Model, ModelRef};

pub use self::gguf::gguf_identity;
pub use self::tensorrt::{Bundle, tokenizer_contract};

/// Hashes the files at `path`, and fails unless they have the identity that a request pins.
pub fn check_artifact(
    path: &Path,
    pinned: &ArtifactIdentity,
    observer: &dyn Observer,
) -> Result<Model> {
    let (reference, capability) = match pinned {
        ArtifactIdentity::Hf(_) => (ModelRef::Folder(path.into()), None),
        ArtifactIdentity::Gguf(_) => (ModelRef::Gguf(path.into()), None),
        ArtifactIdentity::TensorRt(it) => {
            (ModelRef::Engine(path.into()), Some(&it.target_compute_capability))
        }
    };
    let model = reference.resolve(observer)?;
    let found = match pinned {
        // A model's name and revision are only labels, so they are not checked.
        ArtifactIdentity::Hf(pinned) => {
            let mut found = pinned.clone();
            found.checkpoint_tree_sha256 = Some(BareDigest(model.digest));
            ArtifactIdentity::Hf(found)
        }
        _ => model.identity(pinned.tokenizer(), capability)?,
    };
    json::demand_same(pinned, &found).within("the files are not the ones that the request pins")?;
    Ok(model)
}

impl Model {
    /// The identity that a native request pins the model by. An engine's includes its GPU's `capability`.
    pub fn identity(
        &self,
        tokenizer: BareDigest,
        capability: Option<&Capability>,
    ) -> Result<ArtifactIdentity> {
        if let Some(bundle) = &self.bundle {
            let capability =
                capability.ok_or_else(|| error!("the GPU's compute capability is not known"))?;
            return bundle.identity(capability, tokenizer).map(ArtifactIdentity::TensorRt);
        }
        if self.artifact.format == "gguf" {
            ensure!(
                self.artifact.files.len() == 1, "native evidence binds one GGUF file, and this model is split";
                hint: "compare it on the host, or join the parts with `llama-gguf-split --merge`"
            );
            let file = std::fs::File::open(self.path())?;
            let size = file.metadata()?.len();
            return gguf_identity(std::io::BufReader::new(file), size, self.digest)
                .map(ArtifactIdentity::Gguf);
        }
        let on_hub = self.label.strip_prefix("hf://").and_then(|id| id.split_once('@'));
        let on_hub = on_hub.filter(|_| !self.is_adapted());
        // An adapter's label may hold two ids, and a model's name holds no URL.
        let whole = self.label.replace("hf://", "");
        let (name, revision) =
            on_hub.map_or((&*whole, None), |(name, commit)| (name, Some(commit)));
        HfIdentity::new(name, revision, BareDigest(self.digest), tokenizer)
            .map(ArtifactIdentity::Hf)
    }
}
