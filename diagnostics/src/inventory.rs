//! The tensors of a model's files: where each lies, and how it is stored.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use pairproof_canon::files::MIB;
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Result, ensure};
use pairproof_weights::gguf::{self, Gguf};
use pairproof_weights::safetensors;
use serde_json::{Map, Value, json};

use crate::encoding::{self, Decode};

/// A model's tensors, none of which has been read.
#[derive(Debug)]
pub struct Weights {
    pub(crate) tensors: BTreeMap<String, Stored>,
    /// What a GGUF file says of itself. Safetensors say nothing.
    pub(crate) architecture: Option<Architecture>,
    /// The model's `config.json`, or what a GGUF file says in its place.
    pub(crate) config: Option<Map<String, Value>>,
}

#[derive(Debug)]
pub(crate) struct Architecture {
    pub(crate) name: String,
    pub(crate) query_heads: usize,
    pub(crate) key_heads: usize,
}

#[derive(Debug)]
pub(crate) struct Stored {
    pub(crate) file: Arc<File>,
    pub(crate) start: u64,
    pub(crate) bytes: u64,
    /// The outermost dimension first.
    pub(crate) shape: Vec<usize>,
    pub(crate) dtype: String,
    /// The rows of one head, whose two halves are stored interleaved. 1 means that no rows are interleaved.
    pub(crate) head_rows: usize,
}

impl Weights {
    /// Reads the headers of a GGUF model's files, or of the safetensors among these files of a folder.
    pub fn open(folder: &Path, files: &[String]) -> Result<Self> {
        if let [first, others @ ..] = files
            && files.iter().all(|name| gguf::is_gguf_name(name))
            && (others.is_empty() || gguf::part_names(first) == files)
        {
            let mut whole = Self::of_gguf(File::open(folder.join(first))?)?;
            for name in others {
                whole
                    .tensors
                    .extend(Self::of_gguf(File::open(folder.join(name))?).within(name)?.tensors);
            }
            return Ok(whole);
        }
        let all: Vec<&String> = files
            .iter()
            .filter(|name| name.to_lowercase().ends_with(".safetensors") && !name.contains('/'))
            .collect();
        // A folder may hold the same weights in a second layout beside the usual one.
        let only = |wanted: fn(&str) -> bool| {
            all.iter().copied().filter(|name| wanted(name)).collect::<Vec<_>>()
        };
        let layouts = [
            only(|name| name == "model.safetensors"),
            only(|name| name.starts_with("model-")),
            only(|_| true),
        ];
        let mut tensors = BTreeMap::new();
        for name in layouts.into_iter().find(|shards| !shards.is_empty()).unwrap_or_default() {
            let file = Arc::new(File::open(folder.join(name)).within(name)?);
            for tensor in safetensors::tensors(&file).within(name)? {
                let stored = Stored {
                    file: Arc::clone(&file),
                    start: tensor.start,
                    bytes: tensor.bytes as u64,
                    shape: tensor.shape,
                    dtype: tensor.dtype.to_string(),
                    head_rows: 1,
                };
                ensure!(
                    !tensors.contains_key(&tensor.name),
                    "{name}: it repeats the tensor {} of another file",
                    quoted(&tensor.name)
                );
                tensors.insert(tensor.name, stored);
            }
        }
        ensure!(!tensors.is_empty(), "it has no tensors"; hint: "a model is a folder of safetensors, one such file, or a .gguf file");
        let config = pairproof_canon::files::read(
            &folder.join("config.json").canonicalize().unwrap_or_default(),
            16 * MIB,
        );
        let config = config.and_then(|bytes| pairproof_canon::json::from_authored(&bytes)).ok();
        Ok(Self { tensors, architecture: None, config })
    }

    fn of_gguf(file: File) -> Result<Self> {
        let (header, file) =
            (Gguf::read(BufReader::new(&file), file.metadata()?.len())?, Arc::new(file));
        let name = header.architecture.clone().unwrap_or_default();
        let count = |key: &str| Some(header.integer(&format!("{name}.attention.{key}"))? as usize);
        let query_heads = count("head_count").unwrap_or(0);
        let key_heads = count("head_count_kv").unwrap_or(query_heads);
        let stored = |tensor: &gguf::Tensor| Stored {
            file: Arc::clone(&file),
            start: header.data_start + tensor.offset,
            bytes: tensor.byte_length,
            shape: tensor.dimensions.iter().rev().map(|size| *size as usize).collect(),
            dtype: tensor.type_name().to_owned(),
            head_rows: 1,
        };
        let tensors =
            header.tensors.iter().map(|tensor| (tensor.name.clone(), stored(tensor))).collect();
        let config = Some(config_of(&header, &name));
        Ok(Self {
            tensors,
            architecture: Some(Architecture { name, query_heads, key_heads }),
            config,
        })
    }
}

/// A GGUF file's settings under the keys of `config.json`.
fn config_of(header: &Gguf, name: &str) -> Map<String, Value> {
    let integer = |key: &str| header.integer(&format!("{name}.{key}"));
    let number = |key: &str| header.number(&format!("{name}.{key}"));
    let embedding = header.tensors.iter().find(|it| it.name == "token_embd.weight");
    let scaling = header.text(&format!("{name}.rope.scaling.type")).filter(|it| *it != "none");
    let settings = [
        ("model_type", json!(name)),
        (
            "vocab_size",
            json!(embedding.and_then(|it| it.dimensions.get(1)).or(integer("vocab_size").as_ref())),
        ),
        ("hidden_size", json!(integer("embedding_length"))),
        ("intermediate_size", json!(integer("feed_forward_length"))),
        ("num_hidden_layers", json!(integer("block_count"))),
        ("num_attention_heads", json!(integer("attention.head_count"))),
        ("num_key_value_heads", json!(integer("attention.head_count_kv"))),
        ("head_dim", json!(integer("attention.key_length"))),
        ("rms_norm_eps", json!(number("attention.layer_norm_rms_epsilon"))),
        ("rope_theta", json!(number("rope.freq_base"))),
        (
            "rope_scaling",
            json!(
                scaling.map(|it| json!({"rope_type": it, "factor": number("rope.scaling.factor")}))
            ),
        ),
        ("bos_token_id", json!(header.integer("tokenizer.ggml.bos_token_id"))),
    ];
    settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

impl Stored {
    /// A vector counts as one column.
    pub(crate) fn columns(&self) -> usize {
        if let [_, .., last] = self.shape[..] { last } else { 1 }
    }

    pub(crate) fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn decoder(&self) -> Option<Decode> {
        encoding::decoder(&self.dtype)
    }
}
