//! What a token's number means, in a form that a snapshot and its GGUF file agree on.

use pairproof_abi::divergence::Vocabulary;
use sha2::{Digest, Sha256};

use crate::{Codec, Result};

/// The most tokens that one character takes.
const LONGEST_CHARACTER: usize = 4;

impl Codec {
    pub(crate) fn known_tokens(&self) -> Vocabulary {
        let name = |token: u32| {
            let is_named = |name: &String| {
                ![format!("[PAD{token}]"), format!("[EMPTY_{token}]")].contains(name)
            };
            self.tokenizer.name(token).filter(is_named).unwrap_or_default().replace('▁', " ")
        };
        let names = Vec::from_iter((0..self.vocabulary as u32).map(name));
        let size = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        Vocabulary { size, sha256: hex::encode(Sha256::digest(names[..size].join("\0"))) }
    }

    /// Each token's text. A character of several tokens goes with the last of them.
    pub(crate) fn pieces(&self, tokens: &[u32]) -> Result<Vec<String>> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        for end in 1..=tokens.len() {
            let text = self.tokenizer.decode(&tokens[start..end], true)?;
            let is_partial =
                text.ends_with(char::REPLACEMENT_CHARACTER) && end - start < LONGEST_CHARACTER;
            pieces.push(if is_partial { String::new() } else { text });
            start = if is_partial { start } else { end };
        }
        Ok(pieces)
    }
}
