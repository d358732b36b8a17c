//! Two models as the input of a comparison.

use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, Access, Destination};
use pairproof_canon::{Context, Result, ensure};
use pairproof_runner::container::TOKENIZER_CONTRACT;
use pairproof_runner::{Event, Model, ModelRef, Observer, tokenizer_contract};

use super::container::ContainerSettings;
use super::data::DataInput;
use crate::folder::{CONTRACT, RunFolder};
use crate::scoring::HostSettings;
use crate::scoring::cluster::JobSettings;
use crate::{Side, Sides};

pub(super) struct ModelInput {
    pub(super) references: Sides<ModelRef>,
    pub(super) data: DataInput,
    pub(super) engine_tokenizer: Option<PathBuf>,
    /// The store's folder, if the caller named one.
    pub(super) store: Option<PathBuf>,
}

/// Where the models run.
pub(super) enum Executor {
    /// This machine, or with settings for jobs those of a cluster.
    Hosts(Box<HostSettings>, Option<JobSettings>),
    Containers(Box<ContainerSettings>),
}

impl ModelInput {
    /// Fails if the run cannot write to this folder without touching a model or the store.
    pub(super) fn check_folder(&self, path: &Path) -> Result<()> {
        if let Some(store) = &self.store {
            ensure!(
                !files::is_inside(store, path)?, "{}: this lies inside the run's own folder", store.display();
                hint: "choose another `--cache`"
            );
        }
        RunFolder::keep_outside(path, &self.references, "--out")
    }

    /// Fetches and hashes the models, and gives an engine its tokenizer.
    pub(super) fn resolve(
        &self,
        folder: &RunFolder,
        observer: &dyn Observer,
    ) -> Result<Sides<Model>> {
        // The contract is written first, since jobs of an earlier run may be about to read it.
        let contract = files::resolve(&folder.join(CONTRACT))?;
        if let Some(source) = &self.engine_tokenizer {
            let bytes = tokenizer_contract(source)?;
            Destination::new(&contract)?.publish_file(&bytes, Access::ReadOnly)?;
        }
        let mut models =
            Sides::try_new(|side| self.references[side].resolve(observer).within(side))?;
        for side in Side::BOTH {
            if let ModelRef::Engine(_) = self.references[side] {
                let support = &mut models.get_mut(side).artifact.support;
                support.insert(TOKENIZER_CONTRACT.to_owned(), contract.clone());
            }
        }
        if models.baseline.digest == models.subject.digest {
            observer.event(Event::Note("The two models are the same, byte for byte."));
        }
        Ok(models)
    }
}
