//! What a request's settings pin, for the providers whose settings are closed.

use std::num::NonZeroU64;

use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::text::listed;
use pairproof_canon::{BareDigest, Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ArtifactIdentity, Backend, ProviderReceipt, Runtime, SideRequest, Slug};

const LIMITS: [&str; 5] =
    ["batch_size", "context_length", "max_output_tokens", "seed", "timeout_seconds"];
const LLAMA_TUNING: [&str; 3] = ["cpu_threads", "prompt_batch_size", "prompt_microbatch_size"];

/// The five settings that every provider has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    /// How many records are scored at once.
    pub batch_size: NonZeroU64,
    /// The most tokens in a sequence.
    pub context_length: NonZeroU64,
    /// The most tokens that are generated.
    pub max_output_tokens: NonZeroU64,
    /// The seed for anything random.
    pub seed: u64,
    /// How long one record may take.
    pub timeout_seconds: NonZeroU64,
}

/// The settings of one provider, each with the key that it must equal.
struct Closed {
    format: &'static str,
    /// The identity's key for the model's id, and then its keys by setting.
    name: &'static str,
    identity: &'static [(&'static str, &'static str)],
    /// The receipt's `backend`, where the provider fixes it: its name, and its keys by setting.
    backend: Option<(&'static str, [(&'static str, &'static str); 3])>,
    other: &'static [&'static str],
}

const SNAPSHOT: Closed = Closed {
    format: "hf_snapshot",
    name: "model_id",
    identity: &[
        ("checkpoint_tree_sha256", "checkpoint_tree_sha256"),
        ("immutable_revision", "immutable_revision"),
        ("tokenizer_metadata_sha256", "tokenizer_metadata_sha256"),
    ],
    backend: None,
    other: &["offline"],
};
const LLAMA: Closed = Closed {
    format: "gguf",
    name: "artifact_name",
    identity: &[
        ("artifact_byte_length", "byte_length"),
        ("artifact_sha256", "sha256"),
        ("gguf_metadata_sha256", "gguf_metadata_sha256"),
        ("tensor_inventory_sha256", "tensor_inventory_sha256"),
        ("tokenizer_metadata_sha256", "tokenizer_metadata_sha256"),
    ],
    backend: Some((
        "llama.cpp",
        [
            ("backend_version", "version"),
            ("backend_source_sha256", "source_sha256"),
            ("backend_binary_sha256", "binary_sha256"),
        ],
    )),
    other: &LLAMA_TUNING,
};
const TENSORRT: Closed = Closed {
    format: "tensorrt_llm_engine",
    name: "bundle_name",
    identity: &[
        ("builder_config_sha256", "builder_config_sha256"),
        ("engine_bundle_tree_sha256", "engine_bundle_tree_sha256"),
        ("engine_metadata_sha256", "engine_metadata_sha256"),
        ("file_inventory_sha256", "file_inventory_sha256"),
        ("target_compute_capability", "target_compute_capability"),
        ("tokenizer_metadata_sha256", "tokenizer_metadata_sha256"),
    ],
    backend: Some((
        "TensorRT-LLM",
        [
            ("backend_version", "version"),
            ("backend_build_sha256", "build_sha256"),
            ("runner_binary_sha256", "binary_sha256"),
        ],
    )),
    other: &[],
};

impl Closed {
    fn pins(&self) -> impl Iterator<Item = &'static str> {
        self.identity
            .iter()
            .chain(self.backend.iter().flat_map(|backend| &backend.1))
            .map(|pin| pin.0)
    }

    fn has(&self, setting: &str) -> bool {
        self.pins().chain(LIMITS).chain(self.other.iter().copied()).any(|name| name == setting)
    }
}

