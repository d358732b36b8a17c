//! `tokenizer.json`, for text that starts a sequence and for text that continues one.

use std::collections::{BTreeMap, HashSet};

use pairproof_abi::Failure;
use serde_json::{Value, json};

use crate::{Result, snapshot::Snapshot};

pub(super) const FILE: &str = "tokenizer.json";

pub(super) struct Tokenizer {
    starting: tokenizers::Tokenizer,
    /// A copy that puts no space before a text, if `starting` adds one as SentencePiece tokenizers do.
    continuing: Option<tokenizers::Tokenizer>,
    prefix: Vec<u32>,
    special: HashSet<u32>,
}

impl Tokenizer {
    pub(super) fn load(snapshot: Snapshot<'_>) -> Result<Self> {
        let mut definition = snapshot.json(FILE)?;
        add_tokens(&mut definition, &snapshot.json_or_default(super::SETTINGS_FILE)?);
        Self::new(definition).map_err(|failure| failure.within(FILE))
    }

    fn new(mut definition: Value) -> Result<Self> {
        let build = |definition: &Value| {
            let mut tokenizer: tokenizers::Tokenizer =
                definition.to_string().parse().map_err(Failure::new)?;
            // Training scripts often save a tokenizer with padding and truncation still switched on.
            tokenizer.with_padding(None).with_truncation(None).map_err(Failure::new)?;
            Ok::<_, Failure>(tokenizer)
        };
        let starting = build(&definition)?;
        let mut has_leading_space = false;
        for stage in ["normalizer", "pre_tokenizer"] {
            has_leading_space |= definition.get_mut(stage).is_some_and(remove_leading_space);
        }
        let continuing = has_leading_space.then(|| {
            definition.get_mut("decoder").map(remove_leading_space);
            build(&definition)
        });

        let probe = starting.encode("a", true).map_err(Failure::new)?;
        let marked = || probe.get_ids().iter().zip(probe.get_special_tokens_mask());
        let prefix: Vec<u32> =
            marked().map_while(|(id, added)| (*added == 1).then_some(*id)).collect();
        let added = starting.get_added_tokens_decoder().into_iter();
        Ok(Self {
            prefix,
            special: added.filter(|(_, token)| token.special).map(|(id, _)| id).collect(),
            continuing: continuing.transpose()?,
            starting,
        })
    }

    fn variant(&self, continues: bool) -> &tokenizers::Tokenizer {
        self.continuing.as_ref().filter(|_| continues).unwrap_or(&self.starting)
    }
}

impl pairproof_scoring::Tokenizer for Tokenizer {
    fn prefix(&self) -> &[u32] {
        &self.prefix
    }

    fn encode(&self, text: &str, continues: bool) -> Result<Vec<u32>> {
        Ok(self
            .variant(continues)
            .encode_fast(text, false)
            .map_err(Failure::new)?
            .get_ids()
            .to_vec())
    }

    fn decode(&self, tokens: &[u32], continues: bool) -> Result<String> {
        self.variant(continues).decode(tokens, false).map_err(Failure::new)
    }

    fn name(&self, token: u32) -> Option<String> {
        self.starting.id_to_token(token)
    }

    fn id(&self, name: &str) -> Option<u32> {
        self.starting.token_to_id(name)
    }

    fn is_special(&self, token: u32) -> bool {
        self.special.contains(&token)
    }
}

/// Some snapshots name part of their added tokens only in the tokenizer's settings.
fn add_tokens(definition: &mut Value, settings: &Value) {
    let Some(Value::Array(added)) = definition.get_mut("added_tokens") else { return };
    let known: HashSet<_> = added.iter().filter_map(|token| token["id"].as_u64()).collect();
    let named = settings["added_tokens_decoder"].as_object().into_iter().flatten();
    let named = named.filter_map(|(id, token)| Some((id.parse::<u64>().ok()?, token)));
    for (id, token) in BTreeMap::from_iter(named.filter(|(id, _)| !known.contains(id))) {
        let mut entry = json!({"id": id, "content": token["content"]});
        for flag in ["single_word", "lstrip", "rstrip", "normalized", "special"] {
            entry[flag] = json!(token[flag] == true);
        }
        added.push(entry);
    }
}

