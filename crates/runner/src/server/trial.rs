//! A first, short request, which settles the model's name and the parameters that a server takes.

use std::sync::Arc;

use pairproof_abi::{Message, Prompt, Record};
use pairproof_canon::text::quoted;
use pairproof_canon::{ErrorKind, Event, Observer, Result, bail, error};

use super::models::{ListedModel, MLX_DEFAULT};
use super::terms::COMPLETION_LIMIT;
use super::{Asking, Attempt, Client, Listing, OwnRequest, Reply, Request, Terms};
use super::{ask_one, is_refusal};

const TOKENS: usize = 32;
/// A server that answers under this name does not choose its model by name.
const NO_SUCH_MODEL: &str = "pairproof-no-such-model";
/// What is asked if the run has no record yet, or its first one fails.
const HARMLESS: &str = "Name three rivers.";

/// What a server is to be tried with.
pub struct Trial<'a> {
    /// The server's client.
    pub client: &'a Arc<Client>,
    /// Who is told of each change.
    pub observer: &'a dyn Observer,
}

/// How a server is asked, after its trial.
#[derive(Clone)]
pub struct Accepted {
    /// The name that is sent for the model.
    pub model: String,
    /// The model's entry in the server's list, if it is listed.
    pub listed: Option<ListedModel>,
    /// The terms of every request.
    pub terms: Terms,
    /// Whether the model reasoned before it answered.
    pub reasons: bool,
    /// Whether its reasoning takes tokens, and is not shown.
    pub hides_reasoning: bool,
    /// Warnings, each worded to follow "For the subject,".
    pub warnings: Vec<String>,
}

