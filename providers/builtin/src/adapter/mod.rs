//! A LoRA adapter in PEFT's format: low-rank updates of linear layers, and whole replaced tensors.

mod config;

use std::collections::{BTreeMap, BTreeSet};

use pairproof_abi::Failure;
use pairproof_abi::adapter::{CONFIG, WEIGHTS};

use self::config::Lora;
use crate::{Result, checkpoint::Checkpoint, refuse, snapshot::Snapshot, values::Values};

/// What PEFT puts before the name of each of the model's tensors.
const PREFIX: &str = "base_model.model.";

pub(crate) struct Adapter {
    tensors: Checkpoint,
    /// For each module that has an update, its factor.
    scales: BTreeMap<String, f32>,
}

/// A layer's output gains `scale · up · down · input`.
pub(crate) struct Update {
    pub(crate) down: Values,
    pub(crate) up: Values,
    pub(crate) scale: f32,
}

impl Adapter {
    /// The snapshot's adapter, if it has one. The adapter must hold exactly the tensors that its
    /// configuration describes for a model whose tensors have these shapes.
    pub(crate) fn open(
        snapshot: Snapshot<'_>,
        shapes: &BTreeMap<String, Vec<usize>>,
    ) -> Result<Option<Self>> {
        if !snapshot.has(CONFIG) {
            return Ok(None);
        }
        let lora = Lora::read(snapshot)?;
        let tensors = Checkpoint::of_files(snapshot, [WEIGHTS.to_owned()].into())?;
        let mut adapter = Self { tensors, scales: BTreeMap::new() };
        adapter.account(&lora, shapes).map_err(|failure| failure.within(WEIGHTS))?;
        Ok(Some(adapter))
    }

    fn account(&mut self, lora: &Lora, shapes: &BTreeMap<String, Vec<usize>>) -> Result<()> {
        let mut unused = BTreeSet::from_iter(self.tensors.names());
        for (name, shape) in shapes {
            let (module, part) = name.rsplit_once('.').unwrap_or_default();
            if lora.is_saved(module) {
                let stored = format!("{PREFIX}{name}");
                // Another shape may mean a grown vocabulary, which another provider may support.
                self.demand(&stored, shape).map_err(Failure::unsupported)?;
                unused.remove(&*stored);
            } else if let Some((rank, scale)) = lora.update(module).filter(|_| part == "weight") {
                let (&[outputs, inputs], true) = (&shape[..], module.ends_with("_proj")) else {
                    return Err(Failure::new(format_args!(
                        "an update of `{module}` is not supported"
                    ))
                    .unsupported());
                };
                for (stored, shape) in factors(module).iter().zip([[rank, inputs], [outputs, rank]])
                {
                    self.demand(stored, &shape)?;
                    unused.remove(&**stored);
                }
                self.scales.insert(module.to_owned(), scale);
            }
        }
        if let Some(name) = unused.first() {
            let failure =
                Failure::new(format_args!("the base model has no place for the tensor `{name}`"));
            return Err(failure.unsupported());
        }
        if self.tensors.names().next().is_none() {
            refuse!("it has no tensors"; hint: "save the adapter again");
        }
        Ok(())
    }

    fn demand(&self, name: &str, shape: &[usize]) -> Result<()> {
        let hint = "was it trained on another model? `--adapter-base` names its base";
        if !self.tensors.has(name) {
            refuse!("it has no tensor `{name}`, which {CONFIG} calls for"; hint: "{hint}");
        }
        let found = self.tensors.shape(name)?;
        if found != shape || shape.contains(&0) {
            refuse!("the tensor `{name}` has shape {found:?}, but the base model and {CONFIG} need {shape:?}"; hint: "{hint}");
        }
        Ok(())
    }

    /// What takes the place of the base's tensor, if anything does.
    pub(crate) fn replacement(&self, name: &str) -> Option<Result<Values>> {
        let stored = format!("{PREFIX}{name}");
        self.tensors.has(&stored).then(|| self.tensors.read(&stored))
    }

    pub(crate) fn update(&self, module: &str) -> Result<Option<Update>> {
        let Some(&scale) = self.scales.get(module) else { return Ok(None) };
        let [down, up] = factors(module).map(|name| self.tensors.read(&name));
        Ok(Some(Update { down: down?, up: up?, scale }))
    }
}

fn factors(module: &str) -> [String; 2] {
    ["A", "B"].map(|factor| format!("{PREFIX}{module}.lora_{factor}.weight"))
}