/// Switches off each step that adds a space before a text, or takes it off again when decoding.
/// Returns whether there was one.
fn remove_leading_space(step: &mut Value) -> bool {
    let (key, off) = match step.get("type").and_then(Value::as_str) {
        Some("Prepend") => ("prepend", json!("")),
        Some("ByteLevel") => ("add_prefix_space", json!(false)),
        Some("Metaspace") => ("prepend_scheme", json!("never")),
        Some("Strip") if step.get("content").is_some() => ("start", json!(0)),
        Some("Sequence") => {
            let lists = step.as_object_mut().into_iter().flat_map(|step| step.values_mut());
            let steps = lists.filter_map(Value::as_array_mut).flatten();
            return steps.map(remove_leading_space).filter(|removed| *removed).count() > 0;
        }
        _ => return false,
    };
    let Some(step) = step.as_object_mut() else { return false };
    // Old files spell a Metaspace's scheme as this flag, and the two may not disagree.
    let was_off = step.remove("add_prefix_space") == Some(json!(false));
    let previous = step.insert(key.to_owned(), off.clone());
    !was_off && previous != Some(off)
}

pub(super) const SETTINGS_FILE: &str = "tokenizer_config.json";

#[cfg(test)]
mod tests {
    use pairproof_scoring::Tokenizer as _;

    use super::*;

    fn sentencepiece(normalizer: &Value, pre_tokenizer: &Value) -> Tokenizer {
        let bos = json!({"SpecialToken": {"id": "<s>", "type_id": 0}});
        let text = json!({"Sequence": {"id": "A", "type_id": 0}});
        let definition = json!({
            "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0},
            "added_tokens": [{
                "id": 0, "content": "<s>", "special": true, "normalized": false,
                "single_word": false, "lstrip": false, "rstrip": false,
            }],
            "normalizer": normalizer,
            "pre_tokenizer": pre_tokenizer,
            "post_processor": {
                "type": "TemplateProcessing", "single": [bos, text, bos], "pair": [bos, text],
                "special_tokens": {"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}},
            },
            "decoder": {"type": "Sequence", "decoders": [
                {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
                {"type": "Fuse"},
                {"type": "Strip", "content": " ", "start": 1, "stop": 0},
            ]},
            "model": {"type": "BPE", "vocab": {"<s>": 0, "▁": 1, "a": 2, "▁a": 3}, "merges": ["▁ a"]},
        });
        Tokenizer::new(definition).unwrap()
    }

    #[test]
    fn a_continuation_gains_no_space_and_a_prompt_is_never_truncated() {
        let old_style = json!({"type": "Sequence", "normalizers": [
            {"type": "Prepend", "prepend": "▁"},
            {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        ]});
        let new_style = json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"});
        for tokenizer in
            [sentencepiece(&old_style, &json!(null)), sentencepiece(&json!(null), &new_style)]
        {
            assert_eq!((tokenizer.prefix(), tokenizer.is_special(0)), (&[0][..], true));
            assert_eq!(tokenizer.encode("a a a", false).unwrap(), [3, 3, 3]);
            assert_eq!(tokenizer.encode("<s>", false).unwrap(), [0]);
            assert_eq!(tokenizer.encode("a", true).unwrap(), [2]);
            assert_eq!(tokenizer.encode(" a", true).unwrap(), [3]);
            assert_eq!(tokenizer.decode(&[3], true).unwrap(), " a");
            assert_eq!(tokenizer.decode(&[3], false).unwrap(), "a");
            assert_eq!(
                tokenizer.decode(&tokenizer.encode("ab", true).unwrap(), true).unwrap(),
                "a"
            );
        }
    }
}
