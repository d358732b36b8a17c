//! Reading another side's answer.

use std::collections::BTreeSet;

use pairproof_abi::agreement::{GivenAnswer, IMPOSSIBLE, ReadToken};

use crate::logits::most_likely;
use crate::record::EncodedRecord;
use crate::{Codec, Result};

/// The nats that a position loses, and the model's first choice if it differs from the answer's token.
pub(crate) type Departure = (f32, Option<u32>);

impl Codec {
    /// Adds an answer's tokens to its prompt's, and a token that stands for its end.
    pub(crate) fn append_answer(
        &self,
        record: &mut EncodedRecord<'_>,
        answer: &GivenAnswer,
        end_tokens: &BTreeSet<u32>,
    ) -> Result<()> {
        let tokens = match self.own_tokens(record, answer, end_tokens)? {
            Some(tokens) => tokens.to_vec(),
            None => {
                let text = record.dialect.written_out(answer, record.thinking, record.is_chat);
                // With SentencePiece, a reply begins with a space unless its prompt ends with one.
                let last =
                    self.tokenizer.decode(&record.tokens[record.prompt_length - 1..], true)?;
                let has_space = last.ends_with(char::is_whitespace) || text.starts_with(' ');
                self.tokenizer.encode(&text, !record.is_chat || has_space)?
            }
        };
        let room = self.context_length - record.prompt_length - 1;
        let known = tokens.into_iter().take_while(|token| (*token as usize) < self.vocabulary);
        record.tokens.extend(known.take(room).chain([0]));
        Ok(())
    }

    /// The tokens that came with an answer, if in this vocabulary they spell it.
    fn own_tokens<'a>(
        &self,
        record: &EncodedRecord<'_>,
        answer: &'a GivenAnswer,
        end_tokens: &BTreeSet<u32>,
    ) -> Result<Option<&'a [u32]>> {
        let tokens = match answer.tokens.split_last() {
            Some((last, rest)) if end_tokens.contains(last) => rest,
            _ => &answer.tokens,
        };
        if tokens.is_empty() || tokens.iter().any(|token| *token as usize >= self.vocabulary) {
            return Ok(None);
        }
        let spelled = self.decode(record, tokens)?;
        let is_spelled = match &answer.thinking {
            Some(thinking) => spelled.contains(thinking.trim()) && spelled.ends_with(&answer.text),
            None => spelled == answer.text,
        };
        Ok(is_spelled.then_some(tokens))
    }

    /// The output for a record whose every position has been read.
    pub(crate) fn read_tokens(
        &self,
        record: &EncodedRecord<'_>,
        departures: &[Departure],
        end_tokens: &BTreeSet<u32>,
    ) -> Result<String> {
        let mut pieces =
            self.pieces(&record.tokens[record.prompt_length..record.tokens.len() - 1])?;
        pieces.push(String::new());
        let choice = |token: u32| match end_tokens.contains(&token) {
            true => Ok(String::new()),
            false => (self.tokenizer.decode(&[token], true)).map(|text| {
                if text.is_empty() { char::REPLACEMENT_CHARACTER.into() } else { text }
            }),
        };
        let mut read = Vec::new();
        for (piece, (nats, other)) in pieces.into_iter().zip(departures) {
            read.push(ReadToken(*nats, piece, other.map(choice).transpose()?));
        }
        Ok(serde_json::to_string(&read)?)
    }
}

/// How a row of logits rates a token, or the end if there is no token. `None` if a logit is not finite.
pub(crate) fn departure(
    logits: &[f32],
    token: Option<u32>,
    end_tokens: &BTreeSet<u32>,
) -> Option<Departure> {
    let first = most_likely(logits)?;
    let below = |token: &u32| Some(logits[first as usize] - logits.get(*token as usize)?);
    let nats = match token {
        Some(token) if end_tokens.contains(&token) => IMPOSSIBLE,
        Some(token) => below(&token)?,
        None => end_tokens.iter().filter_map(below).fold(IMPOSSIBLE, f32::min),
    };
    // A tie does not count as agreement, or a model that rates all tokens alike would agree with anything.
    let is_same = nats == 0.0 && token.map_or(end_tokens.contains(&first), |token| token == first);
    Some((nats, (!is_same).then_some(first)))
}
