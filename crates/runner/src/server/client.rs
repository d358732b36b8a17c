//! One request, tried until it is answered or cannot be.

use std::io::{ErrorKind as Io, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pairproof_canon::files::MIB;
use pairproof_canon::text::shortened;
use pairproof_canon::{Digest, Error, ErrorKind, Event, Observer, Result, error};
use pairproof_evidence::served::Timing;
use serde::Deserialize;
use serde_json::Value;
use ureq::http::{HeaderMap, StatusCode, header};
use ureq::{Agent, Timeout};

use super::models::ModelList;
use super::refusal::Refusal;
use super::secrets::Secrets;
use super::{Address, ApiKey, Header, Stream};
use crate::http::retry_after;

/// How the cause of a request begins whose stream did not add up to a reply.
pub const BROKEN_STREAM: &str = "the stream is broken";
const REPLY_LIMIT: u64 = 16 * MIB;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for a longer wait ends the run, which can be resumed.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);
/// How often a wait checks whether it has been cancelled.
pub(super) const TICK: Duration = Duration::from_millis(50);

/// How a server is asked.
#[derive(Clone, Debug)]
pub struct ClientSettings {
    /// The server's address.
    pub address: Address,
    /// The server's API key.
    pub key: Option<ApiKey>,
    /// Further headers of each request.
    pub headers: Vec<Header>,
    /// The texts of request options that no message may repeat.
    pub private_texts: Vec<String>,
    /// The most requests at once.
    pub concurrency: usize,
    /// How often a request is sent again.
    pub retries: u32,
    /// How long one request may take.
    pub timeout: Duration,
}

/// The connections to one server.
pub struct Client {
    pub(super) settings: ClientSettings,
    agent: Agent,
    pub(super) secrets: Secrets,
    /// No request is sent before the time that the server last asked for.
    resume_at: Mutex<Instant>,
    /// Whether a prompt has been answered, which shows that the key is good for the model.
    has_answered: AtomicBool,
    /// Whether the server has asked for its key as `api-key`, as Azure does.
    wants_api_key: AtomicBool,
    long_prompt: Mutex<()>,
}

/// The body of a POST.
#[derive(Clone, Copy)]
pub(super) struct Posted<'a> {
    pub(super) bytes: &'a [u8],
    /// Whether it asks for the reply in chunks.
    pub(super) is_streamed: bool,
}

/// Why a request has no reply.
pub(super) enum Fault {
    /// Only this request failed. Other requests may succeed.
    Request(String),
    /// No request can succeed, so the run ends.
    Run(Error),
    /// The server has no such path or model, or none for this key.
    Unavailable(Error),
}

/// Why one try at a request has no reply.
enum Setback {
    Final(Fault),
    /// A temporary failure, with any wait that the server asked for.
    Passing(String, Option<Duration>),
    Unreachable(String),
}

impl ClientSettings {
    /// Whether a text holds the key, a header's value, or a secret of the URL.
    pub fn has_secret_in(&self, text: &str) -> bool {
        self.secrets().are_in(text)
    }

    /// Whether a request carries a key, a password or a header.
    pub fn has_secret(&self) -> bool {
        self.key.is_some() || self.address.has_credentials() || !self.headers.is_empty()
    }

    fn secrets(&self) -> Secrets {
        Secrets::new(&self.address, self.key.as_ref(), &self.headers, &self.private_texts)
    }
}

impl Client {
    /// Makes a client, which does not connect until its first request.
    pub fn new(settings: ClientSettings) -> Self {
        let config = crate::http::config()
            .max_redirects(0)
            .timeout_global(Some(settings.timeout.min(LONGEST_TIMEOUT)))
            .max_idle_connections(settings.concurrency)
            .max_idle_connections_per_host(settings.concurrency);
        let config = if settings.address.is_loopback { config.proxy(None) } else { config };
        Self {
            agent: config.build().into(),
            secrets: settings.secrets(),
            has_answered: false.into(),
            wants_api_key: false.into(),
            long_prompt: Mutex::default(),
            resume_at: Mutex::new(Instant::now()),
            settings,
        }
    }

    /// Asks the server for its models.
    pub(super) fn models(&self, observer: &dyn Observer) -> Result<ModelList> {
        Ok(match self.call("models", None, observer) {
            Ok((listing, _)) => {
                match Option::deserialize(listing.get("data").unwrap_or(&listing)) {
                    Ok(models) => ModelList::Listed(models.unwrap_or_default()),
                    Err(_) => ModelList::Unavailable(error!("the reply is no list of models")),
                }
            }
            Err(Fault::Unavailable(error)) => ModelList::Unavailable(error),
            Err(Fault::Request(cause)) => ModelList::Unavailable(Error::new(cause)),
            Err(Fault::Run(error)) => return Err(error),
        })
    }

