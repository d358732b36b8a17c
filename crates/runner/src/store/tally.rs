//! One job's results as they come in: checked against what was asked, and stored.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use pairproof_abi::{Job, Mode, Outcome, Record};
use pairproof_canon::text::quoted;
use pairproof_canon::{Digest, Event, Observer, Result, error};
use serde::{Deserialize, Serialize};

use super::journal::{self, Segment};
use super::{Key, Store};
use crate::Model;
use crate::server::Attempt;

/// One record's result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    /// What the provider gave.
    pub outcome: Outcome,
    /// Whether the outcome comes from an earlier run.
    pub reused: bool,
    /// For a server, the result of each repeat. `outcome` is from the first repeat that got a reply.
    #[serde(skip)]
    pub attempts: Vec<Attempt>,
}

/// The results of a job so far.
#[derive(Debug)]
pub struct Tally<'a> {
    job: &'a Job,
    /// The index of each record that has no result yet.
    pending: HashMap<&'a str, usize>,
    results: Vec<Option<Answer>>,
    keeper: Option<Keeper>,
    damaged: Vec<PathBuf>,
}

/// Where new results go.
#[derive(Debug)]
struct Keeper {
    folder: PathBuf,
    key: Key,
    model: Model,
    /// The segment that this run writes, begun with the first new result.
    segment: Option<Segment>,
}

impl<'a> Tally<'a> {
    /// An empty tally that stores nothing.
    pub fn new(job: &'a Job) -> Self {
        let pending = job.records.iter().map(|record| &*record.id).zip(0..).collect();
        let results = vec![None; job.records.len()];
        Self { job, pending, results, keeper: None, damaged: Vec::new() }
    }

    /// A tally that starts with what the store has under the key, and stores new results there.
    pub fn resume(
        job: &'a Job,
        store: &Store,
        model: &Model,
        key: impl FnOnce() -> Result<Key>,
    ) -> Result<Self> {
        let mut tally = Self::new(job);
        if !store.is_used {
            return Ok(tally);
        }
        let key = key()?;
        let id = Digest::of_json(&key)?;
        let folder = store.folder.join(id.hex());
        let wanted = job.records.iter().map(|record| Ok((digest(record)?, &*record.id)));
        let (wanted, segments) =
            (wanted.collect::<Result<HashMap<_, _>>>()?, journal::segments(&folder));
        let take = |record, outcome: Outcome| {
            if wanted.get(&record) == Some(&&*outcome.id) {
                tally.place(Answer { outcome, reused: true, attempts: Vec::new() });
            }
        };
        tally.damaged = journal::read(&segments, id, take).damaged;
        // Pruning goes by this time. A store that cannot be written to is still good to read.
        let _ =
            segments.first().map(|path| std::fs::File::open(path)?.set_modified(SystemTime::now()));
        let keeper = Keeper { folder, key, model: model.clone(), segment: None };
        Ok(Self { keeper: Some(keeper), ..tally })
    }

    /// A file of the store that could not be read to its end, if there is one.
    pub fn damaged(&self) -> Option<&Path> {
        self.damaged.first().map(PathBuf::as_path)
    }

    /// Whether new results go into the store.
    pub fn is_stored(&self) -> bool {
        self.keeper.is_some()
    }

    /// How many records have their result.
    pub fn finished(&self) -> usize {
        self.results.len() - self.pending.len()
    }

    /// How many records have no result yet.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// The job with only the records that have no result yet.
    pub(crate) fn rest(&self) -> Job {
        let Job { artifact, mode, records, settings } = self.job;
        let records = records.iter().filter(|record| self.pending.contains_key(&*record.id));
        let (artifact, mode, settings) = (artifact.clone(), mode.clone(), settings.clone());
        Job { artifact, mode, records: records.cloned().collect(), settings }
    }

    /// The outcomes so far.
    pub fn outcomes(&self) -> Vec<Outcome> {
        self.results.iter().flatten().map(|scored| scored.outcome.clone()).collect()
    }

    /// Takes a worker's batch, and stores it if all of it is valid.
    pub fn accept(&mut self, batch: Vec<Outcome>, observer: &dyn Observer) -> Result<()> {
        let mut entries = Vec::new();
        for outcome in batch {
            let index = self
                .place(Answer { outcome: outcome.clone(), ..Answer::default() })
                .ok_or_else(|| {
                    let id = quoted(&outcome.id);
                    error!("the provider's result for record {id} is unasked, repeated or invalid")
                })?;
            if self.keeper.is_some() {
                entries.push((digest(&self.job.records[index])?, outcome));
            }
        }
        let Some(keeper) = self.keeper.as_mut().filter(|_| !entries.is_empty()) else {
            return Ok(());
        };
        // Check that the model is unchanged, or results of other weights could be stored under its digest.
        keeper.model.recheck()?;
        if let Err(cause) = keeper.keep(entries) {
            let folder = keeper.folder.display();
            observer.event(Event::Warning(&format!(
                "{folder}: {cause}. The run goes on, but cannot be resumed without another folder for the cache."
            )));
            self.keeper = None;
        }
        Ok(())
    }

    /// Fails unless every record has its result.
    pub(crate) fn check_complete(&self) -> Result<()> {
        self.pending.values().min().map_or(Ok(()), |index| {
            Err(error!("the provider gave no result for record `{}`", self.job.records[*index].id))
        })
    }

    /// Each record's result, in the job's order.
    pub fn finish(self) -> Result<Vec<Answer>> {
        self.check_complete().map(|()| self.results.into_iter().flatten().collect())
    }

    /// Keeps a valid answer to a pending record, and returns that record's index.
    fn place(&mut self, scored: Answer) -> Option<usize> {
        let is_valid = answers(&self.job.mode, &scored.outcome)
            && self.job.settings.roles.divergence.is_none_or(|role| role.gives(&scored.outcome))
            && self.job.settings.roles.agreement.is_none_or(|role| role.gives(&scored.outcome));
        let index = is_valid.then(|| self.pending.remove(&*scored.outcome.id))??;
        self.results[index] = Some(scored);
        Some(index)
    }
}

impl Keeper {
    fn keep(&mut self, entries: Vec<(Digest, Outcome)>) -> Result<()> {
        let segment = match &mut self.segment {
            Some(segment) => segment,
            none => {
                let about = (self.model.label.clone(), self.key.clone());
                none.insert(Segment::begin(&self.folder, Digest::of_json(&self.key)?, Some(about))?)
            }
        };
        segment.append(entries)
    }
}

impl Answer {
    /// Whether the answer is a valid result for the record of this id.
    pub fn answers(&self, mode: &Mode, id: &str) -> bool {
        self.outcome.id == id && answers(mode, &self.outcome)
    }
}

fn answers(mode: &Mode, outcome: &Outcome) -> bool {
    match mode {
        Mode::Likelihood => {
            let is_possible = |sum: f64| sum <= 0.0 && sum.is_finite();
            outcome.logprob_sum.is_some_and(is_possible) && outcome.token_count >= Some(1)
        }
        Mode::Generation { .. } => outcome.output.is_some(),
    }
}

/// A record's digest, in which an image counts by its contents and not by its path.
fn digest(Record { id, prompt, target, image }: &Record) -> Result<Digest> {
    let image = image.as_ref().map(|image| (&image.sha256, &image.media_type));
    Digest::of_json(&(id, prompt, target, image))
}
