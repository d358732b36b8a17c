//! How a model lays out a chat, and how it ends a turn.

use std::collections::BTreeSet;

use pairproof_abi::Message;
use pairproof_abi::traits::{Probed, Probes, Traits};

use crate::{Codec, Result, chat::Options};

/// A reply that no template holds by itself.
const REPLY: &str = "Pineapple";

impl Codec {
    pub(crate) fn traits(&self, chats: &[Vec<Message>], options: &Options) -> Result<Traits> {
        let chats = chats.iter().filter(|_| self.chat.exists());
        let prompts = Vec::from_iter(chats.map(|chat| self.chat.render(chat, options).ok()));
        let mut markers = BTreeSet::new();
        for prompt in prompts.iter().flatten() {
            let tokens = self.tokenizer.encode(prompt, false)?;
            markers.extend(tokens.into_iter().filter_map(|token| self.marker(token)));
        }
        let name = |token: &u32| self.tokenizer.name(*token);
        Ok(Traits {
            prompts,
            markers: Vec::from_iter(markers),
            turn_end: self.ending(options)?.last().and_then(name),
            end_tokens: self.end_tokens(false, &[]).iter().filter_map(name).collect(),
            vocabulary: self.vocabulary,
            ..Traits::default()
        })
    }

    pub(crate) fn probed(&self, probes: &Probes, options: &Options) -> Result<Probed> {
        let render = |chat: &Vec<Message>| match chat.last() {
            Some(turn) if turn.role == "assistant" => self.chat.render_finished(chat, options).ok(),
            _ => self.chat.render(chat, options).ok(),
        };
        let eos_token = self.chat.special_token("eos_token");
        let named = eos_token.and_then(|name| self.tokenizer.id(name));
        let ends = self.eos.iter().copied().chain(named).chain(self.ending(options)?.pop());
        let mut probed = Probed {
            template: self.chat.digest(),
            prompts: probes.chats.iter().filter(|_| self.chat.exists()).map(render).collect(),
            eos_token: eos_token.map(str::to_owned),
            ids: ends.filter_map(|token| Some((self.tokenizer.name(token)?, token))).collect(),
            ..Probed::default()
        };
        for text in &probes.texts {
            let tokens = self.tokenizer.encode(text, true)?;
            probed.lengths.push(tokens.len());
            probed
                .altered
                .push(Some(self.tokenizer.decode(&tokens, true)?).filter(|it| it != text));
        }
        Ok(probed)
    }

    /// The tokens that close a reply: any white space that the template puts there, and the one that
    /// ends the turn. A model without a template has none.
    pub(crate) fn ending(&self, options: &Options) -> Result<Vec<u32>> {
        let turns = [("user", "Name a fruit."), ("assistant", REPLY), ("user", "Thanks.")]
            .map(|(role, text)| Message::new(role, text));
        let mut has_rendered = false;
        // Some templates end a reply only by opening the next turn.
        for count in [2, 3] {
            let Ok(text) = self.chat.render_finished(&turns[..count], options) else { continue };
            has_rendered = true;
            let Some((_, rest)) = text.rsplit_once(REPLY) else { continue };
            let mut tokens = self.tokenizer.encode(rest, true)?;
            let is_end =
                |token: &u32| self.tokenizer.is_special(*token) || self.eos.contains(token);
            if let Some(end) = tokens.iter().position(is_end)
                && self.tokenizer.decode(&tokens[..end], true)?.trim().is_empty()
            {
                tokens.truncate(end + 1);
                return Ok(tokens);
            }
        }
        let named = self.chat.special_token("eos_token").and_then(|it| self.tokenizer.id(it));
        Ok(Vec::from_iter(named.or(self.eos.first().copied()).filter(|_| has_rendered)))
    }

    /// A token's name if it is special or bracketed, since formats disagree on which tokens are special.
    fn marker(&self, token: u32) -> Option<String> {
        let name = self.tokenizer.name(token)?;
        let is_bracketed = name.len() > 2
            && name.starts_with(['<', '['])
            && name.ends_with(['>', ']'])
            && !name.starts_with("<0x");
        (is_bracketed || self.tokenizer.is_special(token)).then_some(name)
    }
}
