//! Submitting a run's shards to Slurm, and watching the queue until they are done.
//!
//! The queue and the results are all the state there is. A job's name holds the digests of its folder
//! and its work, so a later run finds the job again even if this run dies right after `sbatch`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use pairproof_canon::text::{counted, shortened};
use pairproof_canon::{Context, Digest, Error, Event, Observer, Result, Unit, error};
use pairproof_evidence::{Side, Sides};

use super::jobs::{Jobs, shard_file};
use super::slurm::{self, Queued, SlurmOptions};

/// The longest pause between two polls of the queue. Pauses grow, to spare Slurm's controller.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// How long Slurm's controller may fail to answer.
const PATIENCE: Duration = Duration::from_secs(600);
/// How long the result of a task that succeeded may stay invisible. NFS keeps a folder's listing for
/// up to a minute.
const LAG: Duration = Duration::from_secs(90);

pub(super) struct Watch<'a> {
    slurm: &'a SlurmOptions,
    threads: Option<NonZeroUsize>,
    jobs: &'a Jobs<'a>,
    sides: &'a [Side],
    observer: &'a dyn Observer,
    /// The prefix of the names of all jobs for this folder.
    prefix: String,
    started: Instant,
    shards: Sides<Vec<Shard>>,
    /// How many answers each shard gives.
    sizes: Vec<u64>,
    /// When `sbatch` began to fail, or when the run's last active job ended, whichever is later.
    refused: Option<Instant>,
    /// The notes about waiting that have already been shown.
    told: BTreeSet<String>,
}

