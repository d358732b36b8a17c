//! `image build`: an image for container runs, made from the installed binary.

use std::path::PathBuf;

use pairproof_canon::{Digest, Result, ensure};
use pairproof_runner::{Known, Lookup, container};

use crate::RuntimeOptions;

/// What goes into an image.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImageOptions {
    /// A `pairproof` binary for Linux.
    pub binary: PathBuf,
    /// A provider in place of the one that the binary has built in.
    pub provider: Option<String>,
    /// For a Python provider, the image to build on, in place of the provider's usual base.
    pub base_image: Option<String>,
    /// Container settings, of which only the engine is used.
    pub runtime: RuntimeOptions,
}

impl ImageOptions {
    /// Options for an image that holds only this binary.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self {
            binary: binary.into(),
            provider: None,
            base_image: None,
            runtime: RuntimeOptions::default(),
        }
    }
}

/// Builds an image, loads it into the engine, and returns its digest. Only a Python provider needs a
/// base image, and during such a build the engine's own output goes to stderr.
pub fn build_image(options: &ImageOptions) -> Result<Digest> {
    let (engine, base) = (options.runtime.engine()?, options.base_image.as_deref());
    let name = options.provider.as_deref().filter(|name| *name != Known::BUILTIN.name);
    if let Some(known) = name.and_then(Known::named).filter(|known| known.is_python()) {
        return container::build_python_image(&engine, &options.binary, known, base);
    }
    ensure!(
        base.is_none(),
        "`--base-image` is for the Python providers: any other image has no base"
    );
    let provider = name.map(|name| Lookup::default().find(name)).transpose()?;
    container::build_image(&engine, &options.binary, provider.as_ref())
}
