//! Seeing a run's shards through Slurm's queue.
//!
//! The queue and the results are all the state there is. A job's name holds the digests of its folder
//! and its work, which is how a later run finds it again, even if this one dies right after `sbatch`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use pairproof_canon::text::{counted, shortened};
use pairproof_canon::{Context, Digest, Error, Result, error};
use pairproof_runner::{Event, Observer, Unit};

use super::jobs::{Jobs, shard_file};
use super::slurm::{self, Queued, SlurmOptions};
use crate::{Side, Sides};

/// The pause between two looks at the queue grows to this, to spare its controller.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// How long the controller may fail to answer.
const PATIENCE: Duration = Duration::from_secs(600);

pub(super) struct Watch<'a> {
    slurm: &'a SlurmOptions,
    threads: Option<NonZeroUsize>,
    jobs: &'a Jobs<'a>,
    sides: &'a [Side],
    observer: &'a dyn Observer,
    /// How the names of all jobs for this folder begin.
    prefix: String,
    started: Instant,
    /// For each shard, how often it has been in the queue, and how many of its records were seen done.
    shards: Sides<Vec<(usize, u64)>>,
    /// The reasons for waiting that have been told.
    reasons: BTreeSet<String>,
}

impl<'a> Watch<'a> {
    pub(super) fn new(
        slurm: &'a SlurmOptions,
        threads: Option<NonZeroUsize>,
        jobs: &'a Jobs<'a>,
        sides: &'a [Side],
        observer: &'a dyn Observer,
    ) -> Self {
        let prefix = format!(
            "pairproof-{:.8}-",
            Digest::of(jobs.folder.as_os_str().as_encoded_bytes()).hex()
        );
        let (shards, reasons) = (Sides::new(|_| vec![(0, 0); jobs.count()]), BTreeSet::new());
        Self {
            slurm,
            threads,
            jobs,
            sides,
            observer,
            prefix,
            started: Instant::now(),
            shards,
            reasons,
        }
    }

    /// Ends the jobs that an earlier run in this folder submitted for other work.
    pub(super) fn cancel_others(&self) -> Result<()> {
        let is_other = |task: &Queued| self.sides.iter().all(|side| task.name != self.name(*side));
        let mut others = Vec::from_iter(slurm::queue(&self.prefix)?.into_iter().filter(is_other));
        if !others.is_empty() {
            let text = format!(
                "Cancelling {} of an earlier run's other work.",
                counted(others.len(), "task")
            );
            self.observer.event(Event::Note(&text));
            slurm::cancel(&others)?;
        }
        while !others.is_empty() {
            self.pause()?;
            others = self.queue()?.into_iter().filter(is_other).collect();
        }
        Ok(())
    }

    /// Returns once every shard has a result. If that fails or is interrupted, no job is left.
    pub(super) fn until_done(&mut self) -> Result<()> {
        if self.sides.is_empty() {
            return Ok(());
        }
        self.follow().inspect_err(|_| {
            if let Err(cause) = slurm::queue(&self.prefix).and_then(|tasks| slurm::cancel(&tasks)) {
                let text = format!(
                    "Jobs named `{}…` may be left: {cause}. The same command finds them again.",
                    self.prefix
                );
                self.observer.event(Event::Warning(&text));
            }
        })
    }

    fn follow(&mut self) -> Result<()> {
        let plan = &self.jobs.plan;
        let total = (self.sides.len() * plan.modes.len() * plan.cases.len()) as u64;
        self.observer.event(Event::Begin {
            activity: "Scoring on Slurm",
            total,
            unit: Unit::Records,
        });
        loop {
            // The queue comes first: a shard leaves its result before it leaves the queue.
            let (queue, mut is_done) = (self.queue()?, true);
            for side in self.sides {
                is_done &= self.tend(*side, &queue)?;
            }
            if is_done {
                self.observer.event(Event::End);
                return Ok(());
            }
            for reason in queue.into_iter().filter_map(|task| task.reason).filter(|it| it != "None")
            {
                if self.reasons.insert(reason.clone()) {
                    self.observer
                        .event(Event::Note(&format!("Shards wait in the queue: {reason}.")));
                }
            }
            self.pause()?;
        }
    }