#[derive(Clone, Default)]
struct Shard {
    /// How often the shard has been in the queue.
    attempts: usize,
    /// How many of the shard's records have been reported as done.
    seen: u64,
    /// When the shard was first seen to have succeeded with no result visible.
    awaited: Option<Instant>,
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
        Self {
            slurm,
            threads,
            jobs,
            sides,
            observer,
            prefix,
            started: Instant::now(),
            shards: Sides::new(|_| vec![Shard::default(); jobs.count()]),
            sizes: jobs.sizes(),
            refused: None,
            told: BTreeSet::new(),
        }
    }

    /// Ends the jobs that an earlier run in this folder submitted for other work.
    pub(super) fn cancel_others(&self) -> Result<()> {
        let others = |queue: Vec<Queued>| {
            let names = queue.into_iter().filter(|task| !task.has_succeeded).map(|task| task.name);
            BTreeSet::from_iter(
                names.filter(|name| self.sides.iter().all(|side| *name != self.name(*side))),
            )
        };
        let mut names = others(slurm::queue(&self.prefix)?);
        for name in &names {
            let text = format!("Cancelling `{name}`, an earlier run's other work.");
            self.observer.event(Event::Note(&text));
            slurm::cancel(name)?;
        }
        while !names.is_empty() {
            self.pause()?;
            names = others(self.queue()?);
        }
        Ok(())
    }

    /// Returns once every shard has a result. On success or failure, any remaining jobs are cancelled.
    pub(super) fn until_done(&mut self) -> Result<()> {
        if self.sides.is_empty() {
            return Ok(());
        }
        let outcome = self.follow();
        for side in self.sides {
            let name = self.name(*side);
            let most = self.shards[*side].iter().map(|shard| shard.attempts).max();
            if outcome.is_err() && most > Some(0) {
                self.observer.event(Event::Note(&format!("Cancelling `{name}`.")));
            }
            // After a success, a second attempt may still be queued if the first attempt's result came late.
            if (outcome.is_err() || most > Some(1))
                && let Err(cause) = slurm::cancel(&name)
            {
                let text = format!("Jobs named `{name}` may be left: {cause}.");
                self.observer.event(Event::Warning(&text));
            }
        }
        outcome
    }

    fn follow(&mut self) -> Result<()> {
        let total = self.sides.len() as u64 * self.sizes.iter().sum::<u64>();
        self.observer.event(Event::Begin {
            activity: "Scoring on Slurm",
            total,
            unit: Unit::Records,
        });
        loop {
            // Read the queue before the results: a shard writes its result before it leaves the queue.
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
                self.tell_once(format!("Shards wait in the queue: {reason}."));
            }
            self.pause()?;
        }
    }

    /// Counts a side's progress, and submits its shards that are neither done nor queued. Returns
    /// whether all are done.
    fn tend(&mut self, side: Side, queue: &[Queued]) -> Result<bool> {
        let (name, results, jobs) = (self.name(side), self.jobs.results(side)?, self.jobs);
        let tasks = |has_succeeded: bool| {
            let own =
                queue.iter().filter(|it| it.name == name && it.has_succeeded == has_succeeded);
            BTreeSet::from_iter(own.map(|task| task.index))
        };
        let (queued, succeeded) = (tasks(false), tasks(true));
        let led = jobs.is_led(side).then(|| jobs.results(side.other())).transpose()?;
        let (mut absent, mut found_again, mut is_done) = (Vec::new(), 0, true);
        for (index, Shard { attempts, seen, awaited }) in
            self.shards.get_mut(side).iter_mut().enumerate()
        {
            let all = self.sizes[index];
            let file = |extension| shard_file(&jobs.folder, side, index, extension);
            let is_finished = results.contains_key(&index);
            let counted = || std::fs::read_to_string(file("progress")).ok()?.parse().ok();
            let done = if is_finished { all } else { counted().unwrap_or(0).clamp(*seen, all) };
            self.observer.event(Event::Advance(done - std::mem::replace(seen, done)));
            is_done &= is_finished;
            let mut is_due = || {
                succeeded.contains(&index)
                    && awaited.get_or_insert_with(Instant::now).elapsed() < LAG
            };
            match (is_finished, queued.contains(&index), *attempts) {
                (true, ..) | (_, true, 1..) => {}
                (_, true, 0) => (*attempts, found_again) = (1, found_again + 1),
                (_, false, 1..) if is_due() => {}
                (_, false, failed) if failed > self.slurm.retries() => {
                    return Err(gave_up(side, index, failed, &file("log")));
                }
                _ if led.as_ref().is_some_and(|led| !led.contains_key(&index)) => {}
                (_, false, _) => absent.push(index),
            }
        }
        if found_again > 0 {
            let text = format!("Reattached to {} of the {side}.", counted(found_again, "shard"));
            self.observer.event(Event::Note(&text));
        }
        if !absent.is_empty() {
            self.submit(side, &absent, queue.iter().any(|task| !task.has_succeeded))?;
        }
        Ok(is_done)
    }

    /// Submits shards. Once any job has been accepted, a refusal may only mean a busy controller or a limit
    /// on the user's jobs, so the other jobs go on and the next poll tries again.
    fn submit(&mut self, side: Side, indexes: &[usize], is_active: bool) -> Result<()> {
        self.observer.proceed()?;
        let folder = &self.jobs.folder;
        let job = match self.slurm.submit(&self.name(side), (folder, side), indexes, self.threads) {
            Ok(job) => job,
            Err(error) => {
                let since = *self
                    .refused
                    .insert(self.refused.filter(|_| !is_active).unwrap_or_else(Instant::now));
                let is_first =
                    Side::BOTH.iter().flat_map(|it| &self.shards[*it]).all(|it| it.attempts == 0);
                if is_first || since.elapsed() > PATIENCE {
                    return Err(error);
                }
                let reason =
                    error.excerpt().and_then(|it| it.lines().last()).unwrap_or(error.message());
                self.tell_once(format!("Shards of the {side} wait to be submitted: {reason}"));
                return Ok(());
            }
        };
        for index in indexes {
            let shard = &mut self.shards.get_mut(side)[*index];
            shard.attempts += 1;
            if shard.attempts > 1 {
                let log = shard_file(folder, side, *index, "log");
                let text = format!(
                    "The {side}'s shard {index} ended without a result; see {}.",
                    log.display()
                );
                self.observer.event(Event::Note(&text));
            }
        }
        self.refused = None;
        let text =
            format!("Submitted {} of the {side} as job {job}.", counted(indexes.len(), "shard"));
        self.observer.event(Event::Note(&text));
        Ok(())
    }

    fn tell_once(&mut self, text: String) {
        if !self.told.contains(&text) {
            self.observer.event(Event::Note(&text));
            self.told.insert(text);
        }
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
        let time = (self.started.elapsed() / 20).clamp(Duration::from_secs(1), LONGEST_PAUSE);
        self.observer.pause(time)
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
