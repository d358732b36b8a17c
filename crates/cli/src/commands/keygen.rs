//! `pairproof keygen`

use std::path::{Path, PathBuf};

use pairproof_engine::{Json, Result};

use super::setup;
use crate::console::{self, word};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A new folder for private.pem and public.pem
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> u8 {
    setup::finish(args.json, Some("keygen"), make(&args.folder))
}

pub(super) fn make(folder: &Path) -> Result<(Json, String)> {
    let keys = pairproof_engine::keygen(folder)?;
    let details = (Json::default().with("public_key_fingerprint", keys.fingerprint))
        .with_path("private_key", &keys.private_key)
        .with_path("public_key", &keys.public_key);
    let facts = [
        ("private key", word(&keys.private_key)),
        ("public key", word(&keys.public_key)),
        ("fingerprint", keys.fingerprint.to_string()),
    ];
    Ok((details, console::headline(true, "CREATED", &word(folder)) + &console::facts(&facts)))
}