impl Runtime {
    /// A provider's settings: the pins of this model and backend, and those `offered` that it may have.
    pub fn pinning(
        provider: Slug,
        identity: &ArtifactIdentity,
        backend: &Backend,
        offered: &Map,
    ) -> Result<Self> {
        let mut runtime = Self { provider, settings: Map::default() };
        for (name, value) in offered.iter() {
            if runtime.allows(name) {
                runtime.settings.insert(name, value.clone());
            }
        }
        let closed = runtime.closed().unwrap_or(SNAPSHOT);
        ensure!(
            closed.format == identity.format(),
            "native evidence does not let the provider `{}` run {}",
            runtime.provider,
            identity.format()
        );
        let (identity, backend): (Value, Value) =
            (json::convert(identity)?, json::convert(backend)?);
        let of_backend =
            closed.backend.iter().flat_map(|it| it.1).map(|(name, key)| (name, backend.get(key)));
        for (name, value) in
            closed.identity.iter().map(|(name, key)| (*name, identity.get(key))).chain(of_backend)
        {
            if let Some(value) = value.filter(|value| **value != Value::Null) {
                runtime.settings.insert(name, value.clone());
            }
        }
        Ok(runtime)
    }

    /// Fails unless this is the backend that the settings pin, where they pin one.
    pub fn check_backend(&self, backend: &Backend) -> Result<()> {
        let Some((name, keys)) = self.closed().and_then(|closed| closed.backend) else {
            return Ok(());
        };
        let unset =
            ["source_sha256", "binary_sha256", "build_sha256"].map(|key| (key, Value::Null));
        let pinned = keys.into_iter().map(|(setting, key)| (key, self.pin(setting)));
        let expected = Value::object(pinned.chain([("name", name.into())]).chain(unset));
        json::demand_same(&expected, backend).within("the backend")
    }

    /// The five settings that every provider has.
    pub fn limits(&self) -> Result<Limits> {
        json::convert(&self.settings).within("`settings`")
    }

    /// The settings that are neither pins nor among the five [`Limits`].
    pub fn own_settings(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.settings.iter().filter(|(name, _)| !LIMITS.contains(name) && !self.pins(name))
    }

    /// Whether a setting of this name pins the model or the backend.
    pub fn pins(&self, setting: &str) -> bool {
        self.closed().unwrap_or(SNAPSHOT).pins().any(|pin| pin == setting)
    }

    /// Whether the format lets this provider have a setting of this name.
    pub fn allows(&self, setting: &str) -> bool {
        self.closed().is_none_or(|closed| closed.has(setting))
    }

    fn closed(&self) -> Option<Closed> {
        match &*self.provider {
            "hf_transformers" => Some(SNAPSHOT),
            "hf_vision_text" => {
                Some(Closed { other: &["offline", "processor_metadata_sha256"], ..SNAPSHOT })
            }
            "llama_cpp" => Some(LLAMA),
            "tensorrt_llm" => Some(TENSORRT),
            _ => None,
        }
    }

    /// A setting that pins something. A snapshot's digests may carry their prefix.
    fn pin(&self, name: &str) -> Value {
        match self.settings.get(name) {
            Some(Value::String(text))
                if name.ends_with("_sha256")
                    && self.closed().is_none_or(|it| it.backend.is_none()) =>
            {
                text.strip_prefix("sha256:").unwrap_or(text).into()
            }
            other => other.cloned().unwrap_or_default(),
        }
    }

    fn check_closed(&self, closed: &Closed) -> Result<()> {
        let limits = self.limits()?;
        let mut unknown = self.settings.keys().filter(|name| !closed.has(name)).peekable();
        ensure!(
            unknown.peek().is_none(),
            "`{}` has no settings {}",
            self.provider,
            listed(unknown)
        );
        for (name, _) in closed.backend.iter().flat_map(|backend| backend.1) {
            ensure!(self.pin(name) != Value::Null, "the setting `{name}` is missing");
        }
        if closed.other.contains(&"offline") {
            ensure!(self.pin("offline") == Value::Bool(true), "the setting `offline` must be true");
        }
        if closed.other.contains(&"processor_metadata_sha256") {
            for name in ["checkpoint_tree_sha256", "processor_metadata_sha256"] {
                json::convert::<BareDigest>(&self.pin(name))
                    .within(format_args!("the setting `{name}`"))?;
            }
        }
        let tuning = LLAMA_TUNING.map(|name| self.settings.get(name));
        if tuning != [None; 3] {
            let [threads, batch, microbatch] =
                json::convert::<[NonZeroU64; 3]>(&tuning).within(listed(LLAMA_TUNING))?;
            ensure!(
                threads.get() <= 256
                    && batch.get() <= 4096
                    && batch <= limits.context_length
                    && microbatch <= batch,
                "{} may be at most 256; 4096 and the context length; and the batch size",
                listed(LLAMA_TUNING)
            );
        }
        Ok(())
    }
}

