//! Models and data sets from the Hugging Face Hub, kept in the cache that its own clients use.

mod cache;
mod choice;
mod client;
mod dataset;
mod home;
mod id;
mod names;
mod splits;

use std::collections::BTreeSet;
use std::path::PathBuf;

use pairproof_canon::files::{self, MIB};
use pairproof_canon::{Context, Error, ErrorKind, Event, Observer, Result, Unit, error};

use self::cache::Cache;
use self::choice::{Choice, is_candidate};
use self::client::{Client, RemoteFile};
use self::names::Kind;

pub use self::dataset::{DatasetId, FetchedData};
pub(crate) use self::home::cache_folder;
pub use self::id::HubId;

const INDEX_LIMIT: u64 = 256 * MIB;

/// One commit of a model, on disk.
pub(crate) struct Snapshot {
    pub(crate) pinned: HubId,
    pub(crate) folder: PathBuf,
    /// Whether the snapshot is known to have every wanted file of that commit.
    pub(crate) is_complete: bool,
    pub(crate) is_gguf: bool,
    /// The files' names, sorted.
    pub(crate) files: Vec<String>,
}

pub(crate) fn fetch(id: &HubId, observer: &dyn Observer) -> Result<Snapshot> {
    let cache = Cache::new(Kind::Model, &id.repository)?;
    let client = Client::new(Kind::Model, &id.repository, observer)?;
    let commit = match client.commit(&id.revision) {
        // Once the Hub has named a commit, no other commit from the cache may stand in for it.
        Ok(commit) => commit,
        Err(why) if why.kind() == ErrorKind::Transient => {
            return cached(id, &cache, &why, observer);
        }
        Err(refusal) => return Err(refusal),
    };
    let paths_of = |files: &[RemoteFile]| Vec::from_iter(files.iter().map(|it| it.name.clone()));
    // Some repositories have thousands of checkpoints in subfolders, which are listed only if needed.
    let is_plain_id = id.path.is_empty() && !id.names_gguf();
    let mut remote = client.list(&commit, !is_plain_id, is_candidate)?;
    if is_plain_id && Choice::snapshot("", &paths_of(&remote)).is_none() {
        remote = client.list(&commit, true, is_candidate)?;
    }
    let paths = paths_of(&remote);
    let get = |is_wanted: &dyn Fn(&str) -> bool| {
        let wanted = remote.iter().filter(|file| is_wanted(&file.name));
        download(&id.repository, &commit, wanted, &cache, &client, observer)
    };
    let mut choice = Choice::new(id, &paths)?;
    if let Some(index) = choice.index() {
        get(&|path| path == index)?;
        choice.add_shards(&files::read(&cache.snapshot(&commit).join(index), INDEX_LIMIT)?, &paths);
    }
    get(&|path| choice.covers(path))?;
    cache.remember(&id.revision, &commit, &union(cache.listed(&commit), paths));
    Ok(Snapshot::new(id, commit, choice, &cache, true))
}

/// Falls back on the cache's copy when the Hub cannot be asked.
fn cached(id: &HubId, cache: &Cache, why: &Error, observer: &dyn Observer) -> Result<Snapshot> {
    let absent = || error!("the model is not in the cache").within(why);
    let (commit, mut held) = cache.lookup(&id.revision).ok_or_else(absent)?;
    held.retain(|path| is_candidate(path));
    let listed = cache.listed(&commit);
    let known = union(listed.clone(), held.clone());
    let mut choice = Choice::new(id, &known).within(format_args!("{why}, and in the cache"))?;
    if let Some(index) = choice.index().filter(|index| held.contains(index)) {
        choice.add_shards(&files::read(&cache.snapshot(&commit).join(index), INDEX_LIMIT)?, &known);
    }
    let wanted = choice.files.len();
    choice.files.retain(|name| held.contains(&format!("{}{name}", choice.folder)));
    let has_all = choice.files.len() == wanted;
    let has_weights = choice.files.iter().any(|name| name.ends_with(".safetensors"));
    if !(if choice.is_gguf { has_all } else { has_weights }) {
        return Err(absent());
    }
    observer.event(Event::Note(&format!("Using the cached copy of {id}, because {why}.")));
    let was_listed = listed.is_some_and(|paths| paths.iter().any(|path| choice.covers(path)));
    let is_complete = has_all && (was_listed || choice.is_gguf);
    Ok(Snapshot::new(id, commit, choice, cache, is_complete))
}

fn union(earlier: Option<Vec<String>>, paths: Vec<String>) -> Vec<String> {
    BTreeSet::from_iter(earlier.into_iter().flatten().chain(paths)).into_iter().collect()
}

impl Snapshot {
    fn new(id: &HubId, commit: String, choice: Choice, cache: &Cache, is_complete: bool) -> Self {
        let Choice { folder, mut files, is_gguf } = choice;
        files.sort();
        let path = if is_gguf { format!("{folder}{}", files[0]) } else { id.path.clone() };
        Self {
            folder: cache.snapshot(&commit).join(folder),
            pinned: HubId { path, quantization: None, revision: commit, ..id.clone() },
            is_complete,
            is_gguf,
            files,
        }
    }
}

/// Downloads each of these files of a commit that the cache lacks.
fn download<'a>(
    repository: &str,
    commit: &str,
    files: impl Iterator<Item = &'a RemoteFile>,
    cache: &Cache,
    client: &Client<'_>,
    observer: &dyn Observer,
) -> Result<()> {
    let missing: Vec<_> = files.filter(|it| !cache.holds(commit, it)).collect();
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
