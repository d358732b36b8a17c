//! How a run uses the store of finished records: computing the keys, and reporting reused and kept records.

use std::path::PathBuf;

use pairproof_abi::{Backend, Job, Settings};
use pairproof_canon::text::{counted, grouped};
use pairproof_canon::{BareDigest, Digest, Event, Observer, Result};
use pairproof_evidence::Side;
use pairproof_evidence::native::Slug;
use pairproof_runner::{Device, Key, Model, Tally};
use serde::Serialize;

use crate::session::ProviderBuild;

/// What computes a side's results. The field names are part of the journals' format.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Computer<'a> {
    /// A worker on this machine.
    Worker {
        /// The provider's version.
        version: &'a str,
        /// The digest of the provider's program.
        program: Option<BareDigest>,
        /// The library that the provider runs on.
        backend: Option<&'a Backend>,
        /// The digest of the model's tokenizer.
        tokenizer: Digest,
        /// Whether the worker scores the baseline's model again, as the subject.
        repeat: bool,
        /// The settings that the provider has reported.
        settings: &'a Settings,
    },
    /// A container. Keyed by request, since native evidence cannot say that a result came from another one.
    Container {
        /// The digest of the request.
        request: Digest,
        /// The side that the container scores.
        side: Side,
        /// The digest of the container's image.
        image: Digest,
        /// The model of the container's GPU.
        gpu: Option<&'a str>,
        /// The further files that the container is given, by name.
        #[serde(skip)]
        mounted: &'a [(Slug, PathBuf)],
    },
    /// Jobs whose provider has been checked on this machine.
    CheckedJobs(ProviderBuild),
    /// Jobs on a GPU, whose provider could not be checked on this machine.
    UncheckedJobs {
        /// The provider's version and backend, if the provider starts on this machine.
        build: Option<(String, Option<Backend>)>,
    },
}

impl Computer<'_> {
    /// The store key of a job's results, which does not depend on the job's records.
    pub fn key(&self, provider: &str, device: Device, model: &Model, job: &Job) -> Result<Key> {
        let support: Vec<(&str, &PathBuf)> = match self {
            Self::Container { mounted, .. } => {
                mounted.iter().map(|(name, path)| (&**name, path)).collect()
            }
            _ => model.support().map(|(name, path)| (&**name, path)).collect(),
        };
        Key::new(model, job, provider, self, device, support)
    }
}

/// Says what was found in the store.
pub fn report_found(tally: &Tally<'_>, side: &str, observer: &dyn Observer) {
    if let Some(path) = tally.damaged().filter(|_| tally.pending() > 0) {
        let text = format!("{} is damaged. What was lost is scored again.", path.display());
        observer.event(Event::Warning(&text));
    }
    let records = counted(tally.finished() + tally.pending(), "record");
    let text = match (tally.finished(), tally.pending()) {
        (0, _) => return,
        (_, 0) => {
            format!(
                "Reusing the {side}'s {records} from an earlier run. `--fresh` scores them again."
            )
        }
        (done, _) => {
            format!(
                "Continuing the {side}: an earlier run finished {} of {records}.",
                grouped(done)
            )
        }
    };
    observer.event(Event::Note(&text));
}

/// Says how many records an interrupted run has kept.
pub fn report_kept(tally: &Tally<'_>, side: &str, observer: &dyn Observer) {
    if tally.is_stored() && tally.finished() > 0 {
        let done = grouped(tally.finished());
        let records = counted(tally.finished() + tally.pending(), "record");
        let text = format!("Kept {done} of the {side}'s {records}: the same command continues.");
        observer.event(Event::Note(&text));
    }
}
