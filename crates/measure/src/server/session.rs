//! A server as a side's session.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pairproof_abi::{Mode, Outcome, Prompt, Record};
use pairproof_canon::text::counted;
use pairproof_canon::{Context, Digest, Observer, Result, bail, ensure, json};
use pairproof_evidence::captured::{Failures, Isolation, Observed, ServerContext};
use pairproof_import::{HIDDEN, without_private};
use pairproof_runner::server::{Accepted, Attempt, Reply, Request, USUAL_LIMIT};
use pairproof_runner::{Answer, ReplyJournal, Store};

use super::exchange::{ASKED_TWICE, Exchange};
use super::stated::stated;
use super::{Server, replies};
use crate::folder::{JOBS, RunFolder};
use crate::session::{Ask, Asks, ModelName, Session, SideDescription, TaskAnswers};

/// A prompt and a target that any tokenizer keeps apart.
const PROBE: (&str, &str) = ("Monday, Tuesday, Wednesday,", " Thursday, Friday, Saturday");
/// A parameter value shorter than this is not hidden in errors, since it may well be an ordinary word.
const SHORTEST_SECRET: usize = 6;
const NO_LIKELIHOODS: &str = "a metric such as `--metric contains` needs only text, and so does `--metric agreement` with the original model's files as the baseline";

pub(crate) struct ServerSession<'a> {
    server: &'a Server,
    /// The other side's name, which is part of the journal's key. `None` if there are several subjects.
    other: Option<ModelName>,
    shared: Option<&'a SharedAnswers>,
    store: &'a Store,
    /// The folder that keeps the server's replies if the run is cut off.
    folder: PathBuf,
    observer: &'a dyn Observer,
    /// The exchange with the server, which begins with the check and lasts through all rounds.
    exchange: Option<Exchange<'a>>,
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

/// One ask's requests and what came of them, with each record's repeats in a row.
struct AskReplies {
    /// Each request, or `None` where counting the prompt's tokens failed.
    requests: Vec<Option<Arc<Request>>>,
    attempts: Vec<Attempt>,
}

impl Server {
    pub(crate) fn session<'a>(
        &'a self,
        other: ModelName,
        shared: Option<&'a SharedAnswers>,
        store: &'a Store,
        folder: &RunFolder,
        observer: &'a dyn Observer,
    ) -> ServerSession<'a> {
        ServerSession {
            server: self,
            other: shared.is_none().then_some(other),
            shared,
            store,
            folder: shared.map_or(folder.join(JOBS), |it| it.folder.clone()),
            observer,
            exchange: None,
        }
    }
}

