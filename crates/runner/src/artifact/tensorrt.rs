//! The identity of a TensorRT-LLM engine bundle: `config.json`, and one engine for each rank.

use std::path::Path;

use pairproof_canon::files::{EntryKind, MIB, Root};
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::{BareDigest, Context, Hasher, Result, ensure};
use pairproof_evidence::native::{Capability, TensorRtIdentity};
use serde::{Deserialize, Serialize};

use super::tree::ModelFile;
use crate::Observer;

const CONFIG: &str = "config.json";

#[derive(Deserialize)]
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

#[derive(Serialize)]
struct Engine {
    byte_length: u64,
    rank: usize,
    sha256: BareDigest,
}

#[derive(Serialize)]
struct Metadata<'a> {
    config_version: &'a str,
    pretrained_config: &'a Value,
    rank_engines: Vec<Engine>,
    target_compute_capability: &'a Capability,
    tokenizer_metadata_sha256: BareDigest,
}

/// Hashes a bundle. Its files do not say which GPUs or which tokenizer it is for, so the caller does.
pub fn tensorrt_identity(
    folder: &Path,
    capability: &Capability,
    tokenizer: BareDigest,
    observer: &dyn Observer,
) -> Result<TensorRtIdentity> {
    let root = Root::open(folder)?;
    let bytes = root.read(&CONFIG.parse()?, 16 * MIB)?;
    let config: Config = json::from_slice(&bytes).within(CONFIG)?;
    let ranks =
        config.pretrained_config.get("mapping").and_then(|mapping| mapping.get("world_size"));
    let ranks: usize = json::convert(&ranks).within("`pretrained_config.mapping.world_size`")?;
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
    let tree = BareDigest::of([b"invarlock/tensorrt-llm-engine-tree-v1\0", &*inventory].concat());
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
        engine_bundle_tree_sha256: tree,
        engine_metadata_sha256: BareDigest::of_json(&metadata)?,
        file_inventory_sha256: BareDigest::of(inventory),
        format_version: Default::default(),
        target_compute_capability: capability.clone(),
        tokenizer_metadata_sha256: tokenizer,
    })
}
