//! Telling whether two names at one server stand for one model.

use pairproof_abi::{Message, Prompt, Record};
use pairproof_canon::{Observer, Result};
use pairproof_runner::server::{Asking, OwnRequest, Request, ask_one};

use super::Server;

/// Prompts that two different models are most unlikely to continue alike.
const OPEN_ENDED: [&str; 4] = [
    "Invent a festival for a small island town, and describe it.",
    "Write the opening of a story about a clock that runs backwards.",
    "Give some unusual advice to someone who is moving house.",
    "Describe an animal that does not exist.",
];
const TOKENS: usize = 64;

impl Server {
    /// Whether both URLs lead to the same endpoint. All loopback names count as one host.
    pub(crate) fn is_at(&self, other: &Self) -> bool {
        let place = |server: &Self| {
            let address = &server.settings.client.address;
            let port = address.origin.rsplit(':').next().filter(|_| address.is_loopback);
            let path = address.base().strip_prefix(&address.origin).map(str::to_owned);
            (port.unwrap_or(&address.origin).to_owned(), path, address.query.clone())
        };
        place(self) == place(other)
    }

    pub(crate) fn has_name_of(&self, other: &Self) -> bool {
        self.accepted.model == other.accepted.model
    }

    pub(crate) fn is_asked_like(&self, other: &Self) -> bool {
        self.accepted.terms.parameters == other.accepted.terms.parameters
    }

    /// How many open-ended prompts both models answered with the same text, or 0 if they differed on any.
    pub(crate) fn equal_probes(
        &self,
        other: &Self,
        is_chat: bool,
        observer: &dyn Observer,
    ) -> Result<usize> {
        let pairs = self
            .probe_texts(is_chat, observer)?
            .into_iter()
            .zip(other.probe_texts(is_chat, observer)?);
        let answered = Vec::from_iter(pairs.filter_map(|(own, theirs)| own.zip(theirs)));
        Ok(if answered.iter().all(|(own, theirs)| own == theirs) { answered.len() } else { 0 })
    }

    fn probe_texts(&self, is_chat: bool, observer: &dyn Observer) -> Result<Vec<Option<String>>> {
        let mut terms = self.accepted.terms.clone();
        // A server that takes no temperature refuses a request with one.
        if let Some(temperature) =
            terms.parameters.get_mut("temperature").filter(|it| !it.is_null())
        {
            *temperature = 0.into();
        }
        let mut texts = Vec::new();
        // Send one prompt at a time, since batching can itself change an answer.
        for text in OPEN_ENDED.map(str::to_owned) {
            let prompt = match is_chat {
                true => Prompt::Chat(vec![Message::new("user", &text)]),
                false => Prompt::Text(text),
            };
            let record = Record { id: "probe".to_owned(), prompt, target: None, image: None };
            let asking = Asking {
                record: &record,
                own: &OwnRequest::default(),
                max_tokens: TOKENS,
                stop: &[],
                repeat: 0,
            };
            let reply = ask_one(&self.client, Request::answer(&terms, asking), observer)?.ok();
            let text = reply.map(|it| {
                String::from_iter(it.outcome.thinking.into_iter().chain(it.outcome.output))
            });
            texts.push(text.filter(|text| !text.trim().is_empty()));
        }
        Ok(texts)
    }
}
