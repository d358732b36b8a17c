//! `cache`: the store of finished records.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use pairproof_abi::Mode;
use pairproof_abi::divergence::Role;
use pairproof_canon::environment::{base_folder, or_variable};
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Result, ensure, files, json};
use pairproof_review::Json;
use pairproof_runner::{Store, StoredJournal};

/// Where finished records are kept, and whether a run uses them.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct CacheOptions {
    /// Score every record anew, and keep none for a later run
    #[arg(long)]
    pub(crate) fresh: bool,
    #[command(flatten)]
    pub(crate) store: CacheFolder,
}

/// The flag that names the store.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct CacheFolder {
    /// Where finished records are kept [default: pairproof/records in your cache folder] [env: PAIRPROOF_CACHE]
    #[arg(long, value_name = "DIR", global = true)]
    pub(crate) cache: Option<PathBuf>,
}

impl CacheOptions {
    /// The folder that the user named, if any.
    pub(crate) fn folder(&self) -> Option<PathBuf> {
        self.store.named()
    }

    /// A user with no home folder can still run models, though not resume.
    pub(crate) fn for_a_run(&self) -> Result<Store> {
        let none = || Store { folder: "/nonexistent".into(), is_used: false };
        let store = self.store.open().map(|store| Store { is_used: !self.fresh, ..store });
        store.or_else(|error| self.folder().is_none().then(none).ok_or(error))
    }
}

impl CacheFolder {
    fn named(&self) -> Option<PathBuf> {
        or_variable(self.cache.clone(), "CACHE")
    }

    fn open(&self) -> Result<Store> {
        let usual =
            || base_folder("XDG_CACHE_HOME", ".cache").map(|it| it.join("pairproof/records"));
        let folder = self.named().map_or_else(usual, Ok).hint("name a folder with `--cache`")?;
        Ok(Store { folder: files::resolve(&folder)?, is_used: true })
    }
}

/// Which journals to remove.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Prune {
    /// The journals that no run has used for this long.
    Unused(Duration),
    /// The journals whose ids begin with these texts.
    Named(Vec<String>),
}

/// The results of one model under one set of settings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Journal {
    /// 64 hex digits.
    pub id: String,
    /// The model, the provider and what was measured, for people.
    pub description: String,
    /// How many records it holds.
    pub records: usize,
    /// The journal's size.
    pub bytes: u64,
    /// When a run last used it.
    pub used: SystemTime,
    /// What `--json` prints for it.
    pub json: Json,
}

/// Some of a store's journals.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Journals {
    /// The store.
    pub folder: PathBuf,
    /// The journals that were listed or removed, the most recently used first.
    pub journals: Vec<Journal>,
    /// The journals that were to be removed, but that a run is writing to.
    pub busy: Vec<Journal>,
}

/// Lists the store.
pub fn list_cache(folder: &CacheFolder) -> Result<Journals> {
    let store = folder.open()?;
    let journals = store.list()?.into_iter().map(describe).collect();
    Ok(Journals { folder: store.folder, journals, busy: Vec::new() })
}

/// Removes journals from the store. That costs nothing but scoring their records again.
pub fn prune_cache(folder: &CacheFolder, prune: &Prune) -> Result<Journals> {
    let store = folder.open()?;
    let mut chosen = store.list()?;
    match prune {
        Prune::Unused(span) => chosen.retain(|it| it.used.elapsed().unwrap_or_default() >= *span),
        Prune::Named(starts) => {
            for start in starts {
                let count = chosen.iter().filter(|it| it.id.starts_with(start)).count();
                ensure!(count == 1, "{count} journals have an id that begins with {}", quoted(start); hint: "`pairproof cache` lists them");
            }
            chosen.retain(|it| starts.iter().any(|start| it.id.starts_with(start)));
        }
    }
    let (mut removed, mut busy) = (Vec::new(), Vec::new());
    for stored in chosen {
        if store.remove(&stored)? { &mut removed } else { &mut busy }.push(stored);
    }
    store.remove_homes(&removed)?;
    let [journals, busy] = [removed, busy].map(|all| all.into_iter().map(describe).collect());
    Ok(Journals { folder: store.folder, journals, busy })
}

fn describe(StoredJournal { id, about, records, bytes, used, .. }: StoredJournal) -> Journal {
    let description = about.as_ref().map_or("damaged".to_owned(), |(model, key)| {
        let roles: pairproof_abi::Roles = json::convert(&key.settings).unwrap_or_default();
        let measured = match (roles.divergence, &key.mode) {
            (Some(Role::Sketch), _) => "sketches",
            (Some(_), _) => "divergences",
            (_, Mode::Likelihood) => "likelihoods",
            _ => "answers",
        };
        let place = if key.runtime.get("image").is_some() { ", in a container" } else { "" };
        format!("{model}: {measured} by `{}` on {}{place}", key.provider, key.device)
    });
    let (model, key) = about.unzip();
    let json = (Json::default().with("id", &id).with("model", model).with("key", key))
        .with("records", records)
        .with("bytes", bytes)
        .with("used_at", humantime::format_rfc3339_seconds(used).to_string());
    Journal { id, description, records, bytes, used, json }
}
