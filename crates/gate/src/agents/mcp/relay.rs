//! The lines in both directions, and the requests that are in flight between them.

use std::collections::BTreeMap;
use std::io::{BufRead, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pairproof_canon::json::{Map, Value};
use pairproof_canon::{Digest, Result, error};
use pairproof_decision::{Envelope, Input, ToolResult, Verdict};

use super::message::{
    self, FromClient, INTERNAL_ERROR, INVALID_REQUEST, Invalid, LINE_LIMIT, RequestId, Response,
};
use crate::decisions::Guard;
use crate::lines::Lines;

pub(super) struct Relay {
    pub(super) guard: Guard,
    /// The input that is cloned for each call, and then given that call's tool and arguments.
    pub(super) template: Input,
    pub(super) to_client: Mutex<Box<dyn Write + Send>>,
    pub(super) warn: fn(&str),
    /// The unanswered requests. `None` once the server is gone.
    pub(super) in_flight: Mutex<Option<BTreeMap<RequestId, Flight>>>,
    /// Whether a server line is being written to the client and the log.
    pub(super) is_passing_on: AtomicBool,
}

/// A request that the server has not answered.
pub(super) struct Flight {
    /// For a call, the decision that allowed it.
    allowed: Option<Envelope>,
    is_cancelled: bool,
}

impl Relay {
    /// Relays client lines until the client's stream ends, or the server stops reading.
    pub(super) fn serve_client(&self, client: impl BufRead, mut server: impl Write) -> Result<()> {
        let mut lines = Lines::new(client, LINE_LIMIT);
        while let Some((_, mut line)) = lines.next()? {
            if !line.ends_with(b"\n") {
                line.push(b'\n');
            }
            match self.intercept(&line) {
                Some(reply) => self.tell_client(&reply)?,
                None => server.write_all(&line)?,
            }
        }
        Ok(())
    }

    /// Relays server lines until the server's stream ends, or the client stops reading.
    pub(super) fn serve_server(&self, mut server: impl BufRead) -> Result<()> {
        loop {
            let mut line = Vec::new();
            self.is_passing_on.store(false, Ordering::Relaxed);
            server.read_until(b'\n', &mut line)?;
            self.is_passing_on.store(true, Ordering::Relaxed);
            // Drop an unfinished line, which would corrupt the next line that the client gets.
            if !line.ends_with(b"\n") {
                return Ok(());
            }
            let answered = Response::parse(&line).and_then(|response| {
                let flight = locked(&self.in_flight).as_mut()?.remove(&response.id)?;
                Some((flight.allowed?, response.failure))
            });
            let told = self.tell_client(&line);
            if let Some((allowed, failure)) = answered {
                let digest = Digest::of(line.trim_ascii_end()).to_string();
                self.attach(
                    &allowed,
                    Value::object([("response", Value::String(digest))]),
                    failure,
                );
            }
            told?;
        }
    }

    /// Whether the client still waits for an answer.
    pub(super) fn is_awaited(&self) -> bool {
        locked(&self.in_flight).iter().flatten().any(|(_, flight)| !flight.is_cancelled)
    }

    /// Answers every request that the server has left open. Returns whether there was one.
    pub(super) fn abandon(&self) -> bool {
        const GONE: &str = "the server ended before it answered, and may have done the work";
        let mut open = locked(&self.in_flight).take().unwrap_or_default();
        open.retain(|_, flight| !flight.is_cancelled);
        for (id, flight) in &open {
            flight.allowed.iter().for_each(|it| self.attach(it, Value::Null, Some(GONE)));
            // The client may be gone too.
            let _ = self.tell_client(&message::failure(Some(id), INTERNAL_ERROR, GONE));
        }
        !open.is_empty()
    }

    /// The proxy's own reply if the line must not reach the server, or `None` to forward the line.
    fn intercept(&self, line: &[u8]) -> Option<Vec<u8>> {
        let (id, call) = match FromClient::parse(line) {
            Ok(FromClient::Call { id, tool, arguments }) => (id, Some((tool, arguments))),
            Ok(FromClient::Request(id)) => (id, None),
            Ok(FromClient::Cancellation(id)) => {
                self.cancel(&id);
                return None;
            }
            Ok(FromClient::Other) => return None,
            Err(invalid) => return Some(self.reject(line, &invalid)),
        };
        if locked(&self.in_flight).as_ref().is_some_and(|open| open.contains_key(&id)) {
            let error = error!("a request with this id is in flight");
            return Some(
                self.reject(line, &Invalid { id: Some(id), code: INVALID_REQUEST, error }),
            );
        }
        let judged = call.map(|(tool, arguments)| self.judge(&tool, arguments));
        let allowed = match judged.transpose() {
            Ok(allowed) => allowed,
            Err(objection) if self.guard.dry_run => {
                (self.warn)(&format!("But for `--dry-run`: {objection}"));
                None
            }
            Err(objection) => return Some(message::refusal(&id, &objection)),
        };
        let mut in_flight = locked(&self.in_flight);
        let Some(open) = in_flight.as_mut() else {
            return Some(message::failure(Some(&id), INTERNAL_ERROR, "the server has ended"));
        };
        open.insert(id, Flight { allowed, is_cancelled: false });
        None
    }

    /// The decision that allows a call, or else why it is refused.
    fn judge(&self, tool: &str, arguments: Map) -> Result<Envelope, String> {
        let decide = || {
            let mut input = self.template.clone();
            input.action.name = tool.parse()?;
            input.action.arguments = arguments;
            self.guard.decide(&input)
        };
        match decide() {
            Ok(decided) if decided.envelope.ir().gate.verdict == Verdict::Allow => {
                Ok(decided.envelope)
            }
            Ok(decided) => Err(self.guard.objection(&decided, false)),
            Err(fault) => {
                Err(format!("Pairproof refused the call, since it could not decide: {fault}"))
            }
        }
    }

    fn reject(&self, line: &[u8], invalid: &Invalid) -> Vec<u8> {
        let reason = format!("Pairproof did not pass this message on: {}", invalid.error);
        (self.warn)(&reason);
        if let Err(fault) = Input::unreadable(line).and_then(|input| self.guard.decide(&input)) {
            (self.warn)(&format!("That was not logged: {fault}"));
        }
        message::failure(invalid.id.as_ref(), invalid.code, &reason)
    }

    /// Marks a request as cancelled. The request stays in flight, since the server may still finish it.
    fn cancel(&self, id: &RequestId) {
        let allowed = locked(&self.in_flight).as_mut().and_then(|open| {
            let flight = open.get_mut(id).filter(|flight| !flight.is_cancelled)?;
            flight.is_cancelled = true;
            flight.allowed.clone()
        });
        if let Some(allowed) = allowed {
            self.attach(&allowed, Value::Null, Some("the client cancelled it"));
        }
    }

    /// Logs a call's result. The call has already run, so a failure to log only gives a warning.
    fn attach(&self, allowed: &Envelope, output: Value, failure: Option<&str>) {
        let actions = &allowed.ir().decision.proposed_actions;
        let tool = actions.first().map_or("", |action| &action.action_id);
        let result = ToolResult::new(tool, output, failure.map(str::to_owned));
        if let Err(fault) = allowed.with_results(&[result]).and_then(|it| self.guard.record(&it)) {
            (self.warn)(&format!("The result of a call was not logged: {fault}"));
        }
    }

    fn tell_client(&self, line: &[u8]) -> Result<()> {
        let mut client = locked(&self.to_client);
        Ok(client.write_all(line).and_then(|()| client.flush())?)
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
