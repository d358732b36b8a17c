//! The host's end of the provider protocol. Nothing that a provider says is believed unchecked.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use pairproof_abi::{
    ABI, Artifact, Call, Description, Identity, Job, Mode, Outcome, Plan, Reply, Request,
};
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Digest, Error, Result, ensure, error};

use crate::process::Process;
use crate::{Confinement, Enforced, Event, Observer};

/// A provider's program.
#[derive(Clone, Debug)]
pub struct Executable {
    /// The name that it must describe itself by.
    pub name: String,
    /// Its file.
    pub program: PathBuf,
    /// What makes it speak the protocol.
    pub arguments: Vec<String>,
}

impl Executable {
    /// The name of the provider that a `pairproof` binary has built in.
    pub const EMBEDDED: &str = "candle";

    /// The provider that is built into this `pairproof` binary.
    pub fn embedded(binary: PathBuf) -> Self {
        Self {
            name: Self::EMBEDDED.to_owned(),
            program: binary,
            arguments: vec!["provider".to_owned()],
        }
    }

    /// Finds `pairproof-provider-NAME` on `PATH`.
    pub fn find(name: &str) -> Result<Self> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        ensure!(
            !name.is_empty() && name.chars().all(is_plain),
            "{} is not a provider's name",
            quoted(name)
        );
        let file = format!("pairproof-provider-{name}");
        let program = crate::on_path(&file).ok_or_else(|| {
            error!("the provider `{name}` is not installed"; hint: "put an executable `{file}` on `PATH`")
        })?;
        Ok(Self { name: name.to_owned(), program, arguments: Vec::new() })
    }
}

/// A running provider. It is killed when this is dropped.
pub struct Worker<'a> {
    process: Process,
    description: Description,
    patience: Duration,
    observer: &'a dyn Observer,
}

impl<'a> Worker<'a> {
    /// Starts a provider, which may then be silent for up to `patience` at a time.
    pub fn start(
        executable: &Executable,
        confinement: Option<&Confinement>,
        threads: NonZeroUsize,
        patience: Duration,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let mut command = confinement.map_or_else(
            || Command::new(&executable.program),
            |_| Confinement::command(&executable.program),
        );
        command.args(&executable.arguments);
        command
            .envs(["OMP_NUM_THREADS", "RAYON_NUM_THREADS"].map(|name| (name, threads.to_string())));
        let process = Process::start(command, confinement)
            .within(executable.program.display())
            .hint("if it needs an interpreter or libraries outside /usr, name them with `--allow-read`")?;
        let mut worker = Self { process, description: Description::default(), patience, observer };
        let Reply::Description(description) = worker.ask(Call::Describe)? else {
            return Err(worker.out_of_turn());
        };
        ensure!(description.abi == ABI, "the provider speaks ABI {}, not {ABI}", description.abi);
        ensure!(
            description.name == executable.name,
            "the provider calls itself {}",
            quoted(&description.name)
        );
        Ok(Self { description, ..worker })
    }

    /// What the provider said that it is.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// How it is confined.
    pub fn enforced(&self) -> Enforced {
        self.process.enforced
    }

    /// What the provider makes of an artifact, and its tokenizer's digest.
    pub fn identify(&mut self, artifact: &Artifact) -> Result<(Identity, Digest)> {
        let Reply::Identity(identity) = self.ask(Call::Identify(artifact.clone()))? else {
            return Err(self.out_of_turn());
        };
        let tokenizer = Digest::from_hex(&identity.tokenizer_sha256);
        Ok((
            identity,
            tokenizer.ok_or_else(|| error!("the provider's `tokenizer_sha256` is no SHA-256"))?,
        ))
    }

    /// Has the provider refuse a job now, rather than after the other side has been scored.
    pub fn check(&mut self, job: &Job) -> Result<Plan> {
        match self.ask(Call::Check(job.clone()))? {
            Reply::Plan(plan) => Ok(plan),
            _ => Err(self.out_of_turn()),
        }
    }

    /// One valid outcome for each record, in the job's order.
    pub fn score(&mut self, job: &Job) -> Result<Vec<Outcome>> {
        let mut pending: HashMap<&str, usize> =
            job.records.iter().map(|it| &*it.id).zip(0..).collect();
        let mut outcomes = vec![Outcome::default(); job.records.len()];
        let mut reply = self.ask(Call::Score(job.clone()))?;
        while let Reply::Outcomes(batch) = reply {
            self.observer.event(Event::Advance(batch.len() as u64));
            for outcome in batch {
                let index = pending.remove(&*outcome.id).filter(|_| answers(&job.mode, &outcome));
                let Some(index) = index else {
                    let id = quoted(&outcome.id);
                    let error = error!(
                        "the provider's result for record {id} is unasked, repeated or invalid"
                    );
                    return Err(self.process.abandon(error));
                };
                outcomes[index] = outcome;
            }
            reply = self.receive()?;
        }
        match (reply, pending.into_values().min()) {
            (Reply::Done, None) => Ok(outcomes),
            (Reply::Done, Some(index)) => {
                let error =
                    error!("the provider gave no result for record `{}`", job.records[index].id);
                Err(self.process.abandon(error))
            }
            _ => Err(self.out_of_turn()),
        }
    }

    fn ask(&mut self, call: Call) -> Result<Reply> {
        let mut line = serde_json::to_vec(&Request { abi: ABI, call }).map_err(Error::new)?;
        line.push(b'\n');
        self.process.send(line);
        self.receive()
    }

    fn receive(&mut self) -> Result<Reply> {
        let started = Instant::now();
        let line =
            self.process.receive(self.patience, self.observer).map_err(|error| {
                match started.elapsed() > self.patience {
                    true => error.with_hint("if the model is just that slow, raise `--timeout`"),
                    false => error,
                }
            })?;
        match serde_json::from_slice(&line) {
            Ok(Reply::Failure(failure)) => Err(error_of(failure)),
            Ok(reply) => Ok(reply),
            Err(cause) => Err(self.process.abandon(error!(
                "the provider printed {}, which is no reply ({cause})",
                quoted(String::from_utf8_lossy(&line).trim_end());
                hint: "a provider's stdout carries only the protocol; its logs belong on stderr"
            ))),
        }
    }

    fn out_of_turn(&mut self) -> Error {
        self.process.abandon(error!("the provider's reply does not answer what it was asked"))
    }
}

impl std::fmt::Debug for Worker<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Worker").field("description", &self.description).finish_non_exhaustive()
    }
}

pub(crate) fn error_of(failure: pairproof_abi::Failure) -> Error {
    failure.hint.into_iter().fold(Error::new(failure.message), Error::with_hint)
}

fn answers(mode: &Mode, outcome: &Outcome) -> bool {
    match mode {
        Mode::Likelihood => {
            outcome.logprob_sum.is_some_and(|sum| sum <= 0.0) && outcome.token_count >= Some(1)
        }
        Mode::Generation { .. } => outcome.output.is_some(),
    }
}
