//! `image build`: an image for container runs, made from the installed binary.

use std::path::PathBuf;

use pairproof_canon::{Digest, Result};
use pairproof_runner::{Executable, container};

use crate::RuntimeOptions;

/// What goes into an image.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImageOptions {
    /// A `pairproof` binary for Linux.
    pub binary: PathBuf,
    /// A provider on `PATH`, in place of the one that the binary has built in.
    pub provider: Option<String>,
    /// Only its engine is used.
    pub runtime: RuntimeOptions,
}

impl ImageOptions {
    /// An image of this binary alone.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self { binary: binary.into(), provider: None, runtime: RuntimeOptions::default() }
    }
}

/// Builds an image without a registry or a base image, loads it into the engine, and returns its digest.
pub fn build_image(options: &ImageOptions) -> Result<Digest> {
    let provider = options.provider.as_deref().filter(|name| *name != Executable::EMBEDDED);
    let provider = provider.map(Executable::find).transpose()?;
    container::build_image(&options.runtime.engine()?, &options.binary, provider.as_ref())
}
