//! Putting a PEFT adapter on its base model.

use std::collections::BTreeMap;
use std::path::Path;

use pairproof_abi::{Artifact, adapter};
use pairproof_canon::files::{self, MIB};
use pairproof_canon::text::quoted;
use pairproof_canon::{Result, ensure, json};

use super::Located;

/// Files that belong to a `tokenizer_config.json`. If an adapter has its own, the base's are left out.
const TOKENIZER_SETTINGS: [&str; 5] = [
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
];
/// The files of a vocabulary. If an adapter has any of them, the base's are left out.
const VOCABULARY: [&str; 4] = ["merges.txt", "tokenizer.json", "tokenizer.model", "vocab.json"];
/// The other files of an adapter that count. An adapter's folder also holds checkpoints and a trainer's state.
const OTHERS: [&str; 5] = [
    adapter::CONFIG,
    adapter::WEIGHTS,
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
];
const TWO_IN_ONE: &str = "the folder holds both a model's weights and an adapter, so the adapter is \
    applied to them. If it is merged into them already, remove adapter_config.json.";

impl Located {
    /// Whether the files are an adapter without its base's weights.
    pub fn needs_base(&self) -> bool {
        self.has(adapter::CONFIG) && !self.has_weights()
    }

    /// Whether an adapter can be put on this model.
    pub fn can_be_base(&self) -> bool {
        self.artifact.format == "hf_snapshot" && !self.has(adapter::CONFIG)
    }

    /// The model without a separate base. Warns if it holds both an adapter and a model's weights.
    pub fn by_itself(mut self) -> Result<Self> {
        if self.has(adapter::CONFIG) {
            ensure!(
                self.has(adapter::WEIGHTS), "{}: it has both a model's weights and {}", self.label, adapter::CONFIG;
                hint: "if the adapter is merged into them, compare a copy without that file"
            );
            self.warnings.push(TWO_IN_ONE.to_owned());
        }
        Ok(self)
    }

    /// Puts this adapter on `base`.
    pub fn on(self, base: &Self) -> Result<Self> {
        ensure!(
            self.has(adapter::WEIGHTS), "{}: the adapter has no {}", self.label, adapter::WEIGHTS;
            hint: "only safetensors are loaded; PEFT's `save_pretrained` writes them"
        );
        let counted = TOKENIZER_SETTINGS.into_iter().chain(VOCABULARY).chain(OTHERS);
        let support = BTreeMap::from_iter(
            counted
                .filter(|name| self.has(name))
                .map(|name| (name.to_owned(), self.artifact.folder.join(name))),
        );
        let has_vocabulary = VOCABULARY.iter().any(|name| self.has(name));
        let is_replaced = |name: &str| {
            support.contains_key(name)
                || (has_vocabulary && VOCABULARY.contains(&name))
                || (self.has("tokenizer_config.json") && TOKENIZER_SETTINGS.contains(&name))
        };
        let kept =
            base.artifact.files.iter().filter(|name| !name.contains('/') && !is_replaced(name));
        let files = kept.cloned().collect();
        let other_base = self.named_base().filter(|named| !base.is_called(named)).map(|named| {
            format!(
                "the adapter names {} as its base, and is applied to {}.",
                quoted(without_folders(&named)),
                quoted(base.label.split('@').next().unwrap_or_default())
            )
        });
        let format = adapter::FORMAT.to_owned();
        Ok(Self {
            label: format!("{} on {}", self.label, base.label),
            artifact: Artifact { format, folder: base.artifact.folder.clone(), files, support },
            warnings: [self.warnings, base.warnings.clone(), Vec::from_iter(other_base)].concat(),
        })
    }

    /// The id or the path of the model that this adapter says it was trained on.
    pub fn named_base(&self) -> Option<String> {
        let bytes = files::read(&self.artifact.folder.join(adapter::CONFIG), 16 * MIB).ok()?;
        // What is wrong with this file is left to the provider.
        let config: serde_json::Value = json::from_authored(&bytes).ok()?;
        let named = config["base_model_name_or_path"].as_str()?.trim_end_matches('/');
        (!named.is_empty()).then(|| named.to_owned())
    }

    /// Whether `named` refers to this model. A local folder has no id, so only its last name is compared.
    fn is_called(&self, named: &str) -> bool {
        let folder = &self.artifact.folder;
        let cached = format!("models--{}", named.replace('/', "--")).to_lowercase();
        let last = named.rsplit('/').next().unwrap_or_default();
        let own = self.label.split('@').next().unwrap_or_default();
        let is_comparable = !own.starts_with("hf://") || !is_id(named);
        folder.iter().any(|step| step.to_string_lossy().to_lowercase() == cached)
            || files::resolve(Path::new(named)).is_ok_and(|path| path == *folder)
            || (is_comparable
                && own.rsplit('/').next().is_some_and(|it| it.eq_ignore_ascii_case(last)))
    }

    fn has_weights(&self) -> bool {
        self.has("model.safetensors") || self.has("model.safetensors.index.json")
    }

    fn has(&self, name: &str) -> bool {
        self.artifact.files.iter().any(|file| file == name)
    }
}

fn is_id(named: &str) -> bool {
    named.split('/').count() == 2 && !named.starts_with(['.', '/', '~'])
}

/// A Hub id as it is, or the last part of a path, because evidence holds no paths.
fn without_folders(named: &str) -> &str {
    if is_id(named) { named } else { named.rsplit(['/', '\\']).next().unwrap_or_default() }
}
