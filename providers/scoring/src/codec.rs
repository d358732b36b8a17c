//! From records to tokens, and from generated tokens back to text.

use std::collections::BTreeSet;

use pairproof_abi::Completion;

use crate::record::EncodedRecord;
use crate::tokenizer::Tokenizer;
use crate::{ChatTemplate, Result};

/// A model's tokenizer, chat template and limits.
#[expect(missing_debug_implementations, reason = "a tokenizer has nothing worth printing")]
pub struct Codec {
    /// The model's tokenizer.
    pub tokenizer: Box<dyn Tokenizer>,
    /// The model's chat template.
    pub chat: ChatTemplate,
    /// The tokens that end a generation.
    pub eos: BTreeSet<u32>,
    /// The most tokens in a sequence.
    pub context_length: usize,
    /// How many tokens the model knows.
    pub vocabulary: usize,
}

impl Codec {
    /// The text of generated tokens. The text continues a plain prompt, but starts a reply afresh.
    pub(crate) fn decode(&self, record: &EncodedRecord<'_>, generated: &[u32]) -> Result<String> {
        let is_marker =
            |token| self.tokenizer.name(token).is_some_and(|it| record.dialect.has_marker(&it));
        let visible = generated.iter().copied().filter(|it| !self.is_hidden(*it) || is_marker(*it));
        let text = self.tokenizer.decode(&Vec::from_iter(visible), !record.is_chat)?;
        Ok(record.dialect.tagged(&text, record.thinking))
    }

    fn is_hidden(&self, token: u32) -> bool {
        let is_tag = |name: String| Completion::TAGS.contains(&&*name);
        self.tokenizer.is_special(token) && !self.tokenizer.name(token).is_some_and(is_tag)
    }

    /// The tokens that end a generation, including special tokens that are stop strings: those never reach text.
    pub(crate) fn end_tokens(&self, is_chat: bool, stop: &[String]) -> BTreeSet<u32> {
        let named = self.chat.special_token("eos_token").filter(|_| is_chat || self.eos.is_empty());
        let stops = stop.iter().filter_map(|stop| self.tokenizer.id(stop));
        let stops = stops.filter(|token| self.is_hidden(*token));
        self.eos
            .iter()
            .copied()
            .chain(named.and_then(|it| self.tokenizer.id(it)))
            .chain(stops)
            .collect()
    }
}
