//! The store of finished records as a run uses it: the one recipe for its keys, and what a run says of it.

use std::path::PathBuf;

use pairproof_abi::{Backend, Job, Settings};
use pairproof_canon::text::{counted, grouped};
use pairproof_canon::{BareDigest, Digest, Event, Observer, Result};
use pairproof_evidence::Side;
use pairproof_evidence::native::Slug;
use pairproof_runner::{Device, Key, Model, Tally};
use serde::Serialize;

use crate::session::ProviderBuild;

/// What computes a side's results. Its keys are part of the journals' format.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Computer<'a> {
    /// A worker on this machine.
    Worker {
        /// Its provider's version.
        version: &'a str,
        /// The digest of its provider's program.
        program: Option<BareDigest>,
        /// The library that its provider runs on.
        backend: Option<&'a Backend>,
        /// The digest of the model's tokenizer.
        tokenizer: Digest,
        /// Whether it scores the baseline's model again, as the subject.
        repeat: bool,
        /// The settings that its provider has reported.
        settings: &'a Settings,
    },
    /// Native evidence has no place to say that a result came from another request.
    Container {
        /// The digest of the request.
        request: Digest,
        /// The side that it scores.
        side: Side,
        /// The digest of its image.
        image: Digest,
        /// The model of its GPU.
        gpu: Option<&'a str>,
        /// The further files that it is given, by name.
        #[serde(skip)]
        mounted: &'a [(Slug, PathBuf)],
    },
    /// Jobs whose provider has been checked on this machine.
    CheckedJobs(ProviderBuild),
    /// Jobs on a GPU, with their provider's version and backend if it starts here at all.
    UncheckedJobs {
        /// The version and the backend.
        build: Option<(String, Option<Backend>)>,
    },
}

impl Computer<'_> {
    /// The key of a job's results, whichever records it has.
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
pub fn report_found(tally: &Tally<'_>, side: Side, observer: &dyn Observer) {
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

/// Says what a run that breaks off has kept.
pub fn report_kept(tally: &Tally<'_>, side: Side, observer: &dyn Observer) {
    if tally.is_stored() && tally.finished() > 0 {
        let done = grouped(tally.finished());
        let records = counted(tally.finished() + tally.pending(), "record");
        let text = format!("Kept {done} of the {side}'s {records}: the same command continues.");
        observer.event(Event::Note(&text));
    }
}
