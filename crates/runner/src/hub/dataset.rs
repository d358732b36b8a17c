//! One split of a data set.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Context, Error, ErrorKind, Event, Observer, Result, ensure, error, files};

use super::cache::Cache;
use super::client::Client;
use super::names::{Kind, is_plain};
use super::splits;

/// The branch on which the Hub keeps every data set as Parquet, by config and split.
const CONVERTED: &str = "refs/convert/parquet";

/// `hf://datasets/owner/name[@revision][/CONFIG][/SPLIT]`, or with the path of one file at its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatasetId {
    repository: String,
    revision: Option<String>,
    part: String,
}

/// A split's files, on disk.
#[derive(Debug)]
pub struct FetchedData {
    /// The data set's id, with the commit.
    pub pinned: DatasetId,
    /// Each file's path in the repository and on disk, in order.
    pub files: Vec<(String, PathBuf)>,
    /// Whether the split has further files, which were left out for their size.
    pub is_cut: bool,
}

impl FromStr for DatasetId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let rest = text.strip_prefix("hf://datasets/").unwrap_or_default();
        let rest = rest.trim_end_matches('/').replacen(&format!("@{CONVERTED}"), "@~parquet", 1);
        let mut steps = rest.splitn(3, '/');
        let [owner, name, part] = std::array::from_fn(|_| steps.next().unwrap_or_default());
        let (name, revision) =
            name.split_once('@').map_or((name, None), |(name, it)| (name, Some(it)));
        let revision = revision.map(|it| if it == "~parquet" { CONVERTED } else { it });
        let mut steps = [owner, name].into_iter().chain(revision.unwrap_or("main").split('/'));
        ensure!(
            steps.all(is_plain) && !part.contains('@'), "{} is not the id of a data set", quoted(text);
            hint: "write `hf://datasets/owner/name/CONFIG/SPLIT`, or `hf://datasets/owner/name@revision/CONFIG/SPLIT`"
        );
        let repository = format!("{owner}/{name}");
        Ok(Self { repository, revision: revision.map(str::to_owned), part: part.to_owned() })
    }
}

impl fmt::Display for DatasetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hf://datasets/{}", self.repository)?;
        self.revision.iter().try_for_each(|revision| write!(f, "@{revision}"))?;
        if self.part.is_empty() { Ok(()) } else { write!(f, "/{}", self.part) }
    }
}

impl DatasetId {
    /// The data set's name, without its owner.
    pub fn name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// Gets the split's files, unless they have more than `limit` bytes in all. With `takes_start`, such a
    /// split gives its first files instead, up to the one that passes the limit.
    pub fn fetch(
        &self,
        limit: u64,
        takes_start: bool,
        observer: &dyn Observer,
    ) -> Result<FetchedData> {
        let cache = Cache::new(Kind::Dataset, &self.repository).within(self)?;
        let client = Client::new(Kind::Dataset, &self.repository, observer).within(self)?;
        let source = Source { id: self, cache, client, limit, takes_start, observer };
        let own = source.at(self.revision.as_deref().unwrap_or("main")).within(self)?;
        let lacking = match own {
            Split::Found(data) => return Ok(data),
            Split::Lacking(why) => why,
        };
        // A data set that is a script, or that maps its files in its card, has its splits only on `CONVERTED`.
        match self.revision.is_none().then(|| source.at(CONVERTED)) {
            Some(Ok(Split::Found(data))) => Ok(data),
            _ => Err(lacking.within(self)),
        }
    }
}

/// What one revision has of the split that was asked for.
enum Split {
    Found(FetchedData),
    Lacking(Error),
}

struct Source<'a> {
    id: &'a DatasetId,
    cache: Cache,
    client: Client<'a>,
    limit: u64,
    takes_start: bool,
    observer: &'a dyn Observer,
}

impl Source<'_> {
    fn at(&self, revision: &str) -> Result<Split> {
        let Self { id, cache, client, observer, .. } = self;
        let commit = match client.commit(revision) {
            Ok(commit) => commit,
            Err(why) if why.kind() == ErrorKind::Transient => return self.cached(revision, &why),
            Err(refusal) => return Err(refusal),
        };
        let mut remote = client.list(&commit, true, splits::is_data)?;
        let names = Vec::from_iter(remote.iter().map(|file| file.name.clone()));
        cache.remember(revision, &commit, &names);
        let chosen = match splits::choose(&names, &id.part) {
            Ok(chosen) => chosen,
            Err(lacking) => return Ok(Split::Lacking(lacking)),
        };
        let size =
            |name: &str| remote.iter().find(|file| file.name == name).map_or(0, |file| file.size);
        if !self.takes_start {
            let all = chosen.iter().map(|name| size(name)).fold(0, u64::saturating_add);
            files::check_size(all, self.limit)
                .hint("pass it as `--data` with `--limit`, or name one smaller file")?;
        }
        let (chosen, is_cut) = self.start(chosen, size);
        remote.retain(|file| chosen.contains(&file.name));
        let odd = chosen.iter().filter(|name| !name.split('/').all(is_plain));
        ensure!(
            odd.clone().count() == 0, "only plain names are downloaded, and not {}", listed(odd);
            hint: "download it, and name it by its path"
        );
        super::download(&id.repository, &commit, remote.iter(), cache, client, *observer)?;
        Ok(Split::Found(self.fetched(commit, chosen, is_cut)))
    }

    fn cached(&self, revision: &str, why: &Error) -> Result<Split> {
        let absent = || error!("{why}, and the data is not in the cache"; hint: "a task's data can be a local file");
        let (commit, mut held) = self.cache.lookup(revision).ok_or_else(absent)?;
        held.retain(|name| splits::is_data(name));
        // Another program may have cached only some splits, so trust its files only if the id names a part.
        let known =
            self.cache.listed(&commit).or_else(|| (!self.id.part.is_empty()).then(|| held.clone()));
        let chosen = match splits::choose(&known.ok_or_else(absent)?, &self.id.part) {
            Ok(chosen) => chosen,
            Err(lacking) => {
                return Ok(Split::Lacking(lacking.within(format_args!("{why}, and in the cache"))));
            }
        };
        let folder = self.cache.snapshot(&commit);
        let (chosen, is_cut) =
            self.start(chosen, |name| folder.join(name).metadata().map_or(0, |it| it.len()));
        if !chosen.iter().all(|name| held.contains(name)) {
            return Err(absent());
        }
        self.observer
            .event(Event::Note(&format!("Using the cached copy of {}, because {why}.", self.id)));
        Ok(Split::Found(self.fetched(commit, chosen, is_cut)))
    }

    /// The files that are read, and whether any were left out.
    fn start(&self, mut names: Vec<String>, size: impl Fn(&str) -> u64) -> (Vec<String>, bool) {
        let count = names.len();
        let mut before = 0_u64;
        names.retain(|name| {
            let is_read = !self.takes_start || before <= self.limit;
            before = before.saturating_add(size(name));
            is_read
        });
        let is_cut = names.len() < count;
        (names, is_cut)
    }

    fn fetched(&self, commit: String, names: Vec<String>, is_cut: bool) -> FetchedData {
        let folder = self.cache.snapshot(&commit);
        FetchedData {
            pinned: DatasetId { revision: Some(commit), ..self.id.clone() },
            files: names.into_iter().map(|name| (name.clone(), folder.join(name))).collect(),
            is_cut,
        }
    }
}
