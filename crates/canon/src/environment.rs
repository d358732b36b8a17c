//! The environment variables and folders that the user has set.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::{Result, error};

/// The value of an environment variable, unless it is unset or empty.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// A flag's value; failing that, `PAIRPROOF_NAME`; failing that, the reference's `INVARLOCK_NAME`.
pub fn or_variable<T: From<OsString>>(flag: Option<T>, name: &str) -> Option<T> {
    let with_prefix = |prefix| variable(&format!("{prefix}_{name}"));
    flag.or_else(|| ["PAIRPROOF", "INVARLOCK"].into_iter().find_map(with_prefix).map(T::from))
}

/// Like [`or_variable`], for text.
pub fn or_text_variable(flag: Option<String>, name: &str) -> Option<String> {
    or_variable(flag.map(OsString::from), name).map(|text| text.to_string_lossy().into_owned())
}

/// An XDG base folder: the one that `name` holds, or else `default` in the home folder.
pub fn base_folder(name: &str, default: &str) -> Result<PathBuf> {
    let set = variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    set.or_else(|| Some(std::env::home_dir()?.join(default)))
        .ok_or_else(|| error!("there is no home folder"; hint: "set `HOME` or `{name}`"))
}

/// Whether an environment variable is switched on.
pub fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| {
        ["1", "true", "yes", "on"].iter().any(|on| value.eq_ignore_ascii_case(on))
    })
}
