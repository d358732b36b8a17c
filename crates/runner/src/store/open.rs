//! The store as one session has it open. Each journal is read once, however many tasks and rounds use it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use pairproof_abi::Outcome;
use pairproof_canon::{Digest, Event, Observer, Result, json};

use super::Key;
use super::journal::{self, Segment};
use super::on_disk::{OutcomeOnDisk, Spool};
use crate::Model;

/// The journals that a session has read.
#[derive(Debug)]
pub struct OpenStore {
    /// The store's folder, if the store is used.
    folder: Option<PathBuf>,
    journals: BTreeMap<Digest, OpenJournal>,
    spool: Spool,
}

/// Where a journal's outcomes lie, and where new ones go.
#[derive(Debug)]
pub(super) struct OpenJournal {
    folder: PathBuf,
    id: Digest,
    key: Key,
    model: Model,
    /// Each outcome, by the digest of its record and then by the order of writing.
    index: BTreeMap<(Digest, usize), OutcomeOnDisk>,
    /// The segments with a damaged line.
    pub(super) damaged: Vec<PathBuf>,
    /// The segment that this run writes, begun with the first new result.
    segment: Option<Segment>,
    /// False once a write has failed.
    pub(super) is_writable: bool,
}

impl OpenStore {
    pub(super) fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, journals: BTreeMap::new(), spool: Spool::default() }
    }

    /// The key's journal if the store is used, and the place for large outcomes that it does not take.
    pub(super) fn journal(
        &mut self,
        model: &Model,
        key: impl FnOnce() -> Result<Key>,
    ) -> Result<(Option<&mut OpenJournal>, &mut Spool)> {
        let Some(folder) = &self.folder else { return Ok((None, &mut self.spool)) };
        let key = key()?;
        let id = Digest::of_json(&key)?;
        let journal = match self.journals.entry(id) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(new) => {
                new.insert(OpenJournal::read(folder.join(id.hex()), id, key, model))
            }
        };
        Ok((Some(journal), &mut self.spool))
    }
}

impl OpenJournal {
    fn read(folder: PathBuf, id: Digest, key: Key, model: &Model) -> Self {
        let segments = journal::segments(&folder);
        let mut index = BTreeMap::new();
        let found = journal::read(&segments, id, |record, _, place| {
            index.insert((record, index.len()), place);
        });
        // Pruning goes by this time. A store that cannot be written to is still good to read.
        let _ = segments.first().map(|path| File::open(path)?.set_modified(SystemTime::now()));
        let model = model.clone();
        Self {
            folder,
            id,
            key,
            model,
            index,
            damaged: found.damaged,
            segment: None,
            is_writable: true,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// Hands each outcome of these records to `take`, with its record's index, the oldest first.
    pub(super) fn find(
        &self,
        records: &[Digest],
        mut take: impl FnMut(usize, Outcome, &OutcomeOnDisk),
    ) {
        let mut found = Vec::new();
        for (at, record) in records.iter().enumerate() {
            let own = self.index.range((*record, 0)..=(*record, usize::MAX));
            found.extend(own.map(|((_, order), place)| (*order, at, place)));
        }
        found.sort_by_key(|(order, ..)| *order);
        for of_segment in found.chunk_by(|one, other| Arc::ptr_eq(&one.2.file, &other.2.file)) {
            // If a segment has been pruned since it was read, its records are scored again.
            let _ = of_segment[0].2.file.with_open(|file| {
                for (_, at, place) in of_segment {
                    if let Ok(outcome) = json::from_slice(&place.bytes_in(file)?) {
                        take(*at, outcome, place);
                    }
                }
                Ok(())
            });
        }
    }

    /// Stores a batch, and returns where each outcome lies. If the write fails, it warns and returns `None`.
    pub(super) fn keep(
        &mut self,
        batch: &[(Digest, &Outcome)],
        observer: &dyn Observer,
    ) -> Result<Option<Vec<OutcomeOnDisk>>> {
        // Check that the model is unchanged, or results of other weights could be stored under its digest.
        self.model.recheck()?;
        match self.append(batch) {
            Ok(places) => {
                for ((record, _), place) in batch.iter().zip(&places) {
                    self.index.insert((*record, self.index.len()), place.clone());
                }
                Ok(Some(places))
            }
            Err(cause) => {
                let folder = self.folder.display();
                observer.event(Event::Warning(&format!(
                    "{folder}: {cause}. The run goes on, but cannot be resumed without another folder for the cache."
                )));
                self.is_writable = false;
                Ok(None)
            }
        }
    }

    fn append(&mut self, batch: &[(Digest, &Outcome)]) -> Result<Vec<OutcomeOnDisk>> {
        let segment = match &mut self.segment {
            Some(segment) => segment,
            none => {
                let about = (self.model.label.clone(), self.key.clone());
                none.insert(Segment::begin(&self.folder, self.id, Some(about))?)
            }
        };
        segment.append(batch)
    }
}
