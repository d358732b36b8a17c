//! A shard's result file.
//!
//! Its first line holds the answers. Each answer that is too large to hold in memory has its whole
//! outcome on a further line, which is read only when it is needed.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::Path;

use pairproof_canon::files::{self, Access, Destination};
use pairproof_canon::{Context, Digest, Hasher, Result, ensure, json, read_line};
use pairproof_runner::{Answer, OutcomeFile, OutcomeOnDisk};
use serde::{Deserialize, Serialize};

use super::jobs::{FILE_LIMIT, JobsFormat};
use crate::session::TaskAnswers;

/// One shard's answers, and the work that they answer.
pub(super) struct ShardResult {
    pub(super) binding: Digest,
    pub(super) index: usize,
    /// The answers in each task. There is at least one task.
    pub(super) tasks: Vec<TaskAnswers>,
    /// The digest of the other side's answers, if this shard was asked about them.
    pub(super) led_by: Option<Digest>,
}

/// The first line of `N.RANDOM.result`.
#[derive(Serialize, Deserialize)]
struct Head {
    format: JobsFormat,
    binding: Digest,
    index: usize,
    results: TaskAnswers,
    /// The answers in each task after the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    further: Vec<TaskAnswers>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    led_by: Option<Digest>,
    /// For each further line, its answer's number among all answers, and its length without the line feed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lines: Vec<(usize, u64)>,
}

impl ShardResult {
    pub(super) fn write(self, path: &Path) -> Result<()> {
        let Self { binding, index, mut tasks, led_by } = self;
        let on_disk = |(number, answer): (usize, &Answer)| Some((number, answer.on_disk.clone()?));
        let large = Vec::from_iter(answers(&tasks).enumerate().filter_map(on_disk));
        let head = Head {
            format: JobsFormat::Tag,
            binding,
            index,
            results: tasks.remove(0),
            further: tasks,
            led_by,
            lines: large.iter().map(|(number, outcome)| (*number, outcome.length())).collect(),
        };
        Destination::new(path)?.publish_written(Access::ReadOnly, |file| {
            file.write_all(&json::to_line(&head)?)?;
            for (_, outcome) in &large {
                file.write_all(&outcome.bytes()?)?;
                file.write_all(b"\n")?;
            }
            Ok(())
        })
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let file = File::open(path)?;
            let first = read_line(&mut BufReader::new(&file), FILE_LIMIT)?.unwrap_or_default();
            files::check_size(first.len() as u64, FILE_LIMIT)?;
            let Head { binding, index, results, further, led_by, lines, .. } =
                json::from_slice(&first)?;
            let mut tasks = Vec::from_iter([results].into_iter().chain(further));
            let mut all = Vec::from_iter(tasks.iter_mut().flat_map(|it| &mut it.scored).flatten());
            let holder = OutcomeFile::at(path.to_owned());
            let mut end = first.len() as u64;
            for (number, length) in lines {
                ensure!(number < all.len(), "it has no answer {number}");
                all[number].on_disk = Some(OutcomeOnDisk::new(&holder, end, length));
                end = end.saturating_add(length).saturating_add(1);
            }
            let size = file.metadata()?.len();
            ensure!(size == end, "it has {size} bytes, and its first line says {end}");
            Ok(Self { binding, index, tasks, led_by })
        };
        read().within(path.display())
    }
}

/// The digest of the JSON array of a shard's outcomes, which is independent of where they were computed.
pub(super) fn digest_of(tasks: &[TaskAnswers]) -> Result<Digest> {
    let mut hasher = Hasher::default();
    hasher.update("[");
    for (number, answer) in answers(tasks).enumerate() {
        hasher.update(if number > 0 { "," } else { "" });
        hasher.update(json::to_vec(&answer.whole()?)?);
    }
    hasher.update("]\n");
    Ok(hasher.finish())
}

fn answers(tasks: &[TaskAnswers]) -> impl Iterator<Item = &Answer> {
    tasks.iter().flat_map(|answered| &answered.scored).flatten()
}
