//! `image build`: an image for container runs, made from the installed binary.

use std::path::Path;

use pairproof_canon::{Digest, Result, ensure};
use pairproof_runner::{Known, Lookup, container};

use crate::flags::ContainerFlags;

/// What goes into an image.
#[derive(Clone, Debug, clap::Args)]
pub struct ImageOptions {
    /// docker or podman [default: whichever is installed] [env: PAIRPROOF_CONTAINER_ENGINE]
    #[arg(long, value_name = "ENGINE")]
    container_engine: Option<String>,
    /// The image's provider; `pairproof providers` lists them [default: builtin]
    #[arg(long, value_name = "NAME")]
    pub provider: Option<String>,
    /// For a Python provider, the image to build on [default: Python's or NVIDIA's own]
    #[arg(long, value_name = "IMAGE")]
    base_image: Option<String>,
}

/// Builds an image around a `pairproof` binary for Linux, loads it into the engine, and returns its digest. Only a Python provider needs a
/// base image, and during such a build the engine's own output goes to stderr.
pub fn build_image(binary: &Path, options: &ImageOptions) -> Result<Digest> {
    let container_engine = options.container_engine.clone();
    let engine = ContainerFlags { container_engine, ..ContainerFlags::default() }.engine()?;
    let base = options.base_image.as_deref();
    let name = options.provider.as_deref().filter(|name| *name != Known::BUILTIN.name);
    if let Some(known) = name.and_then(Known::named).filter(|known| known.is_python()) {
        return container::build_python_image(&engine, binary, known, base);
    }
    ensure!(
        base.is_none(),
        "`--base-image` is for the Python providers: any other image has no base"
    );
    let provider = name.map(|name| Lookup::default().find(name)).transpose()?;
    container::build_image(&engine, binary, provider.as_ref())
}
