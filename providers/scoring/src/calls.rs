//! A reply that calls tools, in the tokens that the model's own template gives it.

use pairproof_abi::Message;

use crate::{Codec, Result, chat::Options};

impl Codec {
    /// The tokens of a chat whose last turn calls tools, and how many of them precede that turn. `None` if
    /// the template leaves the calls out.
    pub(crate) fn with_call(
        &self,
        chat: &[Message],
        options: &Options,
    ) -> Result<Option<(Vec<u32>, usize)>> {
        let Some((reply, history)) = chat.split_last() else { return Ok(None) };
        let prompt = self.tokenizer.encode(&self.chat.render(history, options)?, false)?;
        let whole = self.chat.render_finished(chat, options)?;
        // What follows the end of the turn is not the model's to write.
        let mut tokens = self.tokenizer.encode(whole.trim_end(), false)?;
        let shared = tokens.iter().zip(&prompt).take_while(|(own, other)| own == other).count();
        let written = self.tokenizer.decode(&tokens[shared..], true)?;
        if !reply.tool_calls.iter().all(|call| written.contains(&call.name)) {
            return Ok(None);
        }
        let end = tokens[shared..].iter().position(|token| self.eos.contains(token));
        tokens.truncate(end.map_or(tokens.len(), |at| shared + at + 1));
        Ok(Some((tokens, shared)))
    }
}
