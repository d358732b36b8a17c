//! Tiny Llama checkpoints with a tokenizer of single letters.

use serde_json::{Map, Value, json};

use super::World;

/// After the printable ASCII letters and the line feed, in this order.
const WORDS: [&str; 7] = ["<s>", "</s>", "<think>", "</think>", "sw", "swe", "swer"];
const VOCABULARY: usize = 103;
pub(crate) const HIDDEN: usize = 104;

pub(crate) fn token(text: &str) -> usize {
    vocabulary().iter().position(|word| word == text).unwrap()
}

fn vocabulary() -> Vec<String> {
    (' '..='~').chain(['\n']).map(String::from).chain(WORDS.map(String::from)).collect()
}

/// A template that renders every part of a chat, tools included.
pub(crate) const TEMPLATE: &str = "{{ bos_token }}{% if tools %}{{ tools | tojson }}{% endif %}\
    {% for it in messages %}{{ it.role }}:{{ it.content }}\
    {% for call in it.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}</s>{% endfor %}\
    {% if add_generation_prompt %}assistant:{% endif %}";

impl World {
    /// A random model that ends its turns, has tokens for any text, and has room for tools.
    pub(crate) fn chat_model(&self, folder: &str, bits: u32) {
        self.rounded_model(folder, 1, bits);
        self.set(folder, "tokenizer_config.json", "chat_template", json!(TEMPLATE));
        self.set(folder, "config.json", "max_position_embeddings", json!(2048));
        self.edit(&format!("{folder}/tokenizer.json"), |it| it["model"]["unk_token"] = json!("~"));
    }

    /// Stores a model's weights in bf16, by cutting off their lower bits.
    pub(crate) fn store_in_bf16(&self, folder: &str) {
        let name = format!("{folder}/model.safetensors");
        let bytes = std::fs::read(self.path(&name)).unwrap();
        let (length, rest) = bytes.split_first_chunk().unwrap();
        let (header, data) = rest.split_at(u64::from_le_bytes(*length) as usize);
        let mut header: Map<String, Value> = serde_json::from_slice(header).unwrap();
        for entry in header.values_mut() {
            let halved = [0, 1].map(|at| entry["data_offsets"][at].as_u64().unwrap() / 2);
            entry["data_offsets"] = json!(halved);
            entry["dtype"] = json!("BF16");
        }
        self.write(
            &name,
            with_header(header, data.chunks(4).flat_map(|it| [it[2], it[3]]).collect()),
        );
    }

    /// Sets a key in one of a model's files.
    pub(crate) fn set(&self, folder: &str, file: &str, key: &str, value: Value) {
        self.edit(&format!("{folder}/{file}"), |it| it[key] = value);
    }

    /// A model with random weights. Its tokenizer adds a BOS, and so does its chat template.
    pub(crate) fn random_model(&self, folder: &str, seed: u32) {
        self.rounded_model(folder, seed, 24);
    }