impl Session for ServerSession<'_> {
    fn check(&mut self, tasks: &[Asks]) -> Result<Option<Vec<SideDescription>>> {
        self.spare_larger_run(tasks)?;
        let likelihoods = || tasks.iter().flatten().filter(|ask| ask.mode == Mode::Likelihood);
        let check = || {
            likelihoods().flat_map(|ask| &ask.records).try_for_each(|it| plain(it).map(drop))?;
            likelihoods().next().map_or(Ok(()), |_| self.probe())
        };
        self.blame(check())?;
        self.exchange = Some(self.begin(tasks)?);
        Ok(Some(vec![self.described()?; tasks.len()]))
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
        let Server { settings, accepted: Accepted { parameters, listed, .. }, .. } = self.server;
        let sides = (
            settings.side,
            self.server.name(),
            &settings.client.address.query,
            listed,
            &self.other,
        );
        let run =
            Digest::of_json(&(sides, &**parameters, tasks, self.store.folder.to_string_lossy()))?;
        let journal = self.store.is_used.then(|| ReplyJournal::open(&self.folder, run));
        Ok(Exchange::new(self.server, journal, self.observer))
    }

    /// Fails if the folder holds a larger unfinished run's replies, which this run would remove on finishing.
    fn spare_larger_run(&self, tasks: &[Asks]) -> Result<()> {
        let own: usize = tasks.iter().flatten().map(|ask| ask.records.len() * ask.repeats).sum();
        let kept = ReplyJournal::most_replies(&self.folder);
        // A likelihood takes two requests.
        ensure!(
            kept <= 2 * own, "{}: it holds {} of a larger run that is unfinished, and this one would remove them",
            self.folder.display(), counted(kept, "answer");
            hint: "choose another `--out`, or finish that run with its own command, or remove the folder"
        );
        Ok(())
    }

    /// Fails unless the server really gives the likelihood of a text.
    fn probe(&self) -> Result<()> {
        let (exchange, shared) =
            (Exchange::new(self.server, None, self.observer), &self.server.accepted.parameters);
        let ask =
            |request| exchange.ask(vec![Arc::new(request)]).map(|mut attempts| attempts.remove(0));
        let (prompt, target) = PROBE;
        let scored = match ask(Request::count(shared, prompt)).hint(NO_LIKELIHOODS)? {
            Ok(reply) => {
                ask(Request::likelihood(shared, prompt, target, reply.prompt_tokens.unwrap_or(0)))?
            }
            failed => failed,
        };
        if let Err(cause) = scored {
            bail!("the server gives no likelihoods: {cause}"; hint: "{NO_LIKELIHOODS}");
        }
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
            Mode::Likelihood => self.likelihoods(exchange, ask),
            Mode::Generation { max_tokens, stop } => self.answers(exchange, ask, *max_tokens, stop),
        };
        let mut asked = asks.iter().map(ask).collect::<Result<Vec<_>>>()?;
        let (_, secrets) = stated(&self.server.accepted.parameters);
        for error in
            asked.iter_mut().flat_map(|it| &mut it.attempts).filter_map(|it| it.as_mut().err())
        {
            let secrets = secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET);
            *error = without_private(
                &secrets.fold(error.clone(), |text, secret| text.replace(secret, HIDDEN)),
            );
        }

        // Repeat the first requests last and never keep them, so they also reveal a server change on resuming.
        let first = asked[0].requests.iter().zip(&asked[0].attempts);
        let first =
            first.filter_map(|(request, attempt)| request.clone().zip(attempt.as_ref().ok()));
        let count = if self.server.is_greedy() { ASKED_TWICE } else { 0 };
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
        Ok(TaskAnswers { described: self.described()?, scored, served: Some((observed, context)) })
    }

    fn answers(
        &self,
        exchange: &mut Exchange<'_>,
        ask: &Ask,
        max_tokens: usize,
        stop: &[String],
    ) -> Result<AskReplies> {
        let all = ask
            .records
            .iter()
            .flat_map(|record| (0..ask.repeats).map(move |repeat| (record, repeat)));
        let Accepted { parameters, limit_name, .. } = &self.server.accepted;
        let request = |(record, repeat)| {
            Arc::new(Request::answer(parameters, record, (limit_name, max_tokens), stop, repeat))
        };
        let requests = Vec::from_iter(all.map(request));
        let mut attempts =
            exchange.complete(&ask.activity(self.server.settings.side), &requests)?;
        if ask.roles.agreement.is_some() {
            for attempt in attempts
                .iter_mut()
                .filter(|it| it.as_ref().is_ok_and(|reply| reply.tool_calls.is_some()))
            {
                *attempt =
                    Err("the answer calls a tool, and the baseline can read only text".to_owned());
            }
        }
        Ok(AskReplies { requests: requests.into_iter().map(Some).collect(), attempts })
    }

    /// Only the server knows its tokens, so each prompt is first sent alone, to be counted.
    fn likelihoods(&self, exchange: &mut Exchange<'_>, ask: &Ask) -> Result<AskReplies> {
        let (shared, side) = (&self.server.accepted.parameters, self.server.settings.side);
        let texts = ask.records.iter().map(plain).collect::<Result<Vec<_>>>()?;
        let prompts = BTreeSet::from_iter(texts.iter().map(|(prompt, _)| *prompt));
        let counting =
            Vec::from_iter(prompts.iter().map(|prompt| Arc::new(Request::count(shared, prompt))));
        let counted = exchange.complete(&format!("Counting the {side}'s tokens"), &counting)?;
        let counted = BTreeMap::from_iter(prompts.into_iter().zip(counted));

        let request = |(prompt, target): &(&str, &str)| {
            let count = counted[prompt].as_ref().ok()?.prompt_tokens?;
            Some(Arc::new(Request::likelihood(shared, prompt, target, count)))
        };
        let requests = Vec::from_iter(texts.iter().map(request));
        let possible = Vec::from_iter(requests.iter().flatten().cloned());
        let mut replies = exchange.complete(&ask.activity(side), &possible)?.into_iter();
        let attempt = |((prompt, _), request): (&(&str, &str), &Option<_>)| {
            request.as_ref().and_then(|_| replies.next()).unwrap_or_else(|| counted[prompt].clone())
        };
        Ok(AskReplies { attempts: texts.iter().zip(&requests).map(attempt).collect(), requests })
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

    fn described(&self) -> Result<SideDescription> {
        let Server { settings, accepted, .. } = self.server;
        let Accepted { parameters, limit_name, warnings, .. } = accepted;
        let mut stated: json::Map = json::convert(&stated(parameters).0)?;
        stated.insert("url", without_private(&settings.client.address.base()).as_str().into());
        if *limit_name != USUAL_LIMIT {
            stated.insert("limit_parameter", (*limit_name).into());
        }
        if settings.client.address.query.is_some() {
            stated
                .insert("query", format!("the {}'s own, not shown", settings.side).as_str().into());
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
        result.within(format_args!("{} ({})", self.server.settings.side, self.server.name().label))
    }
}

/// A record's prompt and target, if a server can give their likelihood.
fn plain(record: &Record) -> Result<(&str, &str)> {
    let (Prompt::Text(prompt), None) = (&record.prompt, &record.image) else {
        bail!("a server gives likelihoods only of plain text, and not of chats"; hint: "{NO_LIKELIHOODS}");
    };
    ensure!(
        !prompt.is_empty(),
        "record `{}`: a server gives no likelihood after an empty prompt",
        record.id
    );
    Ok((prompt, record.target.as_deref().unwrap_or_default()))
}

fn scored(ask: &Ask, attempts: Vec<Attempt>) -> Vec<Answer> {
    let mut rest = attempts.into_iter();
    let of_record = |record: &Record| {
        let attempts = Vec::from_iter(rest.by_ref().take(ask.repeats));
        let first = attempts.iter().flatten().next().map(|reply| reply.outcome.clone());
        Answer {
            outcome: Outcome { id: record.id.clone(), ..first.unwrap_or_default() },
            reused: false,
            attempts,
        }
    };
    ask.records.iter().map(of_record).collect()
}
