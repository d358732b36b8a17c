//! Which of a repository's files are the model that an id names.

use pairproof_abi::adapter;
use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Result, bail, ensure};
use pairproof_weights::gguf::{is_gguf_name, part_names, whole_stem};

use super::HubId;
use super::names::is_plain;

/// The files of a snapshot that are downloaded, besides its shards. The files decide the model's
/// digest, so this list is part of the format of stored evidence, and must not change.
const FILES: [&str; 16] = [
    "adapter_config.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "config.json",
    "generation_config.json",
    "merges.txt",
    "model.safetensors",
    "model.safetensors.index.json",
    "preprocessor_config.json",
    "processor_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "vocab.json",
];

const WHOLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
/// The most models that a message lists.
const LISTED: usize = 60;

/// One model's files.
pub(super) struct Choice {
    /// The path of the files' folder, with its final slash unless the path is empty.
    pub(super) folder: String,
    pub(super) files: Vec<String>,
    pub(super) is_gguf: bool,
}

/// Whether a file could belong to any model.
pub(super) fn is_candidate(path: &str) -> bool {
    let name = split(path).1;
    path.split('/').all(is_plain)
        && (FILES.contains(&name) || name.ends_with(".safetensors") || is_gguf_name(name))
}

impl Choice {
    /// Chooses the model that `id` names. `paths` are the repository's candidate files.
    pub(super) fn new(id: &HubId, paths: &[String]) -> Result<Self> {
        let folder = if id.path.is_empty() { String::new() } else { format!("{}/", id.path) };
        if !id.names_gguf()
            && let Some(snapshot) = Self::snapshot(&folder, paths)
        {
            return Ok(snapshot);
        }
        let all = gguf_models(paths);
        let is_named = |model: &&str| match &id.quantization {
            Some(tag) => model.starts_with(&folder) && has_tag(model, tag),
            None => model.starts_with(&folder) || whole_stem(model) == whole_stem(&id.path),
        };
        let mut named = Vec::from_iter(all.iter().copied().filter(is_named));
        if paths.contains(&id.path) && is_gguf_name(&id.path) && id.quantization.is_none() {
            named = vec![&id.path];
        }
        match named[..] {
            [model] => Self::gguf(model, paths),
            [] => Self::refuse(id, paths, &all),
            _ => bail!(
                "it has {} GGUF models: {}", named.len(), list(&named);
                hint: "name one, as in `hf://{}/{}`", id.repository, named[0]
            ),
        }
    }

    /// The safetensors model or the adapter in this folder, if there is one.
    pub(super) fn snapshot(folder: &str, paths: &[String]) -> Option<Self> {
        let names = paths.iter().map(|path| split(path)).filter(|it| it.0 == folder).map(|it| it.1);
        let is_shard = |name: &str| name.starts_with("model-") && name.ends_with(".safetensors");
        let has_model = names.clone().any(|name| [WHOLE, INDEX].contains(&name) || is_shard(name));
        let is_wanted = |name: &&str| {
            FILES.contains(name) || is_shard(name) || (!has_model && *name == adapter::WEIGHTS)
        };
        let files = Vec::from_iter(names.clone().filter(is_wanted).map(str::to_owned));
        let choice = Self { folder: folder.to_owned(), files, is_gguf: false };
        (has_model || choice.has(adapter::WEIGHTS)).then_some(choice)
    }

    fn gguf(model: &str, paths: &[String]) -> Result<Self> {
        let parts = part_names(model);
        let missing = Vec::from_iter(parts.iter().filter(|part| !paths.contains(part)));
        ensure!(missing.is_empty(), "it lacks parts of a split model: {}", listed(missing));
        let files = parts.iter().map(|part| split(part).1.to_owned()).collect();
        Ok(Self { folder: split(model).0.to_owned(), files, is_gguf: true })
    }

    fn refuse(id: &HubId, paths: &[String], gguf_models: &[&str]) -> Result<Self> {
        let lacking = match &id.quantization {
            Some(tag) => format!("it has no GGUF model with {} in its name", quoted(tag)),
            None if id.path.is_empty() => {
                "it has no safetensors weights at its top level".to_owned()
            }
            None => format!("it has no model at {}", quoted(&id.path)),
        };
        let snapshots = paths.iter().map(|path| split(path)).filter(|(folder, name)| {
            !folder.is_empty() && [WHOLE, INDEX, adapter::WEIGHTS].contains(name)
        });
        let snapshots = snapshots.map(|(folder, _)| folder.trim_end_matches('/'));
        let others = Vec::from_iter(snapshots.chain(gguf_models.iter().copied()));
        match others.first() {
            Some(first) => bail!(
                "{lacking}. It has {}", list(&others);
                hint: "name one, as in `hf://{}/{first}`", id.repository
            ),
            None => bail!("{lacking}"; hint: "only safetensors and GGUF files are loaded"),
        }
    }

