//! A first, short request, which settles the model's name and the parameters that a server takes.

use std::sync::Arc;

use pairproof_abi::Record;
use pairproof_canon::text::quoted;
use pairproof_canon::{ErrorKind, Event, Observer, Result, bail, error};
use serde_json::Value;

use super::models::{ListedModel, MLX_DEFAULT};
use super::request::{COMPLETION_LIMIT, USUAL_LIMIT};
use super::{Attempt, Client, Parameters, Reply, Request, ask_all};

const TOKENS: usize = 32;
/// A server that answers under this name does not choose its model by name.
const NO_SUCH_MODEL: &str = "pairproof-no-such-model";

/// What a server is to be tried with.
pub struct Trial<'a> {
    /// The server's client.
    pub client: &'a Arc<Client>,
    /// The parameters that the run would like to send.
    pub parameters: &'a Parameters,
    /// The parameters that the user did not choose, and so may be left out, the least needed first.
    pub optional: &'a [&'static str],
    /// One of the run's own records.
    pub record: &'a Record,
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
    /// The parameters of every request, with `model`.
    pub parameters: Arc<Parameters>,
    /// The parameter that limits the length of a chat's answer.
    pub limit_name: &'static str,
    /// Warnings, each worded to follow "For the subject,".
    pub warnings: Vec<String>,
}

impl Trial<'_> {
    /// Chooses the model, and sends the record until the server takes it. Fails if another model answers.
    pub fn run(&self) -> Result<Accepted> {
        let list = self.client.models(self.observer)?;
        let named = self.client.settings.address.model.as_deref();
        let is_mlx = list.is_like_mlx() && {
            let reply = self.reply_to_name(MLX_DEFAULT, self.parameters, USUAL_LIMIT)?;
            reply.is_some_and(|it| it.model.as_deref() == Some(MLX_DEFAULT))
        };
        let (model, listed) = list.choose(named.or(is_mlx.then_some(MLX_DEFAULT)))?;
        let warning = (is_mlx && model != MLX_DEFAULT).then(|| {
            format!("any adapter that mlx_lm was started with is left out: only `#{MLX_DEFAULT}` has it.")
        });
        let (accepted, reply) = self.adapt(Accepted {
            parameters: with_model(self.parameters, &model),
            model,
            listed: listed.cloned(),
            limit_name: USUAL_LIMIT,
            warnings: Vec::from_iter(warning),
        })?;
        let Accepted { model, parameters, limit_name, .. } = &accepted;
        // An alias or a deployment is also answered under another name, but its server refuses a made-up one.
        if let Some(doubt) = list.doubt(model, reply.and_then(|it| it.model).as_deref())
            && self.reply_to_name(NO_SUCH_MODEL, parameters, limit_name)?.is_some()
        {
            bail!(
                "it answers whatever model is asked for, and not with {}: {doubt}", quoted(model);
                hint: "load that model, or name the one that is loaded"
            );
        }
        Ok(accepted)
    }

    /// Changes what each refusal names. If no change brings a reply, the record may be at fault, so none is kept.
    fn adapt(&self, wished: Accepted) -> Result<(Accepted, Option<Reply>)> {
        let (mut adapted, mut notes) = (wished.clone(), Vec::new());
        let reply = loop {
            let refusal = match self.send(&adapted.parameters, adapted.limit_name)? {
                Ok(reply) => break reply,
                Err(refusal) => refusal,
            };
            // A refusal begins with its status.
            let is_named = |name: &str| refusal.starts_with('4') && refusal.contains(name);
            let is_sent = |name: &str| adapted.parameters.get(name) != Some(&Value::Null);
            let change = if adapted.limit_name == USUAL_LIMIT && is_named(COMPLETION_LIMIT) {
                adapted.limit_name = COMPLETION_LIMIT;
                format!("`{COMPLETION_LIMIT}` is sent in place of `{USUAL_LIMIT}`")
            } else if let Some(name) = self.optional.iter().find(|it| is_named(it) && is_sent(it)) {
                Arc::make_mut(&mut adapted.parameters).insert((*name).to_owned(), Value::Null);
                format!("`{name}` is left out")
            } else {
                return Ok((wished, None));
            };
            notes.push(format!("For {}, {change}, after {refusal}", self.client.settings.address));
        };
        notes.iter().for_each(|note| self.observer.event(Event::Note(note)));
        Ok((adapted, Some(reply)))
    }

    /// `None` if the server refuses the name.
    fn reply_to_name(
        &self,
        model: &str,
        parameters: &Parameters,
        limit_name: &str,
    ) -> Result<Option<Reply>> {
        let sent = self.send(&with_model(parameters, model), limit_name);
        self.observer.proceed()?;
        match sent {
            Ok(attempt) => Ok(attempt.ok()),
            Err(error) if error.kind() == ErrorKind::Transient => Err(error),
            Err(_) => Ok(None),
        }
    }

    fn send(&self, parameters: &Arc<Parameters>, limit_name: &str) -> Result<Attempt> {
        let request = Request::answer(parameters, self.record, (limit_name, TOKENS), &[], 0);
        let mut attempt = None;
        ask_all(self.client, vec![Arc::new(request)], self.observer, |_, came| {
            attempt = Some(came);
            Ok(())
        })?;
        attempt.ok_or_else(|| error!("a request was lost"))
    }
}

fn with_model(parameters: &Parameters, model: &str) -> Arc<Parameters> {
    let mut parameters = parameters.clone();
    parameters.insert("model".to_owned(), model.into());
    parameters.into()
}
