//! Getting the replies to a run's requests, from an interrupted run's journal or from the server.

use std::sync::Arc;

use pairproof_canon::text::{counted, grouped};
use pairproof_canon::{Digest, Event, Observer, Result, Unit, ensure, error};
use pairproof_evidence::captured::OnError;
use pairproof_runner::ReplyJournal;
use pairproof_runner::server::{Attempt, Request, Terms, ask_all, ask_each, ask_one};

use super::{Server, replies};
use crate::party::Party;

/// This many failures in a row end the run.
const LONGEST_FAILURE: usize = 20;
/// How many requests are sent a second time, to check the server.
pub(super) const ASKED_TWICE: usize = 8;
/// If this many of the requests that are sent again get a different answer, the server has changed.
const FEWEST_CHANGED: usize = 3;

/// One ask's requests and what came of them, with each record's repeats in a row.
pub(super) struct AskReplies {
    /// Each request, or `None` where the request that it depends on failed.
    pub(super) requests: Vec<Option<Arc<Request>>>,
    pub(super) attempts: Vec<Attempt>,
}

pub(super) struct Exchange<'a> {
    server: &'a Server,
    observer: &'a dyn Observer,
    journal: Option<ReplyJournal>,
    /// How many replies have come from the journal, and how many from the server.
    pub(super) resumed: usize,
    received: usize,
    /// Whether some of the journal's results have been compared with what the server gives now.
    pub(super) is_checked: bool,
    /// Whether the requests are probes, whose failures are findings and end nothing.
    pub(super) expects_refusals: bool,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(
        server: &'a Server,
        journal: Option<ReplyJournal>,
        observer: &'a dyn Observer,
    ) -> Self {
        Self {
            server,
            observer,
            journal,
            resumed: 0,
            received: 0,
            is_checked: false,
            expects_refusals: false,
        }
    }

    /// The terms of a request that needs no list of tokens.
    pub(super) fn terms(&self) -> &'a Terms {
        self.server.terms(false)
    }

    pub(super) fn party(&self) -> Party {
        self.server.settings.party
    }

    /// Fails if the user has cancelled the run.
    pub(super) fn proceed(&self) -> Result<()> {
        self.observer.proceed()
    }

    /// Each request's reply or error. Replies are written to the journal as they arrive.
    pub(super) fn complete(
        &mut self,
        activity: &str,
        requests: &[Arc<Request>],
    ) -> Result<Vec<Attempt>> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let (side, observer) = (self.party(), self.observer);
        let digests = requests.iter().map(|it| it.digest()).collect::<Result<Vec<_>>>()?;
        self.check_unchanged(requests, &digests)?;
        let earlier = |digest: &_| self.journal.as_ref()?.earlier(*digest).cloned().map(Ok);
        let mut attempts = Vec::from_iter(digests.iter().map(earlier));
        let pending = Vec::from_iter((0..requests.len()).filter(|at| attempts[*at].is_none()));
        let had = requests.len() - pending.len();
        self.resumed += had;
        if had > 0 {
            observer.event(Event::Note(&format!(
                "Continuing the {side}: it answered {} of {} before this run was cut off. If the server has changed since, pass `--fresh`.",
                grouped(had), counted(requests.len(), "request")
            )));
        }

        observer.event(Event::Begin {
            activity,
            total: pending.len() as u64,
            unit: Unit::Requests,
        });
        let (server, mut has_failed) = (self.server, vec![false; pending.len()]);
        let rest = pending.iter().map(|at| Arc::clone(&requests[*at])).collect();
        let asked = ask_all(&server.client, rest, observer, |at, attempt| {
            has_failed[at] = attempt.is_err();
            match &attempt {
                Ok(reply) => {
                    self.received += 1;
                    observer.event(Event::Tokens(reply.completion_tokens.unwrap_or(0)));
                    self.journal
                        .iter_mut()
                        .try_for_each(|it| it.keep(digests[pending[at]], reply))?;
                }
                Err(_) if self.expects_refusals => {}
                Err(cause) => self.check_hope(&has_failed, at, cause)?,
            }
            observer.event(Event::Advance(1));
            attempts[pending[at]] = Some(attempt);
            Ok(())
        });
        if asked.is_err() && self.journal.is_some() && self.resumed + self.received > 0 {
            let kept = counted(self.resumed + self.received, "answer");
            observer.event(Event::Note(&format!(
                "Kept {kept} of the {side}: the same command continues."
            )));
        }
        asked?;
        observer.event(Event::End);
        attempts.into_iter().collect::<Option<_>>().ok_or_else(|| error!("a request was lost"))
    }

    /// Sends these requests, without using the journal or reporting progress.
    pub(super) fn ask(&self, requests: Vec<Arc<Request>>) -> Result<Vec<Attempt>> {
        ask_each(&self.server.client, requests, self.observer)
    }

    pub(super) fn ask_one(&self, request: Request) -> Result<Attempt> {
        ask_one(&self.server.client, request, self.observer)
    }

    /// Before the first replies are taken from the journal, discards it if the server has plainly changed.
    fn check_unchanged(&mut self, requests: &[Arc<Request>], digests: &[Digest]) -> Result<()> {
        let Some(journal) = self.journal.as_ref().filter(|_| !self.is_checked) else {
            return Ok(());
        };
        let had =
            requests.iter().zip(digests).filter(|(request, _)| request.is_repeatable()).filter_map(
                |(request, digest)| Some((Arc::clone(request), journal.earlier(*digest)?)),
            );
        let (requests, before): (Vec<_>, Vec<_>) = had.take(ASKED_TWICE).unzip();
        let now = self.ask(requests)?;
        // Replies that only count tokens have no outcome, so they do not complete the check.
        self.is_checked = before.iter().any(|reply| reply.outcome != Default::default());
        let changed = before.iter().zip(&now).filter(|(before, now)| {
            now.as_ref().is_ok_and(|now| replies::is_far_from(before, now))
        });
        if !before.is_empty() && changed.count() >= FEWEST_CHANGED.min(before.len()) {
            let side = self.party();
            let text = format!(
                "The {side} answers otherwise than before this run was cut off, so it is asked everything again."
            );
            self.observer.event(Event::Warning(&text));
            self.journal.iter_mut().try_for_each(ReplyJournal::discard)?;
        }
        Ok(())
    }

    /// Fails if going on is useless after request `at` has failed. Failures are counted in the order of the
    /// requests, not of arrival, since failures come back sooner than answers do.
    fn check_hope(&self, has_failed: &[bool], at: usize, cause: &str) -> Result<()> {
        let is_start_lost = has_failed.iter().take(LONGEST_FAILURE).all(|it| *it);
        ensure!(
            self.resumed + self.received > 0 || !is_start_lost, "no request succeeds: {cause}";
            hint: "if the server refuses a parameter, leave it out, as in `--request-option max_tokens=null`"
        );
        let near = &has_failed
            [at.saturating_sub(LONGEST_FAILURE)..has_failed.len().min(at + LONGEST_FAILURE)];
        ensure!(
            self.server.settings.on_error != OnError::Block || near.split(|it| !it).all(|row| row.len() < LONGEST_FAILURE),
            "{LONGEST_FAILURE} requests in a row failed: {cause}";
            hint: "mend that, or go on without these answers by `--on-error drop` or `--on-error zero`"
        );
        Ok(())
    }
}