    /// The path of the index, if the index says which files hold the weights.
    pub(super) fn index(&self) -> Option<String> {
        (self.has(INDEX) && !self.has(WHOLE)).then(|| format!("{}{INDEX}", self.folder))
    }

    /// Adds the shards that the index names. What is wrong with an index is left to the provider.
    pub(super) fn add_shards(&mut self, index: &[u8], paths: &[String]) {
        let index: serde_json::Value = serde_json::from_slice(index).unwrap_or_default();
        let shards = index["weight_map"].as_object().into_iter().flat_map(|map| map.values());
        for shard in std::collections::BTreeSet::from_iter(shards.filter_map(|it| it.as_str())) {
            if !self.has(shard) && paths.contains(&format!("{}{shard}", self.folder)) {
                self.files.push(shard.to_owned());
            }
        }
    }

    /// Whether the model includes the file at this path of the repository.
    pub(super) fn covers(&self, path: &str) -> bool {
        path.strip_prefix(&self.folder).is_some_and(|name| self.has(name))
    }

    fn has(&self, name: &str) -> bool {
        self.files.iter().any(|file| file == name)
    }
}

/// Each GGUF model's first file. Image projectors and importance matrices are not models.
fn gguf_models(paths: &[String]) -> Vec<&str> {
    let is_model = |path: &&str| {
        let name = split(path).1.to_lowercase();
        let is_matrix = name.starts_with("imatrix");
        is_gguf_name(path) && part_names(path)[0] == *path && !name.contains("mmproj") && !is_matrix
    };
    paths.iter().map(String::as_str).filter(is_model).collect()
}

/// Whether a path has `tag` as a whole word: `Q4_K` is not in `m-Q4_K_M.gguf`, nor `F16` in `m-BF16.gguf`.
fn has_tag(path: &str, tag: &str) -> bool {
    let (name, tag) = (path.to_lowercase(), tag.to_lowercase());
    name.match_indices(&tag).any(|(at, _)| {
        let (before, after) = (&name[..at], &name[at + tag.len()..]);
        !before.ends_with(char::is_alphanumeric) && after.starts_with(['-', '.', '/'])
    })
}

/// A path's folder, with its final slash, and its name.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |at| at + 1))
}

fn list(models: &[&str]) -> String {
    let shown = Vec::from_iter(models.iter().take(LISTED).map(|model| format!("`{model}`")));
    match models.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(id: &str, paths: &str) -> Result<String> {
        let paths = Vec::from_iter(paths.split(' ').map(str::to_owned));
        let choice = Choice::new(&format!("a/b{id}").parse()?, &paths)?;
        Ok(format!("{}{}", choice.folder, choice.files.join(" ")))
    }

    #[test]
    fn a_quantization_is_a_whole_word_and_never_a_guess() {
        let paths = "m-BF16.gguf m.f16.gguf mmproj-F16.gguf m-Q4_K.gguf m-Q4_K_M.gguf m-IQ4_XS.gguf \
                     m-UD-IQ4_XS.gguf big/m-Q8_0-00001-of-00002.gguf big/m-Q8_0-00002-of-00002.gguf \
                     m-Q6_K-00001-of-00002.gguf";
        let split = "big/m-Q8_0-00001-of-00002.gguf m-Q8_0-00002-of-00002.gguf";
        for (id, files) in [
            (":F16", "m.f16.gguf"),
            (":q4_k", "m-Q4_K.gguf"),
            (":UD-IQ4_XS", "m-UD-IQ4_XS.gguf"),
            (":Q8_0", split),
            ("/big", split),
            ("/big/m-Q8_0.gguf", split),
            ("/big/m-Q8_0-00002-of-00002.gguf", split),
        ] {
            assert_eq!(choose(id, paths).unwrap(), files, "{id}");
        }
        for (id, message) in [
            ("", "it has 8 GGUF models: `m-BF16.gguf`, `m.f16.gguf`, `m-Q4_K.gguf`"),
            (":IQ4_XS", "it has 2 GGUF models"),
            (":Q5_0", "no GGUF model with `Q5_0` in its name. It has `m-BF16.gguf`"),
            (":Q6_K", "it lacks parts of a split model: `m-Q6_K-00002-of-00002.gguf`"),
        ] {
            let error = choose(id, paths).unwrap_err();
            assert!(error.message().contains(message), "{id}: {error}");
        }
    }

    #[test]
    fn a_snapshot_has_no_file_that_an_earlier_release_left_out() {
        let paths = "adapter_config.json adapter_model.safetensors config.json \
                     consolidated.safetensors m.gguf model-1.safetensors sub/model.safetensors";
        assert_eq!(
            choose("", paths).unwrap(),
            "adapter_config.json config.json model-1.safetensors"
        );
    }
}
