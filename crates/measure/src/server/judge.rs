//! A judge that is a server.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use pairproof_abi::Record;
use pairproof_canon::json::{self, Map};
use pairproof_canon::{Context, Digest, Event, Observer, Result};
use pairproof_evidence::captured::ServerContext;
use pairproof_evidence::judged::{JudgeReply, LETTERS};
use pairproof_import::without_private;
use pairproof_runner::ReplyJournal;
use pairproof_runner::server::{Asking, Attempt, Listing, OwnRequest, Reply, Request, Terms};

use super::exchange::Exchange;
use super::stated::stated;
use super::{Server, ServerSettings, replies};
use crate::session::{Asker, JudgeIdentity, REASON_TOKENS};

/// The most tokens of a verdict, which must be among them for its probabilities to count.
const VERDICT_TOKENS: usize = 12;
/// The most tokens for a judge that has not come to its verdict within those.
const WORDY_TOKENS: usize = 1024;
const REASONING_TOKENS: usize = 4096;

pub(crate) struct ServerJudge<'a> {
    server: Server,
    settings: Map,
    /// The folder that keeps the replies if the run is cut off.
    journal: Option<PathBuf>,
    /// The models that the replies have named.
    models: RefCell<BTreeSet<String>>,
    observer: &'a dyn Observer,
}

impl<'a> ServerJudge<'a> {
    pub(crate) fn new(
        settings: &ServerSettings,
        journal: Option<PathBuf>,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let mut server = Server::connect(settings, None, observer)?;
        // After its reasoning, a model is all but sure of its letter.
        if !server.reasons()
            && let Some(reason) = server.try_listing(Listing::Beside, &[], observer)?
        {
            observer.event(Event::Note(&reason));
        }
        let settings = json::convert(&stated(&server.terms(true).parameters).0)?;
        Ok(Self { server, settings, journal, models: RefCell::default(), observer })
    }

    fn ask(
        &self,
        activity: &str,
        records: &[&Record],
        terms: &Terms,
        limit: usize,
    ) -> Result<Vec<Attempt>> {
        if records.is_empty() {
            return Ok(Vec::new());
        }
        let server = &self.server;
        let run =
            (server.name().digest, &server.settings.client.address.query, &server.accepted.listed);
        let run = Digest::of_json(&run)?;
        let journal = self.journal.as_ref().map(|folder| ReplyJournal::open(folder, run));
        let mut exchange = Exchange::new(server, journal, self.observer);
        // The evidence names each model that has replied, so no request is sent again to notice a change.
        exchange.is_checked = true;
        let (own, max_tokens) =
            (&OwnRequest::default(), if server.reasons() { REASONING_TOKENS } else { limit });
        let request = |record: &&Record| {
            Arc::new(Request::answer(
                terms,
                Asking { record, own, max_tokens, stop: &[], repeat: 0 },
            ))
        };
        let attempts = exchange.complete(activity, &Vec::from_iter(records.iter().map(request)));
        self.observer.proceed()?;
        attempts.within(server.settings.place())
    }
}

impl Asker for ServerJudge<'_> {
    fn vote(&self, records: &[Record]) -> Result<Vec<JudgeReply>> {
        let (terms, all) = (self.server.terms(true), Vec::from_iter(records));
        let mut attempts = self.ask("Judging", &all, terms, VERDICT_TOKENS)?;
        let is_unfinished = |at: &usize| {
            let reply = read(&attempts[*at]);
            reply.cut_off && reply.for_first().is_none() && !self.server.reasons()
        };
        let unfinished = Vec::from_iter((0..all.len()).filter(is_unfinished));
        let again = Vec::from_iter(unfinished.iter().map(|at| all[*at]));
        let finished =
            self.ask("Letting the judge finish", &again, self.server.terms(false), WORDY_TOKENS)?;
        unfinished.into_iter().zip(finished).for_each(|(at, attempt)| attempts[at] = attempt);
        let answered = Vec::from_iter(attempts.iter().flatten());
        self.models.borrow_mut().extend(replies::names(&answered, |it| &it.model));
        Ok(attempts.iter().map(read).collect())
    }

    fn write(&self, records: &[Record]) -> Result<Vec<Option<String>>> {
        let terms = self.server.terms(false);
        let attempts =
            self.ask("Asking the judge why", &Vec::from_iter(records), terms, REASON_TOKENS);
        // The verdict does not need the reasons.
        self.observer.proceed()?;
        Ok(attempts.into_iter().flatten().map(|it| it.ok()?.outcome.output).collect())
    }

    fn identity(&self) -> JudgeIdentity {
        JudgeIdentity {
            name: self.server.name(),
            provider: ServerContext::PROVIDER.to_owned(),
            settings: self.settings.clone(),
            models: self.models.borrow().iter().cloned().collect(),
        }
    }
}

fn read(attempt: &Attempt) -> JudgeReply {
    match attempt {
        Err(cause) => JudgeReply { error: Some(without_private(cause)), ..JudgeReply::default() },
        Ok(reply) => JudgeReply {
            text: Some(reply.outcome.output.clone().unwrap_or_default()),
            cut_off: reply.outcome.cut_off,
            probabilities: probabilities(reply),
            error: None,
        },
    }
}

/// Each letter's probability, at the first step that takes one.
fn probabilities(reply: &Reply) -> Option<[f64; 2]> {
    let is =
        |text: &str, letter: &str| text.trim_matches(|it: char| !it.is_alphanumeric()) == letter;
    let mut steps = reply.steps.iter().take(VERDICT_TOKENS);
    let step = steps.find(|step| LETTERS.iter().any(|letter| is(&step.taken.text, letter)))?;
    Some(LETTERS.map(|letter| {
        step.listed
            .iter()
            .filter(|it| is(&it.text, letter))
            .fold(0.0, |sum, it| sum + it.probability())
    }))
}