    /// Counts a side's progress, and submits its shards that are neither done nor queued. Returns
    /// whether all are done.
    fn tend(&mut self, side: Side, queue: &[Queued]) -> Result<bool> {
        let (name, results, jobs) = (self.name(side), self.jobs.results(side)?, self.jobs);
        let queued = BTreeSet::from_iter(
            queue.iter().filter(|task| task.name == name).map(|task| task.index),
        );
        let (mut absent, mut found_again, mut is_done) = (Vec::new(), 0, true);
        for (index, (attempts, seen)) in self.shards.get_mut(side).iter_mut().enumerate() {
            let all = (jobs.shards[index].len() * jobs.plan.modes.len()) as u64;
            let file = |extension| shard_file(&jobs.folder, side, index, extension);
            let is_finished = results.contains_key(&index);
            let counted = || std::fs::read_to_string(file("progress")).ok()?.parse().ok();
            let done = if is_finished { all } else { counted().unwrap_or(0).clamp(*seen, all) };
            self.observer.event(Event::Advance(done - std::mem::replace(seen, done)));
            is_done &= is_finished;
            match (is_finished, queued.contains(&index), *attempts) {
                (true, ..) | (_, true, 1..) => continue,
                (_, true, 0) => found_again += 1,
                (_, false, 0) => absent.push(index),
                (_, false, failed) if failed > self.slurm.retries => {
                    return Err(gave_up(side, index, failed, &file("log")));
                }
                (_, false, _) => {
                    let text = format!(
                        "The {side}'s shard {index} ended without a result; see {}.",
                        file("log").display()
                    );
                    self.observer.event(Event::Note(&text));
                    absent.push(index);
                }
            }
            *attempts += 1;
        }
        if found_again > 0 {
            let text = format!(
                "Reattached to {} of the {side}, from an earlier run.",
                counted(found_again, "shard")
            );
            self.observer.event(Event::Note(&text));
        }
        if !absent.is_empty() {
            self.observer.proceed()?;
            let job = self.slurm.submit(&name, (&jobs.folder, side), &absent, self.threads)?;
            let text =
                format!("Submitted {} of the {side} as job {job}.", counted(absent.len(), "shard"));
            self.observer.event(Event::Note(&text));
        }
        Ok(is_done)
    }

    fn name(&self, side: Side) -> String {
        format!("{}{side}-{:.8}", self.prefix, self.jobs.bindings[side].hex())
    }

    fn queue(&self) -> Result<Vec<Queued>> {
        let asked = Instant::now();
        loop {
            match slurm::queue(&self.prefix) {
                Err(_) if asked.elapsed() < PATIENCE => self.pause()?,
                answer => return answer.hint("once Slurm answers, the same command goes on"),
            }
        }
    }

    fn pause(&self) -> Result<()> {
        let end = Instant::now()
            + (self.started.elapsed() / 20).clamp(Duration::from_secs(1), LONGEST_PAUSE);
        while Instant::now() < end {
            self.observer.proceed()?;
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}

fn gave_up(side: Side, index: usize, attempts: usize, log: &std::path::Path) -> Error {
    let error = error!(
        "the {side}'s shard {index} ended without a result in {}", counted(attempts, "attempt");
        hint: "finished records are kept, and the same command goes on; `--retries` allows more attempts"
    );
    let Ok(text) = pairproof_canon::files::read(log, 64 * pairproof_canon::files::MIB) else {
        return error.with_excerpt(format_args!(
            "there is no {}: do the nodes share this folder?",
            log.display()
        ));
    };
    let text = String::from_utf8_lossy(&text);
    let mut lines = Vec::from_iter(text.lines().rev().take(8).map(|line| shortened(line, 400)));
    lines.reverse();
    error.with_excerpt(format_args!("the end of {}:\n{}", log.display(), lines.join("\n")))
}
