//! What a provider tells of its tokenizer.

use crate::Result;

/// A runtime's tokenizer. Text that `continues` other text gains no space before it, as text that
/// starts a sequence does with SentencePiece.
pub trait Tokenizer: Sync {
    /// The special tokens that the tokenizer puts before a prompt.
    fn prefix(&self) -> &[u32];
    /// The tokens of a text, with none added.
    fn encode(&self, text: &str, continues: bool) -> Result<Vec<u32>>;
    /// The text of tokens, special ones included.
    fn decode(&self, tokens: &[u32], continues: bool) -> Result<String>;
    /// A token's name in the vocabulary.
    fn name(&self, token: u32) -> Option<String>;
    /// The token of this name.
    fn id(&self, name: &str) -> Option<u32>;
    /// Whether a token is a control token rather than text.
    fn is_special(&self, token: u32) -> bool;
}
