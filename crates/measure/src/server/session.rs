//! A server as a side's session.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pairproof_abi::{Mode, Outcome, Record};
use pairproof_canon::text::counted;
use pairproof_canon::{Context, Digest, Observer, Result, ensure, json};
use pairproof_evidence::Side;
use pairproof_evidence::captured::{Failures, Isolation, Observed, ServerContext};
use pairproof_import::without_private;
use pairproof_runner::server::{
    Accepted, Asking, Attempt, OwnRequest, Reply, Request, USUAL_LIMIT,
};
use pairproof_runner::{Answer, ReplyJournal, Store};

use super::exchange::{ASKED_TWICE, AskReplies, Exchange};
use super::likelihoods::Route;
use super::stated::stated;
use super::{Server, replies};
use crate::folder::{JOBS, RunFolder};
use crate::session::{Ask, Asks, ModelName, Session, SideDescription, TaskAnswers};

pub(crate) struct ServerSession<'a> {
    server: &'a Server,
    side: Side,
    /// The other side's name, which is part of the journal's key. `None` if there are several subjects.
    other: Option<ModelName>,
    shared: Option<&'a SharedAnswers>,
    store: &'a Store,
    /// The folder that keeps the server's replies if the run is cut off.
    folder: PathBuf,
    observer: &'a dyn Observer,
    /// The exchange with the server, which begins with the check and lasts through all rounds.
    exchange: Option<Exchange<'a>>,
    /// How the server gives likelihoods, once that has been checked.
    route: Option<Route>,
}

/// A baseline server's answers, for all the subjects of one run.
pub struct SharedAnswers {
    /// The folder that keeps the server's replies if the run is cut off.
    folder: PathBuf,
    /// Each task's answers, by the digest of the task's asks.
    answers: RefCell<BTreeMap<Digest, TaskAnswers>>,
}

impl SharedAnswers {
    /// Keeps the answers in this folder.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, answers: RefCell::default() }
    }
}

impl Server {
    pub(crate) fn session<'a>(
        &'a self,
        side: Side,
        other: ModelName,
        shared: Option<&'a SharedAnswers>,
        store: &'a Store,
        folder: &RunFolder,
        observer: &'a dyn Observer,
    ) -> ServerSession<'a> {
        ServerSession {
            server: self,
            side,
            other: shared.is_none().then_some(other),
            shared,
            store,
            folder: shared.map_or(folder.join(JOBS), |it| it.folder.clone()),
            observer,
            exchange: None,
            route: None,
        }
    }
}

impl Session for ServerSession<'_> {
    fn check(&mut self, tasks: &[Asks]) -> Result<Option<Vec<SideDescription>>> {
        self.spare_larger_run(tasks)?;
        let exchange = self.begin(tasks)?;
        let likelihoods =
            Vec::from_iter(tasks.iter().flatten().filter(|ask| ask.mode == Mode::Likelihood));
        let route = (!likelihoods.is_empty()).then(|| Route::find(&exchange, &likelihoods));
        (self.route, self.exchange) = (self.blame(route.transpose())?, Some(exchange));
        tasks.iter().map(|asks| self.described(asks)).collect::<Result<_>>().map(Some)
    }

    fn answer(&mut self, tasks: &[Asks]) -> Result<Vec<TaskAnswers>> {
        let mut exchange = self.exchange.take().map_or_else(|| self.begin(tasks), Ok)?;
        let answered = tasks.iter().map(|asks| self.task_once(&mut exchange, asks)).collect();
        self.exchange = Some(exchange);
        self.blame(answered)
    }
}

