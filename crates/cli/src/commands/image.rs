//! `pairproof image`

use pairproof_engine::{Error, ImageOptions, Json, Result};

use super::or_text_variable;
use crate::console;

const RESULT: &str = "pairproof/image-build-v1";

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Make an image from this binary and one provider, load it into the engine, and print its digest
    Build(Args),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// docker or podman [default: whichever is installed] [env: PAIRPROOF_CONTAINER_ENGINE]
    #[arg(long, value_name = "ENGINE")]
    container_engine: Option<String>,
    /// The image's provider; `pairproof providers` lists them [default: builtin]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// For a Python provider, the image to build on [default: Python's or NVIDIA's own]
    #[arg(long, value_name = "IMAGE")]
    base_image: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Command::Build(args): Command) -> u8 {
    let build = || -> Result<_> {
        let is_builtin = matches!(args.provider.as_deref(), None | Some("builtin"));
        if is_builtin && !cfg!(feature = "builtin") {
            return Err(Error::new("this build has no model code").with_hint("name a `--provider`"));
        }
        let mut options = ImageOptions::new(std::env::current_exe()?);
        (options.provider, options.base_image) = (args.provider.clone(), args.base_image.clone());
        options.runtime.flags.engine =
            or_text_variable(args.container_engine.clone(), "CONTAINER_ENGINE");
        pairproof_engine::build_image(&options)
    };
    match build() {
        Ok(digest) => {
            console::note("The image is loaded. Pass its digest as `--runtime-image`.");
            console::finish(
                args.json,
                &Json::new(RESULT, true).with("image_digest", digest),
                &format!("{digest}\n"),
                0,
            )
        }
        Err(error) => console::fail(args.json, &Json::failure(RESULT, &error), &error),
    }
}
