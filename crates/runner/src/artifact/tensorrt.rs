//! The identity of a TensorRT-LLM engine bundle: `config.json`, and one engine for each rank.

use std::path::Path;

use pairproof_canon::files::{self, EntryKind, MIB, Root};
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::{BareDigest, Context, Hasher, Observer, Result, ensure, error};
use pairproof_evidence::native::{Capability, TensorRtIdentity};
use serde::{Deserialize, Serialize};

use super::tree::ModelFile;

const CONFIG: &str = "config.json";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    build_config: Map,
    pretrained_config: Value,
    version: String,
}

#[derive(Serialize)]
struct Listed {
    byte_length: u64,
    logical_name: String,
    sha256: BareDigest,
}

#[derive(Clone, Debug, Serialize)]
struct Engine {
    byte_length: u64,
    rank: usize,
    sha256: BareDigest,
}

#[derive(Serialize)]
struct Metadata<'a> {
    config_version: &'a str,
    pretrained_config: &'a Value,
    rank_engines: &'a [Engine],
    target_compute_capability: &'a Capability,
    tokenizer_metadata_sha256: BareDigest,
}

/// A bundle that has been hashed.
#[derive(Clone, Debug)]
pub struct Bundle {
    pub(crate) tree: BareDigest,
    inventory: BareDigest,
    config: Config,
    rank_engines: Vec<Engine>,
}

impl Bundle {
    /// Whether a folder holds engines rather than a snapshot.
    pub(crate) fn is_at(folder: &Path) -> bool {
        folder.join("rank0.engine").exists()
    }

    /// Hashes the bundle in a folder.
    pub fn read(folder: &Path, observer: &dyn Observer) -> Result<Self> {
        let root = Root::open(folder)?;
        let bytes = root.read(&CONFIG.parse()?, 16 * MIB)?;
        let config: Config = json::from_slice(&bytes).within(CONFIG)?;
        let ranks =
            config.pretrained_config.get("mapping").and_then(|mapping| mapping.get("world_size"));
        let ranks: usize =
            json::convert(&ranks).within("`pretrained_config.mapping.world_size`")?;
        let entries = root.walk(1024)?;
        ensure!(
            ranks >= 1
                && entries.len() - 1 == ranks
                && entries.iter().all(|(_, kind)| matches!(kind, EntryKind::File(1..))),
            "a bundle holds {CONFIG} and one engine for each of its {ranks} ranks, and no link or empty file"
        );

        let mut inventory = vec![Listed {
            byte_length: bytes.len() as u64,
            logical_name: CONFIG.to_owned(),
            sha256: BareDigest::of(&bytes),
        }];
        let mut rank_engines = Vec::new();
        for rank in 0..ranks {
            let (file, mut hasher) =
                (ModelFile::new(folder, format!("rank{rank}.engine"))?, Hasher::default());
            file.hash_into(&mut hasher, observer)?;
            let (byte_length, sha256) = (file.size, BareDigest(hasher.finish()));
            rank_engines.push(Engine { byte_length, rank, sha256 });
            inventory.push(Listed { byte_length, logical_name: file.name, sha256 });
        }
        inventory.sort_by(|left, right| left.logical_name.cmp(&right.logical_name));
        let inventory = json::to_vec(&inventory)?;
        let tree =
            BareDigest::of([b"invarlock/tensorrt-llm-engine-tree-v1\0", &*inventory].concat());
        Ok(Self { tree, inventory: BareDigest::of(inventory), config, rank_engines })
    }

    /// The bundle's identity. The caller names the GPU and tokenizer, because the bundle's files do not.
    pub fn identity(
        &self,
        capability: &Capability,
        tokenizer: BareDigest,
    ) -> Result<TensorRtIdentity> {
        let Self { tree, inventory, config, rank_engines } = self;
        let metadata = Metadata {
            config_version: &config.version,
            pretrained_config: &config.pretrained_config,
            rank_engines,
            target_compute_capability: capability,
            tokenizer_metadata_sha256: tokenizer,
        };
        Ok(TensorRtIdentity {
            artifact_format: Default::default(),
            builder_config_sha256: BareDigest::of_json(&config.build_config)?,
            bundle_name: format!("tensorrt-llm-sha256-{}", tree.0.hex()).try_into()?,
            engine_bundle_tree_sha256: *tree,
            engine_metadata_sha256: BareDigest::of_json(&metadata)?,
            file_inventory_sha256: *inventory,
            format_version: Default::default(),
            target_compute_capability: capability.clone(),
            tokenizer_metadata_sha256: tokenizer,
        })
    }
}

/// An engine's tokenizer contract: the file at `path`, or one made from the model folder there.
pub fn tokenizer_contract(path: &Path) -> Result<Vec<u8>> {
    let read = |path: &Path| files::read(path, 256 * MIB);
    if !path.is_dir() {
        return read(path);
    }
    let parse = |name: &str| {
        json::from_authored::<Value>(&read(&path.join(name))?).within(path.join(name).display())
    };
    let (config, tokenizer) = (parse(CONFIG)?, parse("tokenizer.json")?);
    let token = |key| config.get(key).filter(|token| matches!(token, Value::Number(_))).cloned();
    // A contract has one end token. Where a model has several, its tokenizer names the usual one.
    let named = || {
        let settings = parse("tokenizer_config.json").ok()?;
        let name = settings.get("eos_token").map(|token| token.get("content").unwrap_or(token))?;
        let Value::Array(added) = tokenizer.get("added_tokens")? else { return None };
        added.iter().find(|token| token.get("content") == Some(name))?.get("id").cloned()
    };
    let eos = token("eos_token_id").or_else(named).ok_or_else(|| {
        error!("{}: it names no single end token", path.display(); hint: "write a tokenizer contract, which does")
    })?;
    json::to_line(&Value::object([
        ("format_version", "invarlock/tensorrt-llm-tokenizer-contract-v1".into()),
        ("tokenizer_json", tokenizer),
        ("pad_token_id", token("pad_token_id").unwrap_or_else(|| eos.clone())),
        ("eos_token_id", eos),
        ("add_special_tokens", Value::Bool(false)),
        ("skip_special_tokens", Value::Bool(true)),
        ("clean_up_tokenization_spaces", Value::Bool(false)),
    ]))
}
