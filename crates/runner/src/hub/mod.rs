//! Models and data sets from the Hugging Face Hub, kept in the cache that its own clients use.

mod cache;
mod client;
mod dataset;
mod splits;

use std::{fmt, path::PathBuf, str::FromStr};

use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Error, ErrorKind, Result, ensure, error};

use self::cache::Cache;
use self::client::{Client, RemoteFile};
pub use self::dataset::{DatasetId, FetchedData};
use crate::{Event, Observer, Unit, variable};

/// The files that are downloaded, besides `model-*.safetensors`. They decide the model's digest, so
/// this list is part of the format of stored evidence, and must not change.
const FILES: [&str; 16] = [
    "adapter_config.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "config.json",
    "generation_config.json",
    "merges.txt",
    "model.safetensors",
    "model.safetensors.index.json",
    "preprocessor_config.json",
    "processor_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "vocab.json",
];

/// `owner/name[@revision]`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HubId {
    repository: String,
    revision: String,
}

impl FromStr for HubId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (repository, revision) = text.split_once('@').unwrap_or((text, "main"));
        let repository = repository.strip_suffix('/').unwrap_or(repository);
        ensure!(
            repository.split('/').count() == 2 && repository.split('/').chain(revision.split('/')).all(is_plain),
            "{} is not a model id", quoted(text);
            hint: "write `hf://owner/name` or `hf://owner/name@revision`"
        );
        Ok(Self { repository: repository.to_owned(), revision: revision.to_owned() })
    }
}

impl fmt::Display for HubId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hf://{}@{}", self.repository, self.revision)
    }
}

/// One commit of a model, on disk.
pub(crate) struct Snapshot {
    pub(crate) pinned: HubId,
    pub(crate) folder: PathBuf,
    /// Whether it is known to have every wanted file of that commit.
    pub(crate) is_complete: bool,
    /// Sorted.
    pub(crate) files: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Model,
    Dataset,
}

impl Kind {
    fn plural(self) -> &'static str {
        if self == Self::Model { "models" } else { "datasets" }
    }
}

pub(crate) fn fetch(id: &HubId, observer: &dyn Observer) -> Result<Snapshot> {
    let cache = Cache::new(Kind::Model, &id.repository)?;
    let client = Client::new(Kind::Model, &id.repository)?;
    let (commit, mut files, is_complete) = match client.commit(&id.revision) {
        // Once the Hub has named a commit, no other from the cache may stand in for it.
        Ok(commit) => {
            let listing = client.list(commit, is_wanted)?;
            let names = Vec::from_iter(listing.files.iter().map(|file| file.name.clone()));
            ensure!(
                has_weights(&names), "it has no safetensors weights at its top level";
                hint: "download the file that you want, and name it by its path"
            );
            download(&id.repository, &listing.commit, &listing.files, &cache, &client, observer)?;
            cache.remember(&id.revision, &listing.commit, &names);
            (listing.commit, names, true)
        }
        Err(refusal) if refusal.kind() != ErrorKind::Transient => return Err(refusal),
        Err(why) => {
            let (commit, mut names) = cache.lookup(&id.revision).unwrap_or_default();
            names.retain(|name| is_wanted(name));
            if !has_weights(&names) {
                return Err(error!("the model is not in the cache").within(&why));
            }
            observer.event(Event::Note(&format!("Using the cached copy of {id}, because {why}.")));
            let listed = cache.listed(&commit);
            let is_complete = listed.is_some_and(|all| all.iter().all(|name| names.contains(name)));
            (commit, names, is_complete)
        }
    };
    files.sort();
    Ok(Snapshot {
        is_complete,
        folder: cache.snapshot(&commit),
        pinned: HubId { revision: commit, ..id.clone() },
        files,
    })
}

/// Gets those of a commit's files that the cache lacks.
fn download(
    repository: &str,
    commit: &str,
    files: &[RemoteFile],
    cache: &Cache,
    client: &Client,
    observer: &dyn Observer,
) -> Result<()> {
    let missing: Vec<_> = files.iter().filter(|it| !cache.holds(commit, it)).collect();
    if !missing.is_empty() {
        let (activity, total) =
            (format!("Downloading {repository}"), missing.iter().map(|it| it.size).sum());
        observer.event(Event::Begin { activity: &activity, total, unit: Unit::Bytes });
        for file in missing {
            let open = |offset| client.open(commit, &file.name, offset);
            cache.store(commit, file, open, observer).within(&file.name)?;
        }
        observer.event(Event::End);
    }
    Ok(())
}

fn is_wanted(name: &str) -> bool {
    FILES.contains(&name)
        || (is_plain(name) && name.starts_with("model-") && name.ends_with(".safetensors"))
}

fn has_weights(names: &[String]) -> bool {
    names.iter().any(|name| name.ends_with(".safetensors"))
}

/// Safe both in a URL and as one component of a path.
fn is_plain(part: &str) -> bool {
    !part.is_empty()
        && !part.starts_with('.')
        && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

fn home() -> Result<PathBuf> {
    match variable("HF_HOME") {
        Some(home) => Ok(home.into()),
        None => Ok(crate::base_folder("XDG_CACHE_HOME", ".cache")?.join("huggingface")),
    }
}
