//! What a model is, in a form that a verifier can pin without having the model.

use std::num::NonZeroU64;

use pairproof_canon::json::{self, Value};
use pairproof_canon::{BareDigest, Digest, Error, Result, bail, constant, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words::{Capability, Logical, Revision};

constant!(pub IdentityFormat = "invarlock/model-artifact-identity-v1");
constant!(pub HfSnapshot = "hf_snapshot");
constant!(pub Gguf = "gguf");
constant!(pub TensorRtEngine = "tensorrt_llm_engine");

/// A model's identity.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, try_from = "Value")]
pub enum ArtifactIdentity {
    /// A folder of safetensors.
    Hf(HfIdentity),
    /// A GGUF file.
    Gguf(GgufIdentity),
    /// A TensorRT-LLM engine bundle.
    TensorRt(TensorRtIdentity),
}

/// The identity of a Hugging Face snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HfIdentity {
    artifact_format: HfSnapshot,
    /// The digest of the snapshot's files. Either this digest or the revision may be null.
    pub checkpoint_tree_sha256: Option<BareDigest>,
    format_version: IdentityFormat,
    immutable_revision: Option<Revision>,
    model_id: Logical,
    tokenizer_metadata_sha256: BareDigest,
}

/// The identity of a GGUF file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GgufIdentity {
    /// The format tag.
    pub artifact_format: Gguf,
    /// `gguf-sha256-….gguf`
    pub artifact_name: Logical,
    /// The file's size.
    pub byte_length: NonZeroU64,
    /// The version tag.
    pub format_version: IdentityFormat,
    /// The digest of the metadata's keys and values.
    pub gguf_metadata_sha256: BareDigest,
    /// The digest of the whole file.
    pub sha256: BareDigest,
    /// The digest of the tensors' names, shapes, types and places.
    pub tensor_inventory_sha256: BareDigest,
    /// The digest of the keys that begin with `tokenizer.`, and their values.
    pub tokenizer_metadata_sha256: BareDigest,
}

/// The identity of a TensorRT-LLM engine bundle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TensorRtIdentity {
    /// The format tag.
    pub artifact_format: TensorRtEngine,
    /// The digest of the configuration that the engine was built with.
    pub builder_config_sha256: BareDigest,
    /// `tensorrt-llm-sha256-…`
    pub bundle_name: Logical,
    /// The digest of a tag followed by the bundle's files.
    pub engine_bundle_tree_sha256: BareDigest,
    /// The digest of the bundle's model, engines, target and tokenizer together.
    pub engine_metadata_sha256: BareDigest,
    /// The digest of the bundle's files.
    pub file_inventory_sha256: BareDigest,
    /// The version tag.
    pub format_version: IdentityFormat,
    /// The compute capability of the GPUs that the engine was built for.
    pub target_compute_capability: Capability,
    /// The digest of the bundle's tokenizer contract.
    pub tokenizer_metadata_sha256: BareDigest,
}

impl TryFrom<Value> for ArtifactIdentity {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        match value.get("artifact_format").and_then(Value::as_str) {
            Some("gguf") => json::convert(&value).map(Self::Gguf),
            Some("tensorrt_llm_engine") => json::convert(&value).map(Self::TensorRt),
            Some("hf_snapshot") => {
                let identity: HfIdentity = json::convert(&value)?;
                ensure!(!identity.model_id.contains('\\'), "`model_id` holds a backslash");
                ensure!(
                    identity.checkpoint_tree_sha256.is_some()
                        || identity.immutable_revision.is_some(),
                    "a snapshot needs `checkpoint_tree_sha256` or `immutable_revision`"
                );
                Ok(Self::Hf(identity))
            }
            _ => bail!("`artifact_format` must be `hf_snapshot`, `gguf` or `tensorrt_llm_engine`"),
        }
    }
}

impl HfIdentity {
    /// The identity of a checkpoint tree.
    pub fn new(
        name: &str,
        revision: Option<&str>,
        tree: BareDigest,
        tokenizer: BareDigest,
    ) -> Result<Self> {
        Ok(Self {
            artifact_format: HfSnapshot::Tag,
            checkpoint_tree_sha256: Some(tree),
            format_version: IdentityFormat::Tag,
            immutable_revision: revision.map(str::parse).transpose()?,
            model_id: name.parse()?,
            tokenizer_metadata_sha256: tokenizer,
        })
    }
}

impl ArtifactIdentity {
    /// The identity's `artifact_format`.
    pub fn format(&self) -> &'static str {
        match self {
            Self::Hf(_) => "hf_snapshot",
            Self::Gguf(_) => "gguf",
            Self::TensorRt(_) => "tensorrt_llm_engine",
        }
    }

    /// What the request calls the model.
    pub fn model_id(&self) -> &str {
        match self {
            Self::Hf(identity) => &identity.model_id,
            Self::Gguf(identity) => &identity.artifact_name,
            Self::TensorRt(identity) => &identity.bundle_name,
        }
    }

    /// The digest of the model's tokenizer.
    pub fn tokenizer(&self) -> BareDigest {
        match self {
            Self::Hf(identity) => identity.tokenizer_metadata_sha256,
            Self::Gguf(identity) => identity.tokenizer_metadata_sha256,
            Self::TensorRt(identity) => identity.tokenizer_metadata_sha256,
        }
    }

    /// The digest of the model's files, unless only a revision pins it.
    pub fn contents(&self) -> Option<Digest> {
        match self {
            Self::Hf(identity) => identity.checkpoint_tree_sha256.map(|tree| tree.0),
            Self::Gguf(identity) => Some(identity.sha256.0),
            Self::TensorRt(identity) => Some(identity.engine_bundle_tree_sha256.0),
        }
    }
}