impl Trial<'_> {
    /// Chooses the model, and sends a record until the server takes it. Fails if another model answers.
    pub fn run(&self, wished: &Terms, first: Option<&Record>) -> Result<Accepted> {
        let list = self.client.models(self.observer)?;
        let harmless = harmless(first);
        let named = self.client.settings.address.model.as_deref();
        let is_mlx = list.is_like_mlx() && {
            let reply = self.reply_to_name(&wished.for_model(MLX_DEFAULT), &harmless)?;
            reply.is_some_and(|it| it.model.as_deref() == Some(MLX_DEFAULT))
        };
        let (model, listed) = list.choose(named.or(is_mlx.then_some(MLX_DEFAULT)))?;
        let (wished, none) = (wished.for_model(&model), OwnRequest::default());
        let mut answered = None;
        // The record itself may be at fault, as when a filter refuses it.
        if let Some(record) = first {
            answered =
                self.unless_refused(self.adapt(&wished, record, &none))?.map(|it| (it, record));
        }
        let ((terms, reply), record) = match answered {
            Some(answered) => answered,
            None => match self.adapt(&wished, &harmless, &none)? {
                Ok(answered) => (answered, &harmless),
                Err(cause) => bail!(
                    "no request succeeds: {cause}";
                    hint: "if the server refuses a parameter, leave it out, as in `--request-option max_tokens=null`"
                ),
            },
        };
        // An alias or a deployment is also answered under another name, but its server refuses a made-up one.
        if let Some(doubt) = list.doubt(&model, reply.model.as_deref())
            && self.reply_to_name(&terms.for_model(NO_SUCH_MODEL), record)?.is_some()
        {
            bail!(
                "it answers whatever model is asked for, and not with {}: {doubt}", quoted(&model);
                hint: "load that model, or name the one that is loaded"
            );
        }
        let warning = (is_mlx && model != MLX_DEFAULT).then(|| {
            format!("any adapter that mlx_lm was started with is left out: only `#{MLX_DEFAULT}` has it.")
        });
        let is_silent = reply.outcome.cut_off && reply.text().trim().is_empty();
        let shows_reasoning = reply.outcome.thinking.is_some();
        let hides_reasoning =
            !shows_reasoning && (is_silent || terms.limit_name == COMPLETION_LIMIT);
        Ok(Accepted {
            model,
            listed: listed.cloned(),
            terms,
            reasons: shows_reasoning || hides_reasoning,
            hides_reasoning,
            warnings: Vec::from_iter(warning),
        })
    }

    /// The terms under which the server lists its likeliest tokens for each of these records, or why it does not.
    pub fn listing(
        &self,
        terms: &Terms,
        listing: Listing,
        records: &[(&Record, &OwnRequest)],
    ) -> Result<Result<Terms, String>> {
        let (mut terms, none, harmless) =
            (terms.with_listing(listing), OwnRequest::default(), harmless(None));
        let usual = records.is_empty().then_some((&harmless, &none));
        for (record, own) in records.iter().copied().chain(usual) {
            let reply;
            (terms, reply) = match self.adapt(&terms, record, own)? {
                Ok(answered) => answered,
                Err(cause) => return Ok(Err(cause)),
            };
            if !reply.steps.iter().any(|step| step.is_plausible()) {
                return Ok(Err("its reply has no `top_logprobs`".to_owned()));
            } else if !reply.is_spelled {
                return Ok(Err("the tokens that it lists do not spell its answer".to_owned()));
            }
        }
        Ok(Ok(terms))
    }

    /// Changes what each refusal names, until there is a reply or nothing is left to change.
    fn adapt(
        &self,
        wished: &Terms,
        record: &Record,
        own: &OwnRequest,
    ) -> Result<Result<(Terms, Reply), String>> {
        let (mut terms, mut notes) = (wished.clone(), Vec::new());
        loop {
            let cause = match self.send(&terms, record, own)? {
                Ok(reply) => {
                    notes.iter().for_each(|note: &String| self.observer.event(Event::Note(note)));
                    return Ok(Ok((terms, reply)));
                }
                Err(cause) => cause,
            };
            match is_refusal(&cause).then(|| terms.adapt_to(&cause)).flatten() {
                Some(change) => {
                    notes.push(format!(
                        "For {}, {change}, after {cause}",
                        self.client.settings.address
                    ));
                }
                None => return Ok(Err(cause)),
            }
        }
    }

    /// `None` if the server refuses the name. Fails if it was too busy to tell.
    fn reply_to_name(&self, terms: &Terms, record: &Record) -> Result<Option<Reply>> {
        let sent = self.send(terms, record, &OwnRequest::default());
        match &sent {
            // Some gateways answer 500 for a name that they do not know.
            Ok(Err(cause)) if !is_refusal(cause) && !cause.starts_with("500") => {
                let error = error!("it cannot be told which model answers: {cause}"; hint: "try again later");
                Err(error.with_kind(ErrorKind::Transient))
            }
            _ => self.unless_refused(sent),
        }
    }

    fn unless_refused<T>(&self, sent: Result<Result<T, String>>) -> Result<Option<T>> {
        self.observer.proceed()?;
        match sent {
            Ok(attempt) => Ok(attempt.ok()),
            Err(error) if error.kind() == ErrorKind::Transient => Err(error),
            Err(_) => Ok(None),
        }
    }

    fn send(&self, terms: &Terms, record: &Record, own: &OwnRequest) -> Result<Attempt> {
        let mut own = own.clone();
        own.set_limit(TOKENS);
        let asking = Asking { record, own: &own, max_tokens: TOKENS, stop: &[], repeat: 0 };
        ask_one(self.client, Request::answer(terms, asking), self.observer)
    }
}

/// A record that any model takes. It is a chat, unless the run's first record is plain text.
fn harmless(first: Option<&Record>) -> Record {
    let prompt = match first {
        Some(Record { prompt: Prompt::Text(_), image: None, .. }) => {
            Prompt::Text(HARMLESS.to_owned())
        }
        _ => Prompt::Chat(vec![Message::new("user", HARMLESS)]),
    };
    Record { id: "trial".to_owned(), prompt, target: None, image: None }
}
