//! The three requests that a download takes: resolve a revision, list its files, and get one.
//!
//! The crate `hf-hub` 1.0 is not used. It would bring Tokio, reqwest and the Xet client into the build,
//! and it does not check a plain download against the hash that the Hub lists.

use std::cell::Cell;
use std::io::Read;
use std::time::Duration;

use pairproof_canon::environment::is_on;
use pairproof_canon::{Error, ErrorKind, Event, Observer, Result, bail, ensure, error};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::{Response, header};
use ureq::{Agent, Body};

use super::home::{self, text_in};
use super::names::{Kind, is_hex};
use crate::http::retry_after;

/// A body that takes longer is asked for again from where it stopped, so a stall cannot hang.
const BODY_TIMEOUT: Duration = Duration::from_secs(300);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 100;
/// How often a request is repeated when the Hub asks the client to wait.
const RETRIES: usize = 3;
/// The longest wait before a retry. The Hub counts requests in windows of five minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(310);

pub(super) struct Client<'a> {
    agent: Agent,
    endpoint: String,
    kind: Kind,
    repository: String,
    token: Option<String>,
    /// Whether the Hub has refused the token, as it does an expired one even for a public repository.
    is_token_refused: Cell<bool>,
    observer: &'a dyn Observer,
}

pub(super) struct RemoteFile {
    pub(super) name: String,
    pub(super) size: u64,
    /// The file's SHA-256 if it is stored in Git LFS, or else its Git object id.
    pub(super) blob: String,
}

impl<'a> Client<'a> {
    pub(super) fn new(kind: Kind, repository: &str, observer: &'a dyn Observer) -> Result<Self> {
        let patience =
            text_in("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        let patience =
            patience.map_or(RESPONSE_TIMEOUT, |seconds| Duration::from_secs(seconds.into()));
        // The token follows a redirect only on the same host, as to a renamed repository.
        let config = crate::http::config()
            .redirect_auth_headers(ureq::config::RedirectAuthHeaders::SameHost)
            .timeout_recv_response(Some(patience))
            .timeout_recv_body(Some(BODY_TIMEOUT));

        let endpoint =
            text_in("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        Ok(Self {
            agent: config.build().into(),
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            kind,
            repository: repository.to_owned(),
            token: home::token()?,
            is_token_refused: Cell::new(false),
            observer,
        })
    }

    /// The commit that a revision stands for. A transient error means that the Hub could not be asked.
    pub(super) fn commit(&self, revision: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Revision {
            sha: String,
        }
        if is_on("HF_HUB_OFFLINE") {
            return Err(error!("`HF_HUB_OFFLINE` is set").with_kind(ErrorKind::Transient));
        }
        let revision_url = format!("{}/revision/{}", self.api(), revision.replace('/', "%2F"));
        let response = accepted(self.get(&revision_url, 0)?)?;
        let Revision { sha: commit } = parse(response)?;
        ensure!(is_hex(&commit, 40), "the Hub named no commit");
        ensure!(
            !is_hex(revision, 40) || revision == commit,
            "the Hub named another commit, {commit}"
        );
        Ok(commit)
    }

    /// The wanted files of a commit.
    pub(super) fn list(
        &self,
        commit: &str,
        is_recursive: bool,
        is_wanted: fn(&str) -> bool,
    ) -> Result<Vec<RemoteFile>> {
        let mut files = Vec::new();
        let depth = if is_recursive { "?recursive=true" } else { "" };
        let mut page = format!("{}/tree/{commit}{depth}", self.api());
        for _ in 0..MAX_PAGES {
            let response = accepted(self.get(&page, 0)?)?;
            let next = next_page(&response);
            // Refuse a next page on another host: the token must not go there, and the listing needs the page.
            ensure!(
                next.as_ref().is_none_or(|next| next.starts_with(&format!("{}/", self.endpoint))),
                "{} continues its list of files on another host", self.endpoint;
                hint: "download the files, and name them by their path"
            );
            let entries = parse::<Vec<Entry>>(response)?.into_iter();
            for entry in entries.filter(|entry| entry.kind == "file" && is_wanted(&entry.path)) {
                files.push(entry.into_file()?);
            }
            match next {
                Some(next) => page = next,
                None => return Ok(files),
            }
        }
        bail!("it lists more than {MAX_PAGES} pages of files")
    }