impl<'a> ServerSession<'a> {
    /// Opens the exchange for these tasks, with any replies that an interrupted run left.
    fn begin(&self, tasks: &[Asks]) -> Result<Exchange<'a>> {
        let Server { settings, accepted: Accepted { terms, listed, .. }, .. } = self.server;
        let sides = (
            self.side,
            self.server.name().digest,
            &settings.client.address.query,
            listed,
            &self.other,
        );
        let run = Digest::of_json(&(
            sides,
            &terms.parameters,
            tasks,
            self.store.folder.to_string_lossy(),
        ))?;
        let journal = self.store.is_used.then(|| ReplyJournal::open(&self.folder, run));
        let mut exchange = Exchange::new(self.server, journal, self.observer);
        exchange.expects_refusals = are_probes(tasks);
        Ok(exchange)
    }

    /// Fails if the folder holds a larger unfinished run's replies, which this run would remove on finishing.
    fn spare_larger_run(&self, tasks: &[Asks]) -> Result<()> {
        let own: usize = tasks
            .iter()
            .flatten()
            .map(|ask| ask.records.len() * ask.repeats.baseline.max(ask.repeats.subject))
            .sum();
        let kept = ReplyJournal::most_replies(&self.folder);
        // A likelihood takes up to three requests, and the check-up goes on after its probes.
        ensure!(
            kept <= 3 * own || are_probes(tasks), "{}: it holds {} of a larger run that is unfinished, and this one would remove them",
            self.folder.display(), counted(kept, "answer");
            hint: "choose another `--out`, or finish that run with its own command, or remove the folder"
        );
        Ok(())
    }

    fn task_once(&self, exchange: &mut Exchange<'_>, asks: &[Ask]) -> Result<TaskAnswers> {
        let Some(shared) = self.shared else { return self.task(exchange, asks) };
        // Two tasks may have identical asks, and each must get its own answers, so the key includes the task.
        let key = Digest::of_json(&(asks, &asks[0].task))?;
        if let Some(answered) = shared.answers.borrow().get(&key) {
            return Ok(answered.clone());
        }
        let answered = self.task(exchange, asks)?;
        shared.answers.borrow_mut().insert(key, answered.clone());
        Ok(answered)
    }

    fn task(&self, exchange: &mut Exchange<'_>, asks: &[Ask]) -> Result<TaskAnswers> {
        let resumed_before = exchange.resumed;
        let ask = |ask: &Ask| match &ask.mode {
            Mode::Likelihood => self.route.as_ref().unwrap_or(&Route::Text).ask(exchange, ask),
            Mode::Generation { max_tokens, stop } => self.answers(exchange, ask, *max_tokens, stop),
        };
        let mut asked = asks.iter().map(ask).collect::<Result<Vec<_>>>()?;
        for error in
            asked.iter_mut().flat_map(|it| &mut it.attempts).filter_map(|it| it.as_mut().err())
        {
            *error = without_private(error);
        }

        // Repeat the first requests last and never keep them, so they also reveal a server change on resuming.
        let first = asked[0].requests.iter().zip(&asked[0].attempts);
        let first =
            first.filter_map(|(request, attempt)| request.clone().zip(attempt.as_ref().ok()));
        let count = if asks[0].is_probe { 0 } else { ASKED_TWICE };
        let first = first.filter(|(request, _)| request.is_repeatable());
        let (requests, first): (Vec<_>, Vec<_>) = first.take(count).unzip();
        let second = exchange.ask(requests)?;
        let pairs = first
            .into_iter()
            .zip(&second)
            .filter_map(|(one, other)| Some((one, other.as_ref().ok()?)));
        let pairs = Vec::from_iter(pairs);

        let mut all =
            Vec::from_iter(asked.iter().flat_map(|it| &it.attempts).chain(&second).flatten());
        all.sort_by_key(|reply| reply.sent);
        let context = ServerContext {
            failures: Failures { on_error: self.server.settings.on_error, ..Failures::default() },
            models: replies::names(&all, |reply| &reply.model),
            fingerprints: replies::names(&all, |reply| &reply.fingerprint),
            providers: replies::names(&all, |reply| &reply.provider),
            twice: (!pairs.is_empty()).then(|| replies::compare_twice(&pairs)),
            resumed: exchange.resumed - resumed_before,
        };
        let observed = self.observed(&context, all.first().copied());
        let scored =
            asks.iter().zip(asked).map(|(ask, asked)| scored(ask, asked.attempts)).collect();
        Ok(TaskAnswers {
            described: self.described(asks)?,
            scored,
            served: Some((observed, context)),
        })
    }

    fn answers(
        &self,
        exchange: &mut Exchange<'_>,
        ask: &Ask,
        max_tokens: usize,
        stop: &[String],
    ) -> Result<AskReplies> {
        let (side, none) = (self.side, OwnRequest::default());
        let (count, repeats) = (ask.records.len(), ask.repeats[side]);
        // A record's repeats are sent far apart: in one batch they would differ less than on two servers.
        let request = |at: usize| {
            let own = ask.requests.get(at % count).unwrap_or(&none);
            let asking = Asking {
                record: &ask.records[at % count],
                own,
                max_tokens,
                stop,
                repeat: at / count,
            };
            Arc::new(Request::answer(self.server.terms(ask.lists_tokens), asking))
        };
        let requests = Vec::from_iter((0..count * repeats).map(request));
        let attempts = exchange.complete(&ask.activity(exchange.party()), &requests)?;
        let mut all = Vec::from_iter(requests.into_iter().map(Some).zip(attempts).enumerate());
        all.sort_by_key(|(at, _)| at % count);
        let usable = |(_, (request, attempt)): (_, (_, Attempt))| {
            (request, attempt.and_then(|it| check_usable(ask, it)))
        };
        let (requests, attempts) = all.into_iter().map(usable).unzip();
        Ok(AskReplies { requests, attempts })
    }

    fn observed(&self, context: &ServerContext, first: Option<&Reply>) -> Observed {
        let (address, end) = (&self.server.settings.client.address, SystemTime::now());
        let start =
            first.and_then(|it| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(it.sent)));
        Observed {
            host: address.host().to_owned(),
            url: without_private(&address.base()),
            requested_model: without_private(&self.server.accepted.model),
            model: context.models.first().cloned(),
            fingerprint: context.fingerprints.first().cloned(),
            window: [start.unwrap_or(end).min(end), end]
                .map(|it| humantime::format_rfc3339_seconds(it).to_string()),
        }
    }

    fn described(&self, asks: &[Ask]) -> Result<SideDescription> {
        let Server { settings, accepted: Accepted { terms, warnings, .. }, .. } = self.server;
        let mut listing =
            self.server.terms(asks.iter().any(|it| it.lists_tokens)).parameters.clone();
        listing.retain(|name, value| terms.parameters.get(name) != Some(value));
        let [mut stated, listing]: [json::Map; 2] =
            [json::convert(&stated(&terms.parameters).0)?, json::convert(&listing)?];
        if !listing.is_empty() {
            stated.insert("for_probabilities", json::Value::Object(listing));
        }
        if let Some(Route::Ids(_)) = &self.route {
            stated.insert("likelihoods", "by token ids".into());
            if let Some(turn_end) = asks.iter().find_map(|it| it.roles.turn_end) {
                stated.insert("turn_end", json::convert(&turn_end)?);
            }
        }
        stated.insert("url", without_private(&settings.client.address.base()).as_str().into());
        if terms.limit_name != USUAL_LIMIT {
            stated.insert("limit_parameter", terms.limit_name.into());
        }
        if settings.client.address.query.is_some() {
            stated.insert("query", format!("the {}'s own, not shown", self.side).as_str().into());
        }
        Ok(SideDescription {
            provider: ServerContext::PROVIDER.to_owned(),
            provider_version: "v1".to_owned(),
            backend: None,
            program: None,
            tokenizer: self.server.name().digest,
            settings: stated,
            isolation: Isolation { files: false, network: false },
            warnings: warnings.clone(),
            doubts: Vec::new(),
            tokens: Vec::new(),
            facts: None,
            first_prompt: None,
            prompt_tokens: Vec::new(),
        })
    }

    fn blame<T>(&self, result: Result<T>) -> Result<T> {
        self.observer.proceed()?;
        result.within(format_args!("{} ({})", self.side, self.server.name().label))
    }
}

