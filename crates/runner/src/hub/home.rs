//! Where the Hub's own clients keep their files, by the same variables.

use std::path::PathBuf;

use pairproof_canon::Result;
use pairproof_canon::environment::{base_folder, variable};

/// The folder of downloads.
pub(crate) fn cache_folder() -> Result<PathBuf> {
    let named = path_in("HF_HUB_CACHE").or_else(|| path_in("HUGGINGFACE_HUB_CACHE"));
    named.map_or_else(|| Ok(home()?.join("hub")), Ok)
}

pub(super) fn token() -> Result<Option<String>> {
    let stored = path_in("HF_TOKEN_PATH").map_or_else(|| home().map(|it| it.join("token")), Ok)?;
    let token = text_in("HF_TOKEN")
        .or_else(|| text_in("HUGGING_FACE_HUB_TOKEN"))
        .or_else(|| std::fs::read_to_string(stored).ok());
    Ok(token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()))
}

pub(super) fn text_in(name: &str) -> Option<String> {
    variable(name)?.into_string().ok()
}

fn home() -> Result<PathBuf> {
    let named = path_in("HF_HOME").or_else(|| Some(path_in("XDG_CACHE_HOME")?.join("huggingface")));
    named.map_or_else(|| Ok(base_folder("XDG_CACHE_HOME", ".cache")?.join("huggingface")), Ok)
}

/// `~` and `$NAME` are expanded, since a `.env` file or a quoted export leaves them as they are.
fn path_in(name: &str) -> Option<PathBuf> {
    let value = variable(name)?;
    let home = || std::env::home_dir()?.into_os_string().into_string().ok();
    let expand = |text| shellexpand::full_with_context_no_errors(text, home, text_in).into_owned();
    Some(value.to_str().map(expand).map_or_else(|| value.clone().into(), PathBuf::from))
}
