//! A server's likelihoods of given texts: by token ids where it takes those, and otherwise by `echo` of the text.

use std::collections::BTreeMap;
use std::sync::Arc;

use pairproof_abi::{Message, Prompt, Record};
use pairproof_canon::{Context, Digest, Result, bail, ensure, error};
use pairproof_runner::server::{Attempt, Request, Terms};

use super::exchange::{AskReplies, Exchange};
use crate::session::Ask;

/// A prompt and a target that any tokenizer keeps apart.
const PROBE: (&str, &str) = ("Monday, Tuesday, Wednesday,", " Thursday, Friday, Saturday");
/// A reply that no template holds by itself.
const REPLY: &str = "Pineapple";
const NO_LIKELIHOODS: &str =
    "a metric such as `--metric contains` needs only text, and so does `--metric agreement`";

/// How a server gives likelihoods.
pub(super) enum Route {
    /// The prompt and the target are sent as one text.
    Text,
    /// Each is turned into ids by itself, as for a model's files.
    Ids(Tokenizing),
}

/// What is known of a server's tokenizer.
pub(super) struct Tokenizing {
    /// If the tokenizer puts a space before a text, the tokens of a line break, which is put there instead.
    lead: Vec<u32>,
    /// The tokens that end a chat's reply, if any ask scores those.
    ending: Vec<u32>,
}

impl Route {
    /// Fails unless the server really gives the likelihoods that these asks need.
    pub(super) fn find(exchange: &Exchange<'_>, asks: &[&Ask]) -> Result<Self> {
        let records = || asks.iter().flat_map(|ask| &ask.records);
        records().try_for_each(check_record)?;
        let has_chats = records().any(|it| matches!(it.prompt, Prompt::Chat(_)));
        if let Some(mut tokenizing) = Tokenizing::find(exchange)? {
            if has_chats {
                tokenizing.ending = tokenizing.ending(exchange).hint(NO_LIKELIHOODS)?;
            }
            return Ok(Self::Ids(tokenizing));
        }
        ensure!(
            !has_chats, "the server gives no likelihoods of chats, which takes `/tokenize` and prompts of token ids";
            hint: "{NO_LIKELIHOODS}"
        );
        let ((prompt, target), terms) = (PROBE, exchange.terms());
        let scored = match exchange.ask_one(Request::count(terms, prompt)).hint(NO_LIKELIHOODS)? {
            Ok(reply) => exchange.ask_one(Request::likelihood(
                terms,
                prompt,
                target,
                reply.prompt_tokens.unwrap_or(0),
            ))?,
            failed => failed,
        };
        if let Err(cause) = scored {
            bail!("the server gives no likelihoods: {cause}"; hint: "{NO_LIKELIHOODS}");
        }
        Ok(Self::Text)
    }

    /// Only the server knows its tokens, so it is first asked for those, or for their number.
    pub(super) fn ask(&self, exchange: &mut Exchange<'_>, ask: &Ask) -> Result<AskReplies> {
        let (terms, side) = (exchange.terms(), exchange.party());
        let first = Vec::from_iter(ask.records.iter().map(|record| match self {
            Self::Text => vec![Request::count(terms, text_of(record).0)],
            Self::Ids(it) => vec![
                Request::tokens(terms, &record.prompt, true),
                it.request(terms, text_of(record).1),
            ],
        }));
        let digests = first.iter().map(|own| own.iter().map(Request::digest).collect());
        let digests: Vec<Vec<Digest>> = digests.collect::<Result<_>>()?;
        let distinct =
            digests.iter().flatten().copied().zip(first.into_iter().flatten().map(Arc::new));
        let (keys, requests): (Vec<_>, Vec<_>) = BTreeMap::from_iter(distinct).into_iter().unzip();
        let replies = exchange.complete(&format!("Counting the {side}'s tokens"), &requests)?;
        let known: BTreeMap<Digest, Attempt> = keys.into_iter().zip(replies).collect();

        let request = |(record, digests): (&Record, &Vec<Digest>)| -> Result<Arc<Request>, String> {
            let (prompt, target) = text_of(record);
            let first = known[&digests[0]].as_ref()?;
            Ok(Arc::new(match self {
                Self::Text => {
                    Request::likelihood(terms, prompt, target, first.prompt_tokens.unwrap_or(0))
                }
                Self::Ids(it) => {
                    let mut target = it.without_lead(&known[&digests[1]].as_ref()?.tokens)?;
                    let ends_turn =
                        ask.roles.turn_end.is_some() && matches!(record.prompt, Prompt::Chat(_));
                    target.extend(it.ending.iter().filter(|_| ends_turn));
                    Request::likelihood_of_ids(terms, &first.tokens, &target)
                }
            }))
        };
        let requests = Vec::from_iter(ask.records.iter().zip(&digests).map(request));
        let possible = Vec::from_iter(requests.iter().flatten().cloned());
        let mut replies = exchange.complete(&ask.activity(side), &possible)?.into_iter();
        let attempt = |request: &Result<_, String>| {
            request.as_ref()?;
            replies.next().ok_or("a request was lost")?
        };
        let attempts = requests.iter().map(attempt).collect();
        Ok(AskReplies { attempts, requests: requests.into_iter().map(Result::ok).collect() })
    }
}

