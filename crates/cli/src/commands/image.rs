//! `pairproof image`

use pairproof_engine::{Error, ImageOptions, Json, Result};

use crate::console;

const RESULT: &str = "pairproof/image-build-v1";

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Make an image from this binary and one provider, load it into the engine, and print its digest
    Build(Args),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: ImageOptions,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Command::Build(args): Command) -> u8 {
    let build = || -> Result<_> {
        let is_builtin = matches!(args.options.provider.as_deref(), None | Some("builtin"));
        if is_builtin && !cfg!(feature = "builtin") {
            return Err(Error::new("this build has no model code").with_hint("name a `--provider`"));
        }
        pairproof_engine::build_image(&std::env::current_exe()?, &args.options)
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
