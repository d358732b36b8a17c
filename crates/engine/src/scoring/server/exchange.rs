//! Getting the replies to a run's requests: those that it had before it was cut off, and the others.

use std::sync::Arc;

use pairproof_canon::text::{counted, grouped};
use pairproof_canon::{Result, ensure, error};
use pairproof_runner::server::{Attempt, Request, ask_all};
use pairproof_runner::{Event, Observer, ReplyJournal, Unit};

use super::Server;
use crate::OnError;

/// So many failures in a row end the run.
const LONGEST_FAILURE: usize = 20;

pub(super) struct Exchange<'a> {
    server: &'a Server,
    observer: &'a dyn Observer,
    journal: Option<ReplyJournal>,
    /// How many replies have come from the journal, and how many from the server.
    pub(super) resumed: usize,
    received: usize,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(
        server: &'a Server,
        journal: Option<ReplyJournal>,
        observer: &'a dyn Observer,
    ) -> Self {
        Self { server, observer, journal, resumed: 0, received: 0 }
    }

    /// What came of each request. Replies are kept as they come in.
    pub(super) fn complete(
        &mut self,
        activity: &str,
        requests: &[Arc<Request>],
    ) -> Result<Vec<Attempt>> {
        let (side, observer) = (self.server.settings.side, self.observer);
        let digests = requests.iter().map(|it| it.digest()).collect::<Result<Vec<_>>>()?;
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
        let (server, mut failures) = (self.server, 0);
        let rest = pending.iter().map(|at| Arc::clone(&requests[*at])).collect();
        let asked = ask_all(&server.client, rest, observer, |at, attempt| {
            failures = if attempt.is_ok() { 0 } else { failures + 1 };
            match &attempt {
                Ok(reply) => {
                    self.received += 1;
                    observer.event(Event::Tokens(reply.completion_tokens.unwrap_or(0)));
                    self.journal
                        .iter_mut()
                        .try_for_each(|it| it.keep(digests[pending[at]], reply))?;
                }
                Err(cause) => self.check_hope(failures, pending.len(), cause)?,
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

    /// What comes of these requests now, without the journal or any progress.
    pub(super) fn ask(&self, requests: Vec<Arc<Request>>) -> Result<Vec<Attempt>> {
        let mut attempts = vec![Err(String::new()); requests.len()];
        ask_all(&self.server.client, requests, self.observer, |at, attempt| {
            attempts[at] = attempt;
            Ok(())
        })?;
        Ok(attempts)
    }

    /// Fails if there is no use in going on after so many failures in a row.
    fn check_hope(&self, failures: usize, total: usize, cause: &str) -> Result<()> {
        ensure!(
            self.resumed + self.received > 0 || failures < LONGEST_FAILURE.min(total),
            "every request fails: {cause}"
        );
        ensure!(
            self.server.settings.on_error != OnError::Block || failures < LONGEST_FAILURE,
            "{failures} requests in a row failed: {cause}";
            hint: "mend the server, or go on without these answers by `--on-error drop` or `--on-error zero`"
        );
        Ok(())
    }
}