impl Tokenizing {
    /// `None` unless the server gives a text's ids, and scores a prompt of ids.
    fn find(exchange: &Exchange<'_>) -> Result<Option<Self>> {
        let tokens = |text: &str| tokens_of(exchange, &Prompt::Text(text.to_owned()), false);
        let probe = || -> Result<Self> {
            let (prompt, line, word) = (tokens(PROBE.0)?, tokens("\n")?, tokens(REPLY)?);
            let adds_space = tokens(&format!("\n{REPLY}"))? != [&line[..], &word].concat();
            let scored =
                exchange.ask_one(Request::likelihood_of_ids(exchange.terms(), &prompt, &word))?;
            scored.map_err(|cause| error!("{cause}"))?;
            Ok(Self { lead: if adds_space { line } else { Vec::new() }, ending: Vec::new() })
        };
        let found = probe().ok();
        exchange.proceed().map(|()| found)
    }

    /// What the template puts after a reply, without the line break that leads to the next turn.
    fn ending(&self, exchange: &Exchange<'_>) -> Result<Vec<u32>> {
        let mut chat = vec![Message::new("user", "Name a fruit.")];
        let prompt = tokens_of(exchange, &Prompt::Chat(chat.clone()), true)?;
        chat.push(Message::new("assistant", REPLY));
        let whole = tokens_of(exchange, &Prompt::Chat(chat), false)?;
        let of_text = |text: &str| -> Result<Vec<u32>> {
            let tokens = exchange.ask_one(self.request(exchange.terms(), text))?;
            tokens.and_then(|it| self.without_lead(&it.tokens)).map_err(|cause| error!("{cause}"))
        };
        let rest = whole.strip_prefix(&[prompt, of_text(REPLY)?].concat()[..]).ok_or_else(|| {
            error!("its chat template puts other tokens before a reply than before an answer, as for reasoning")
        })?;
        Ok(rest.strip_suffix(&of_text("\n")?[..]).unwrap_or(rest).to_vec())
    }

    /// A request for the tokens of a text that continues another.
    fn request(&self, terms: &Terms, text: &str) -> Request {
        let lead = if self.lead.is_empty() { "" } else { "\n" };
        Request::tokens(terms, &Prompt::Text(format!("{lead}{text}")), false)
    }

    fn without_lead(&self, tokens: &[u32]) -> Result<Vec<u32>, String> {
        let own = tokens.strip_prefix(&self.lead[..]).filter(|it| !it.is_empty());
        Ok(own.ok_or("the server cannot tokenize the expected text by itself")?.to_vec())
    }
}

fn tokens_of(exchange: &Exchange<'_>, prompt: &Prompt, is_open: bool) -> Result<Vec<u32>> {
    let attempt = exchange.ask_one(Request::tokens(exchange.terms(), prompt, is_open))?;
    Ok(attempt.map_err(|cause| error!("the server gives no tokens: {cause}"))?.tokens)
}

fn check_record(record: &Record) -> Result<()> {
    ensure!(
        record.image.is_none() && !record.prompt.ends_with_call(),
        "record `{}`: a server gives no likelihood after an image, or of a call", record.id;
        hint: "choose a metric of generated answers, such as `--metric contains` or `--metric tool_calls`"
    );
    ensure!(
        record.prompt != Prompt::Text(String::new()),
        "record `{}`: a server gives no likelihood after an empty prompt",
        record.id
    );
    Ok(())
}

/// A record's plain prompt, if it has one, and its target.
fn text_of(record: &Record) -> (&str, &str) {
    let prompt = if let Prompt::Text(text) = &record.prompt { text } else { "" };
    (prompt, record.target.as_deref().unwrap_or_default())
}
