//! The three requests that a download takes: resolve a revision, list its files, and get one.
//!
//! The crate `hf-hub` 1.0 is not used. It would bring Tokio, reqwest and the Xet client into the build,
//! and it does not check a plain download against the hash that the Hub lists.

use std::{io::Read, time::Duration};

use pairproof_canon::{Error, ErrorKind, Result, bail, ensure, error};
use serde::{Deserialize, de::DeserializeOwned};
use ureq::http::{Response, header};
use ureq::{Agent, Body};

use super::{Kind, is_hex};
use crate::variable;

/// A body that takes longer is asked for again from where it stopped, so a stall cannot hang.
const BODY_TIMEOUT: Duration = Duration::from_secs(300);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 100;

pub(super) struct Client {
    agent: Agent,
    endpoint: String,
    kind: Kind,
    repository: String,
    token: Option<String>,
}

/// The wanted files of one commit.
pub(super) struct Listing {
    pub(super) commit: String,
    pub(super) files: Vec<RemoteFile>,
}

pub(super) struct RemoteFile {
    pub(super) name: String,
    pub(super) size: u64,
    /// Its SHA-256 if it is stored in Git LFS, or else its Git object id.
    pub(super) blob: String,
}

impl Client {
    pub(super) fn new(kind: Kind, repository: &str) -> Result<Self> {
        let text = |name| variable(name).and_then(|value| value.into_string().ok());
        let patience =
            text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        let patience =
            patience.map_or(RESPONSE_TIMEOUT, |seconds| Duration::from_secs(seconds.into()));
        // The token follows a redirect only on the same host, as to a renamed repository.
        let config = crate::http::config()
            .redirect_auth_headers(ureq::config::RedirectAuthHeaders::SameHost)
            .timeout_recv_response(Some(patience))
            .timeout_recv_body(Some(BODY_TIMEOUT));

        let stored = variable("HF_TOKEN_PATH").map_or(super::home()?.join("token"), Into::into);
        let token = text("HF_TOKEN").or_else(|| std::fs::read_to_string(stored).ok());
        let endpoint = text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        Ok(Self {
            agent: config.build().into(),
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            kind,
            repository: repository.to_owned(),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
        })
    }

    /// The commit that a revision stands for. A transient error means that the Hub could not be asked.
    pub(super) fn commit(&self, revision: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Revision {
            sha: String,
        }
        if crate::is_on("HF_HUB_OFFLINE") {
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

    pub(super) fn list(&self, commit: String, is_wanted: fn(&str) -> bool) -> Result<Listing> {
        let mut files = Vec::new();
        let depth = if self.kind == Kind::Dataset { "?recursive=true" } else { "" };
        let mut page = format!("{}/tree/{commit}{depth}", self.api());
        for _ in 0..MAX_PAGES {
            let response = accepted(self.get(&page, 0)?)?;
            let next = next_page(&response)
                .filter(|next| next.starts_with(&format!("{}/", self.endpoint)));
            let entries = parse::<Vec<Entry>>(response)?.into_iter();
            for entry in entries.filter(|entry| entry.kind == "file" && is_wanted(&entry.path)) {
                files.push(entry.into_file()?);
            }
            match next {
                Some(next) => page = next,
                None => return Ok(Listing { commit, files }),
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

    fn get(&self, url: &str, offset: u64) -> Result<Response<Body>> {
        let mut request = self.agent.get(url);
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        if offset > 0 {
            request = request.header(header::RANGE, format!("bytes={offset}-"));
        }
        let unreachable = |cause: &dyn std::fmt::Display| {
            error!("{} cannot be reached ({cause})", self.endpoint).with_kind(ErrorKind::Transient)
        };
        match request.call() {
            Ok(response) if response.status().is_server_error() || response.status() == 429 => {
                Err(unreachable(&response.status()))
            }
            response => response.map_err(|cause| unreachable(&cause)),
        }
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
