//! A comparison of two models: choosing where they run, and running them.

use std::path::Path;

use pairproof_canon::{Context, Digest, Result};
use pairproof_runner::{Event, ModelRef, Observer};

use super::folder::{RunFolder, Written};
use super::{CompareOptions, container::ContainerRun, plan::Plan, workers::Launcher};
use crate::Sides;

/// Where the models run.
pub(super) enum Place<'a> {
    Host(Launcher<'a>),
    Containers(Box<ContainerRun<'a>>),
}

impl<'a> Place<'a> {
    pub(super) fn new(
        options: &'a CompareOptions,
        plan: &'a Plan,
        references: &Sides<ModelRef>,
    ) -> Result<Self> {
        Ok(match options.runtime.is_given() {
            true => Self::Containers(Box::new(ContainerRun::new(options, plan)?)),
            false => Self::Host(Launcher::new(options, references)?),
        })
    }

    pub(super) fn images(&self) -> Option<Sides<Digest>> {
        if let Self::Containers(run) = self { Some(run.images()) } else { None }
    }

    /// Fetches the models, and returns the files of the request.
    pub(super) fn request(
        &self,
        plan: &Plan,
        references: &Sides<ModelRef>,
        folder: &RunFolder,
        key: &Path,
        observer: &dyn Observer,
    ) -> Result<Written> {
        let models = Sides::try_new(|side| references[side].resolve(observer).within(side))?;
        if models.baseline.digest == models.subject.digest {
            observer.event(Event::Note("The two models are the same, byte for byte."));
        }
        match self {
            Self::Host(launcher) => launcher.run(&models, key, plan, observer),
            Self::Containers(run) => run.request(&models, folder, key, observer),
        }
    }
}
