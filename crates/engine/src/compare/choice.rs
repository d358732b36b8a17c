//! Which provider runs each side on the host, and on which device.

use pairproof_canon::Result;
use pairproof_runner::{Device, Executable, Known, Lookup, ModelRef};

use super::CompareOptions;
use crate::Side;

/// One side's provider.
#[derive(Clone)]
pub(super) struct Choice {
    pub(super) executable: Executable,
    pub(super) device: Device,
    /// Whether it is the embedded one only by default, so that Transformers may take its place.
    pub(super) is_tentative: bool,
}

impl Choice {
    /// What the caller named, or else what the kind of model calls for.
    pub(super) fn new(options: &CompareOptions, side: Side, model: &ModelRef) -> Result<Self> {
        let of_jobs = options.slurm.as_ref().and_then(|slurm| slurm.gpus.as_ref()).map(|_| "cuda");
        let device = model.device(options.devices[side].as_deref().or(of_jobs))?;
        let default = match model {
            ModelRef::Gguf(_) => Known::LLAMA_CPP,
            ModelRef::Engine(_) => Known::TENSORRT,
            _ if options.layout.image_field.is_some() => Known::VISION,
            _ if device == Device::Cpu && options.embedded.is_some() => Known::CANDLE,
            _ => Known::TRANSFORMERS,
        };
        let named = options.providers[side].as_deref();
        let executable = lookup(options).find(named.unwrap_or(default.name))?;
        Ok(Self {
            executable,
            device,
            is_tentative: named.is_none() && default.name == Known::CANDLE.name,
        })
    }
}

pub(super) fn lookup(options: &CompareOptions) -> Lookup<'_> {
    Lookup {
        embedded: options.embedded.as_ref().map(|it| &*it.0),
        python: options.python.as_deref(),
    }
}
