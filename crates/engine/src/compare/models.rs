//! A comparison of two models: choosing where they run, and running them.

use std::path::Path;

use pairproof_canon::files::{self, Access, Destination};
use pairproof_canon::{Context, Digest, Result, bail, ensure};
use pairproof_runner::container::TOKENIZER_CONTRACT;
use pairproof_runner::{Event, Model, ModelRef, Observer};

use super::folder::{RunFolder, Written};
use super::{CompareOptions, container::ContainerRun, plan::Plan, workers::Launcher};
use crate::evaluate::support::CONTRACT;
use crate::{OnError, Side, Sides};

/// Where the models run.
pub(super) enum Place<'a> {
    Host(Box<Launcher<'a>>),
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
            false => Self::Host(Box::new(Launcher::new(options, references)?)),
        })
    }

    pub(super) fn images(&self) -> Option<Sides<Digest>> {
        if let Self::Containers(run) = self { Some(run.images()) } else { None }
    }

    /// Fetches the models, and returns the files of the request.
    pub(super) fn request(
        &self,
        options: &CompareOptions,
        plan: &Plan,
        references: &Sides<ModelRef>,
        folder: &RunFolder,
        key: &Path,
        observer: &dyn Observer,
    ) -> Result<Written> {
        let models = resolve(options, references, folder, observer)?;
        match self {
            Self::Host(launcher) => launcher.run(&models, key, plan, folder, observer),
            Self::Containers(run) => run.request(&models, folder, key, observer),
        }
    }
}

/// The two models, unless a flag does not go with them.
pub(super) fn references(options: &CompareOptions) -> Result<Sides<ModelRef>> {
    let references = Sides::try_new(|side| ModelRef::parse(&options.models[side]).within(side))?;
    ensure!(
        options.tasks.is_empty() && !options.intersect && options.on_error == OnError::Block,
        "`--task`, `--intersect` and `--on-error` are for results, and these sides are models"; hint: "leave them out"
    );
    let for_results = [
        ("--allow-prompt-change", options.allow_prompt_change),
        ("--allow-scorer-change", options.allow_scorer_change),
        ("--extract", options.extract.is_some()),
        ("--output-field", options.layout.output_field.is_some()),
    ];
    if let Some((flag, _)) = for_results.iter().find(|(_, is_given)| *is_given) {
        bail!("`{flag}` is for results, and these sides are models"; hint: "leave it out");
    }
    let has_engine = Side::BOTH.iter().any(|side| matches!(references[*side], ModelRef::Engine(_)));
    ensure!(
        !has_engine || options.engine_tokenizer.is_some(), "a TensorRT-LLM engine has no tokenizer of its own";
        hint: "name the model folder that it was built from, or its tokenizer contract, with `--engine-tokenizer`"
    );
    ensure!(
        has_engine || options.engine_tokenizer.is_none(),
        "`--engine-tokenizer` is for a TensorRT-LLM engine, and neither side is one"
    );
    ensure!(
        options.slurm.is_none() || !options.runtime.is_given(), "Slurm's jobs run on its hosts, not in containers";
        hint: "leave out `--executor`, or the flags of containers"
    );
    Ok(references)
}

/// Fetches and hashes the models, and gives an engine its tokenizer.
pub(super) fn resolve(
    options: &CompareOptions,
    references: &Sides<ModelRef>,
    folder: &RunFolder,
    observer: &dyn Observer,
) -> Result<Sides<Model>> {
    let contract = options
        .engine_tokenizer
        .as_deref()
        .map(pairproof_runner::tokenizer_contract)
        .transpose()?;
    // It is written first, since jobs of an earlier run may be about to read it.
    let path = files::resolve(&folder.join(CONTRACT))?;
    if let Some(contract) = &contract {
        Destination::new(&path)?.publish_file(contract, Access::ReadOnly)?;
    }
    let mut models = Sides::try_new(|side| references[side].resolve(observer).within(side))?;
    if contract.is_some() {
        for side in
            Side::BOTH.into_iter().filter(|side| matches!(references[*side], ModelRef::Engine(_)))
        {
            models
                .get_mut(side)
                .artifact
                .support
                .insert(TOKENIZER_CONTRACT.to_owned(), path.clone());
        }
    }
    if models.baseline.digest == models.subject.digest {
        observer.event(Event::Note("The two models are the same, byte for byte."));
    }
    Ok(models)
}