fn are_probes(tasks: &[Asks]) -> bool {
    tasks.iter().flatten().any(|ask| ask.is_probe)
}

/// The reply, unless its ask cannot be scored from it.
fn check_usable(ask: &Ask, reply: Reply) -> Attempt {
    match (&reply.tool_calls, ask.lists_tokens) {
        (Some(_), false) if ask.roles.agreement.is_some() => {
            Err("the answer calls a tool, and the baseline can read only text".to_owned())
        }
        // Some services list no tokens for a call.
        (None, true) if reply.steps.is_empty() && !ask.is_probe => {
            Err("the reply has no `top_logprobs`".to_owned())
        }
        _ => Ok(reply),
    }
}

fn scored(ask: &Ask, attempts: Vec<Attempt>) -> Vec<Answer> {
    let repeats = attempts.len() / ask.records.len().max(1);
    let mut rest = attempts.into_iter();
    let of_record = |record: &Record| {
        let attempts = Vec::from_iter(rest.by_ref().take(repeats));
        let first = attempts.iter().flatten().next().map(|reply| reply.outcome.clone());
        Answer {
            outcome: Outcome { id: record.id.clone(), ..first.unwrap_or_default() },
            attempts,
            ..Answer::default()
        }
    };
    ask.records.iter().map(of_record).collect()
}