    /// The same, with only so many bits of each weight.
    pub(crate) fn rounded_model(&self, folder: &str, seed: u32, bits: u32) {
        let mut state = seed;
        self.model(folder, |_, _, _| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> (32 - bits)) as f32 / (1 << bits) as f32 - 0.5
        });
    }

    /// A model that answers each of these tokens with the next one.
    pub(crate) fn scripted_model(&self, folder: &str, script: &[&str]) {
        let follows: Vec<_> =
            script.windows(2).map(|pair| (token(pair[1]), token(pair[0]))).collect();
        self.model(folder, |name, row, column| match name {
            "model.embed_tokens" => f32::from(row == column),
            "model.norm" => 1.0,
            "lm_head" => f32::from(follows.contains(&(row, column))),
            _ => 0.0,
        });
    }

    /// A model that answers `?` with these tokens and then ends. Those in brackets are special.
    pub(crate) fn spelling_model(&self, folder: &str, pieces: &[&str]) {
        let letters = Vec::from_iter(('A'..='Z').take(pieces.len()).map(String::from));
        let script = ["?"].into_iter().chain(letters.iter().map(String::as_str)).chain(["</s>"]);
        self.scripted_model(folder, &Vec::from_iter(script));
        self.edit(&format!("{folder}/tokenizer.json"), |tokenizer| {
            for (letter, piece) in letters.iter().zip(pieces) {
                let vocabulary = tokenizer["model"]["vocab"].as_object_mut().unwrap();
                let id = vocabulary.remove(letter).unwrap();
                assert_eq!(vocabulary.insert((*piece).to_owned(), id.clone()), None);
                let mut added = tokenizer["added_tokens"][0].clone();
                (added["id"], added["content"]) = (id, json!(piece));
                added["special"] =
                    json!(piece.starts_with(['<', '[']) && piece.ends_with(['>', ']']));
                tokenizer["added_tokens"].as_array_mut().unwrap().push(added);
            }
        });
        // Transformers refuses a Llama of this width.
        self.replace(&format!("{folder}/config.json"), "llama", "mistral");
        let path = format!("{folder}/tokenizer.json");
        self.write(&path, self.read(&path).replace("think>", "unused>"));
    }

    /// Makes a model's last token `<turn>`, which only its `tokenizer_config.json` has.
    pub(crate) fn add_token_in_settings(&self, folder: &str) {
        self.edit(&format!("{folder}/tokenizer.json"), |tokenizer| {
            tokenizer["model"]["vocab"].as_object_mut().unwrap().remove("swer");
            tokenizer["model"]["merges"].as_array_mut().unwrap().pop();
        });
        self.edit(&format!("{folder}/tokenizer_config.json"), |settings| {
            let added = json!({"content": "<turn>", "special": true});
            settings["added_tokens_decoder"] = json!({token("swer").to_string(): added});
        });
    }

    /// A model with the weights that a module's name, a row and a column give.
    pub(crate) fn model(&self, folder: &str, weight: impl FnMut(&str, usize, usize) -> f32) {
        let layer = |index| {
            [
                ("input_layernorm", vec![HIDDEN]),
                ("post_attention_layernorm", vec![HIDDEN]),
                ("self_attn.q_proj", vec![36, HIDDEN]),
                ("self_attn.k_proj", vec![12, HIDDEN]),
                ("self_attn.v_proj", vec![12, HIDDEN]),
                ("self_attn.o_proj", vec![HIDDEN, 36]),
                ("mlp.gate_proj", vec![20, HIDDEN]),
                ("mlp.up_proj", vec![20, HIDDEN]),
                ("mlp.down_proj", vec![HIDDEN, 20]),
            ]
            .map(|(name, shape)| (format!("model.layers.{index}.{name}"), shape))
        };
        let outer = [
            ("model.embed_tokens", vec![VOCABULARY, HIDDEN]),
            ("lm_head", vec![VOCABULARY, HIDDEN]),
            ("model.norm", vec![HIDDEN]),
        ];
        let shapes = (0..2).flat_map(layer).chain(outer.map(|(name, it)| (name.to_owned(), it)));
        let write =
            |name: &str, contents: Vec<u8>| self.write(&format!("{folder}/{name}"), contents);
        write("model.safetensors", safetensors(shapes, weight));
        let config = json!({
            "model_type": "llama", "vocab_size": VOCABULARY, "hidden_size": HIDDEN, "intermediate_size": 20,
            "num_hidden_layers": 2, "num_attention_heads": 6, "num_key_value_heads": 2, "head_dim": 6,
            "max_position_embeddings": 1024, "eos_token_id": token("</s>"),
        });
        let template =
            "{{ bos_token }}{% for message in messages %}{{ message.content }}{% endfor %}";
        let settings = json!({"bos_token": "<s>", "eos_token": "</s>", "chat_template": template});
        for (name, value) in [
            ("config.json", config),
            ("tokenizer_config.json", settings),
            ("tokenizer.json", tokenizer()),
        ] {
            write(name, value.to_string().into_bytes());
        }
    }
}

/// A file with the `weight` of each of these modules.
pub(crate) fn safetensors(
    shapes: impl IntoIterator<Item = (String, Vec<usize>)>,
    mut weight: impl FnMut(&str, usize, usize) -> f32,
) -> Vec<u8> {
    let (mut header, mut data) = (Map::new(), Vec::new());
    for (name, shape) in shapes {
        let (start, width) = (data.len(), shape[shape.len() - 1]);
        let values =
            (0..shape.iter().product()).map(|at: usize| weight(&name, at / width, at % width));
        data.extend(values.flat_map(f32::to_le_bytes));
        let entry = json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]});
        header.insert(format!("{name}.weight"), entry);
    }
    with_header(header, data)
}

fn with_header(header: Map<String, Value>, data: Vec<u8>) -> Vec<u8> {
    let header = Value::Object(header).to_string().into_bytes();
    [(header.len() as u64).to_le_bytes().to_vec(), header, data].concat()
}

fn tokenizer() -> Value {
    let special = |text: &&str| {
        json!({
            "id": token(text), "content": text, "special": true, "normalized": false,
            "single_word": false, "lstrip": false, "rstrip": false,
        })
    };
    let parts = json!([{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]);
    let ids: Map<_, _> = vocabulary().into_iter().zip((0..).map(Value::from)).collect();
    json!({
        "added_tokens": WORDS[..4].iter().map(special).collect::<Vec<_>>(),
        "post_processor": {
            "type": "TemplateProcessing", "single": parts, "pair": parts,
            "special_tokens": {"<s>": {"id": "<s>", "ids": [token("<s>")], "tokens": ["<s>"]}},
        },
        "decoder": {"type": "Fuse"},
        "model": {"type": "BPE", "vocab": ids, "merges": ["s w", "sw e", "swe r"]},
    })
}