    /// Sends a POST with `body`, or a GET without one. The observer is told of each wait, and can end it.
    pub(super) fn call(
        &self,
        endpoint: &str,
        body: Option<Posted<'_>>,
        observer: &dyn Observer,
    ) -> Result<(Value, Timing), Fault> {
        let (mut retry, mut retry_at) = (0, Instant::now());
        loop {
            let is_due = || Instant::now() >= retry_at.max(*self.resume_at());
            if !is_due() {
                observer.wait_for(is_due).map_err(Fault::Run)?;
            }
            let is_last = retry == self.settings.retries;
            let (cause, asked) = match self.try_once(endpoint, body) {
                Ok(reply) => return Ok(reply),
                Err(Setback::Final(fault)) => return Err(fault),
                // A server that has never answered is more likely mistyped than restarting.
                Err(Setback::Unreachable(cause)) if is_last || body.is_none() => {
                    let error = error!("it cannot be reached ({cause})"; hint: "check the URL, and that the server is running");
                    return Err(Fault::Run(error.with_kind(ErrorKind::Transient)));
                }
                Err(Setback::Passing(cause, Some(wait))) if wait > LONGEST_WAIT => {
                    let error = error!("it asks for a wait of {} s ({cause})", wait.as_secs(); hint: "run the same command then");
                    return Err(Fault::Run(error.with_kind(ErrorKind::Transient)));
                }
                Err(Setback::Passing(cause, _)) if is_last => return Err(Fault::Request(cause)),
                Err(Setback::Passing(cause, asked)) => (cause, asked),
                Err(Setback::Unreachable(cause)) => (cause, None),
            };
            observer.event(Event::Note(&format!("Trying again after this: {cause}")));
            if let Some(wait) = asked {
                let mut resume_at = self.resume_at();
                *resume_at = (Instant::now() + wait).max(*resume_at);
            }
            retry_at = Instant::now() + backoff(retry, body.map_or(&[], |it| it.bytes));
            retry += 1;
        }
    }

    /// Waits until no other long prompt is being answered.
    pub(super) fn turn_of_long_prompt(&self) -> MutexGuard<'_, ()> {
        self.long_prompt.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn resume_at(&self) -> MutexGuard<'_, Instant> {
        self.resume_at.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn try_once(
        &self,
        endpoint: &str,
        posted: Option<Posted<'_>>,
    ) -> Result<(Value, Timing), Setback> {
        let mut request = ureq::http::Request::builder().uri(self.settings.address.url(endpoint));
        let wants_api_key = self.wants_api_key.load(Ordering::Relaxed);
        if let Some(ApiKey(key)) = self.settings.key.as_ref().filter(|_| wants_api_key) {
            request = request.header("api-key", key);
        } else if let Some(authorization) = &self.secrets.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        for Header { name, value } in &self.settings.headers {
            request = request.header(name, value);
        }
        let send = || match posted {
            Some(posted) => self.agent.run(
                request
                    .method("POST")
                    .header(header::CONTENT_TYPE, "application/json")
                    .body(posted.bytes)?,
            ),
            None => self.agent.run(request.body(())?),
        };
        let start = Instant::now();
        let (head, mut body) = send().map_err(|cause| self.broken(&cause))?.into_parts();
        let body = body.with_config().limit(REPLY_LIMIT);
        if !head.status.is_success() {
            let refusal = Refusal::of_body(&body.read_to_vec().unwrap_or_default());
            let asks_for_it = head.status == StatusCode::UNAUTHORIZED
                && refusal.message.split_whitespace().any(|it| {
                    ["subscription", "api-key"].contains(&it.trim_matches(['`', '\'', '"', '.']))
                });
            if asks_for_it && !wants_api_key && self.settings.key.is_some() {
                self.wants_api_key.store(true, Ordering::Relaxed);
                return self.try_once(endpoint, posted);
            }
            return Err(self.refused(head.status, &head.headers, &refusal));
        }
        let (mut reply, first_token) = match posted.is_some_and(|it| it.is_streamed) {
            true => self.read_stream(body.reader())?,
            false => {
                let reply =
                    serde_json::from_slice(&body.read_to_vec().map_err(|it| self.broken(&it))?);
                (
                    reply.map_err(|_| {
                        Setback::Passing("the reply is not whole JSON".to_owned(), None)
                    })?,
                    None,
                )
            }
        };
        let timing = Timing::new(start.elapsed(), first_token.map(|at| at - start));
        if let Some((status, refusal)) = Refusal::in_success(&reply) {
            return Err(self.refused(status, &head.headers, &refusal));
        }
        self.has_answered.fetch_or(posted.is_some(), Ordering::Relaxed);
        self.secrets.hide_in_reply(&mut reply);
        Ok((reply, timing))
    }

