//! From another side's likeliest tokens, which are known by their text, to this model's.

use pairproof_abi::agreement::{GivenAnswer, GivenToken};

use crate::record::EncodedRecord;
use crate::{Codec, Result};

impl Codec {
    /// Adds an answer's tokens to its prompt's, as far as they can be told, and one that stands for the rest.
    pub(crate) fn append_steps(
        &self,
        record: &mut EncodedRecord<'_>,
        answer: &GivenAnswer,
    ) -> Result<()> {
        // Whether the steps so far end inside a character, whose text comes with its last token.
        let mut is_inside = false;
        record.to_rate = vec![None];
        for (index, step) in answer.steps.iter().enumerate() {
            let Some(GivenToken(text, _)) = step.first() else { break };
            let tokens = self.own_step(step)?;
            let taken = match tokens[0].filter(|_| !is_inside) {
                Some(token) => vec![token],
                None => self.tokenizer.encode(text, true)?,
            };
            // llama-server gives a character of several tokens as one step, with the last one's list.
            if !is_inside && (tokens[0].is_some() || text.is_empty()) {
                record.to_rate[record.tokens.len() - record.prompt_length] = Some((index, tokens));
            }
            is_inside = taken.is_empty();
            let fits = record.tokens.len() + taken.len() < self.context_length
                && taken.iter().all(|token| (*token as usize) < self.vocabulary);
            if !fits || text.contains(char::REPLACEMENT_CHARACTER) {
                break;
            }
            record.to_rate.extend(taken.iter().map(|_| None));
            record.tokens.extend(taken);
        }
        record.tokens.push(0);
        Ok(())
    }

    /// Each of a step's tokens, if this model has it. Of two that are listed with one text, only the first counts.
    fn own_step(&self, step: &[GivenToken]) -> Result<Vec<Option<u32>>> {
        let mut tokens = Vec::new();
        for given in step {
            let is_new = |token: &u32| !tokens.iter().skip(1).any(|it| *it == Some(*token));
            tokens.push(self.own_token(given)?.filter(is_new));
        }
        Ok(tokens)
    }

    fn own_token(&self, GivenToken(text, id): &GivenToken) -> Result<Option<u32>> {
        let is_known = |token: &u32| (*token as usize) < self.vocabulary;
        if let Some(id) = id.filter(is_known)
            && (text.is_empty() || self.tokenizer.decode(&[id], true)? == *text)
        {
            return Ok(Some(id));
        }
        let is_part =
            text.contains(char::REPLACEMENT_CHARACTER) || (id.is_some() && !text.is_ascii());
        Ok(match self.tokenizer.encode(text, true)?[..] {
            [only] if !is_part => Some(only).filter(is_known),
            _ => None,
        })
    }
}