impl SideRequest {
    /// The identity that the settings pin. Other providers than the format's four pin a snapshot.
    pub fn identity(&self) -> Result<ArtifactIdentity> {
        let closed = self.runtime.closed().unwrap_or(SNAPSHOT);
        let fixed = [
            ("format_version", "invarlock/model-artifact-identity-v1".into()),
            ("artifact_format", closed.format.into()),
            (closed.name, Value::from(&*self.artifact.model_id)),
        ];
        let pinned = closed.identity.iter().map(|(setting, key)| (*key, self.runtime.pin(setting)));
        Value::object(fixed.into_iter().chain(pinned))
            .try_into()
            .within("its settings do not pin a model")
    }

    /// Demands `llama_cpp`'s tuning settings for a new pack. Existing packs may lack them.
    pub(super) fn check_complete(&self) -> Result<()> {
        let is_tuned = *self.runtime.provider != *"llama_cpp"
            || self.runtime.settings.get(LLAMA_TUNING[0]).is_some();
        ensure!(is_tuned, "`llama_cpp` needs the settings {}", listed(LLAMA_TUNING));
        Ok(())
    }

    pub(super) fn check_settings(&self) -> Result<()> {
        self.runtime.closed().map_or(Ok(()), |closed| {
            self.runtime.check_closed(&closed).and(self.identity().map(drop))
        })
    }

    /// Fails unless a worker with this receipt did what the settings ask.
    pub(super) fn check_receipt(&self, receipt: &ProviderReceipt) -> Result<()> {
        let (runtime, identity) = (&self.runtime, &receipt.artifact_identity);
        let agree = |name: &str, actual: Option<&Value>| {
            json::demand_same(
                &Map::from_iter([(name, runtime.pin(name))]),
                &Map::from_iter([(name, actual)]),
            )
        };
        let executed: Value = json::convert(&receipt.execution_settings)?;
        let mut given = LIMITS.into_iter().filter(|name| runtime.settings.get(name).is_some());
        given.try_for_each(|name| agree(name, executed.get(name))).within("a setting")?;
        ensure!(!receipt.execution_settings.allow_network, "it ran with the network allowed");
        ensure!(
            identity.model_id() == &*self.artifact.model_id,
            "it is of another model, `{}`",
            identity.model_id()
        );

        if runtime.closed().is_none() {
            ensure!(identity.format() != "gguf", "only `llama_cpp` may run a GGUF file");
            // The format leaves these settings free, but one that reads like a pin has to be one.
            let identity: Value = json::convert(identity)?;
            let mut pins =
                SNAPSHOT.identity.iter().filter(|pin| runtime.settings.get(pin.0).is_some());
            return pins
                .try_for_each(|(name, key)| agree(name, identity.get(key)))
                .within("the model");
        }
        json::demand_same(&self.identity()?, identity).within("the model")?;
        runtime.check_backend(&receipt.backend)?;
        if let ArtifactIdentity::TensorRt(engine) = identity
            && receipt.device.compute_capability.as_ref() != Some(&engine.target_compute_capability)
        {
            bail!(
                "the device is not of the engine's compute capability, {}",
                engine.target_compute_capability
            );
        }
        Ok(())
    }
}