    /// The whole reply, and when the first of its answer came.
    fn read_stream(&self, mut body: impl Read) -> Result<(Value, Option<Instant>), Setback> {
        let broken = |how| Setback::Passing(format!("{BROKEN_STREAM}: {how}"), None);
        let (mut stream, mut first_token, mut buffer) = (Stream::default(), None, [0; 1 << 14]);
        while let count @ 1.. = body.read(&mut buffer).map_err(|it| self.broken(&it.into()))? {
            stream.feed(&buffer[..count]).map_err(broken)?;
            first_token = first_token.or_else(|| stream.has_begun().then(Instant::now));
        }
        let no_stream =
            || Setback::Final(Fault::Request(format!("{BROKEN_STREAM}: it has no chunk")));
        Ok((stream.finish().map_err(broken)?.ok_or_else(no_stream)?, first_token))
    }

    fn broken(&self, cause: &ureq::Error) -> Setback {
        let text = self.secrets.hide_in_message(&cause.to_string());
        match cause {
            ureq::Error::BodyExceedsLimit(_) => Setback::Final(Fault::Request(format!(
                "the reply is over {} MiB",
                REPLY_LIMIT / MIB
            ))),
            ureq::Error::Timeout(Timeout::Connect | Timeout::Resolve) => Setback::Unreachable(text),
            ureq::Error::Timeout(_) => Setback::Passing(
                format!("no reply within the `--timeout` of {} s", self.settings.timeout.as_secs()),
                None,
            ),
            ureq::Error::Io(io)
                if !matches!(
                    io.kind(),
                    Io::UnexpectedEof
                        | Io::ConnectionReset
                        | Io::ConnectionAborted
                        | Io::BrokenPipe
                ) =>
            {
                Setback::Unreachable(text)
            }
            ureq::Error::Io(_)
            | ureq::Error::Protocol(_)
            | ureq::Error::LargeResponseHeader(..) => {
                Setback::Passing(format!("the reply broke off ({text})"), None)
            }
            _ => Setback::Unreachable(text),
        }
    }

    fn refused(&self, status: StatusCode, headers: &HeaderMap, refusal: &Refusal) -> Setback {
        let said = match self.secrets.hide_in_message(refusal.message.trim()) {
            message if message.is_empty() => status.to_string(),
            message => format!("{status}: {}", shortened(&message, 300)),
        };
        let on_key = match self.settings.has_secret() {
            true => {
                "check that the key is for this server and model; `--header NAME=VARIABLE` sends it under another name"
            }
            false => {
                "put its key into `PAIRPROOF_API_KEY`, or name its variable with `--api-key-env`"
            }
        };
        let wait = retry_after(headers);
        let fatal = |error| Setback::Final(Fault::Run(error));
        match status.as_u16() {
            300..=399 => fatal(error!(
                "it answers {status}, and no redirect is followed, so that a key and the prompts stay with this host";
                hint: "name the URL that it leads to, which `curl --head` shows"
            )),
            // A filter has refused this one prompt.
            403 if self.has_answered.load(Ordering::Relaxed) => {
                Setback::Final(Fault::Request(said))
            }
            401 | 403 => {
                Setback::Final(Fault::Unavailable(error!("it answers {said}"; hint: "{on_key}")))
            }
            404 | 405 => Setback::Final(Fault::Unavailable(
                error!("it answers {said}"; hint: "check the URL and the model's name; a server for chats alone needs `--chat`"),
            )),
            // OpenRouter also limits what the requests in flight may spend.
            402 if wait.is_some() => Setback::Passing(said, wait),
            code if code == 402 || refusal.is_spent => fatal(
                error!("its quota is spent ({said})"; hint: "the same command continues once there is more"),
            ),
            408 | 429 | 500..=599 => Setback::Passing(said, wait),
            _ => Setback::Final(Fault::Request(said)),
        }
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.settings.fmt(f)
    }
}

/// The wait doubles with each retry, and varies with the body so that failed requests do not retry together.
fn backoff(retry: u32, body: &[u8]) -> Duration {
    let whole = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(retry)).min(LONGEST_BACKOFF);
    whole.mul_f64(0.75 + f64::from(Digest::of(body).bytes()[retry as usize % 32]) / 512.0)
}
