//! Models from the Hugging Face Hub, kept in the cache that its own clients use.

mod cache;
mod client;

use std::{fmt, path::PathBuf, str::FromStr};

use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Error, ErrorKind, Result, ensure};

use self::cache::Cache;
use self::client::{Client, Listing};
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

pub(crate) fn fetch(id: &HubId, observer: &dyn Observer) -> Result<Snapshot> {
    let (cache, client) = (Cache::new(&id.repository)?, Client::new(&id.repository)?);
    let current = match crate::is_on("HF_HUB_OFFLINE") {
        true => {
            Err(pairproof_canon::error!("`HF_HUB_OFFLINE` is set").with_kind(ErrorKind::Transient))
        }
        false => client.commit(&id.revision),
    };
    let was_listed = current.is_ok();
    let (commit, mut files) = match current {
        // Once the Hub has named a commit, no other from the cache may stand in for it.
        Ok(commit) => {
            let listing = client.list(commit)?;
            download(id, &listing, &cache, &client, observer).map(|it| (listing.commit, it))?
        }
        Err(refusal) if refusal.kind() != ErrorKind::Transient => return Err(refusal),
        Err(why) => {
            let cached = cache.lookup(&id.revision).within(&why)?;
            observer.event(Event::Note(&format!("Using the cached copy of {id}, because {why}.")));
            cached
        }
    };
    files.sort();
    let is_complete = was_listed || cache.is_complete(&commit, &files);
    Ok(Snapshot {
        is_complete,
        folder: cache.snapshot(&commit),
        pinned: HubId { revision: commit, ..id.clone() },
        files,
    })
}

fn download(
    id: &HubId,
    listing: &Listing,
    cache: &Cache,
    client: &Client,
    observer: &dyn Observer,
) -> Result<Vec<String>> {
    let names: Vec<String> = listing.files.iter().map(|file| file.name.clone()).collect();
    ensure!(
        has_weights(&names), "it has no safetensors weights at its top level";
        hint: "download the file that you want, and name it by its path"
    );
    let missing: Vec<_> =
        listing.files.iter().filter(|it| !cache.holds(&listing.commit, it)).collect();
    if !missing.is_empty() {
        let (activity, total) =
            (format!("Downloading {}", id.repository), missing.iter().map(|it| it.size).sum());
        observer.event(Event::Begin { activity: &activity, total, unit: Unit::Bytes });
        for file in missing {
            let open = |offset| client.open(&listing.commit, &file.name, offset);
            cache.store(&listing.commit, file, open, observer).within(&file.name)?;
        }
        observer.event(Event::End);
    }
    cache.remember(&id.revision, &listing.commit, &names);
    Ok(names)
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