    /// A file's bytes, and the offset that they start at: the one asked for, or 0.
    pub(super) fn open(
        &self,
        commit: &str,
        name: &str,
        offset: u64,
    ) -> Result<(u64, impl Read + use<>)> {
        let prefix = if self.kind == Kind::Dataset { "datasets/" } else { "" };
        let url = format!("{}/{prefix}{}/resolve/{commit}/{name}", self.endpoint, self.repository);
        let response = accepted(self.get(&url, offset)?)?;
        Ok((if response.status() == 206 { offset } else { 0 }, response.into_body().into_reader()))
    }

    fn api(&self) -> String {
        format!("{}/api/{}/{}", self.endpoint, self.kind.plural(), self.repository)
    }

    /// A transient error means that the Hub could not be asked.
    fn get(&self, url: &str, offset: u64) -> Result<Response<Body>> {
        let mut response = self.send(url, offset)?;
        if response.status() == 401 && self.token.is_some() && !self.is_token_refused.replace(true)
        {
            self.observer.event(Event::Warning(
                "The Hub refuses your token, which may have expired, so it is asked without one. To renew it, run `hf auth login` or set `HF_TOKEN`.",
            ));
            response = self.send(url, offset)?;
        }
        for _ in 0..RETRIES {
            let asked = retry_after(response.headers());
            let pause = match response.status().as_u16() {
                429 => Some(asked.unwrap_or(Duration::from_secs(1))),
                503 => asked,
                _ => None,
            };
            let Some(pause) = pause.filter(|pause| *pause <= LONGEST_WAIT) else { break };
            self.wait(pause)?;
            response = self.send(url, offset)?;
        }
        match response.status() {
            status if status.is_server_error() || status == 429 => Err(self.unreachable(&status)),
            _ => Ok(response),
        }
    }

    fn wait(&self, pause: Duration) -> Result<()> {
        let note = format!("The Hub is busy. Trying again in {:.0} s.", pause.as_secs_f64());
        self.observer.event(Event::Note(&note));
        self.observer.pause(pause)
    }

    fn send(&self, url: &str, offset: u64) -> Result<Response<Body>> {
        let mut request = self.agent.get(url);
        if let Some(token) = self.token.as_ref().filter(|_| !self.is_token_refused.get()) {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        if offset > 0 {
            request = request.header(header::RANGE, format!("bytes={offset}-"));
        }
        request.call().map_err(|cause| self.unreachable(&cause))
    }

    fn unreachable(&self, cause: &dyn std::fmt::Display) -> Error {
        error!("{} cannot be reached ({cause})", self.endpoint).with_kind(ErrorKind::Transient)
    }
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    oid: String,
    #[serde(default)]
    size: u64,
    lfs: Option<Lfs>,
}

#[derive(Deserialize)]
struct Lfs {
    oid: String,
}

impl Entry {
    fn into_file(self) -> Result<RemoteFile> {
        let (blob, digits) = self.lfs.map_or((self.oid, 40), |lfs| (lfs.oid, 64));
        // The Hub masks the hashes of a gated model for those who have no access.
        if !is_hex(&blob, digits) {
            return Err(no_access(format_args!("the Hub withholds the hash of {}", self.path)));
        }
        Ok(RemoteFile { name: self.path, size: self.size, blob })
    }
}

fn accepted(response: Response<Body>) -> Result<Response<Body>> {
    match response.status() {
        status if status.is_success() => Ok(response),
        status => Err(no_access(format_args!("the Hub answered {status}"))),
    }
}

fn no_access(message: std::fmt::Arguments<'_>) -> Error {
    Error::new(message)
        .with_hint("check the id and revision; a private or gated one needs `HF_TOKEN`")
}

fn next_page(response: &Response<Body>) -> Option<String> {
    let links = response.headers().get(header::LINK)?.to_str().ok()?;
    let next = links.split(',').find(|link| link.contains("rel=\"next\""))?;
    Some(next.split_once('<')?.1.split_once('>')?.0.to_owned())
}

fn parse<T: DeserializeOwned>(response: Response<Body>) -> Result<T> {
    let unreadable =
        |cause: &dyn std::fmt::Display| error!("the Hub's answer is unreadable: {cause}");
    let bytes = response.into_body().read_to_vec().map_err(|cause| unreadable(&cause))?;
    serde_json::from_slice(&bytes).map_err(|cause| unreadable(&cause))
}
