//! One module for each command. Each returns its exit code.

pub(crate) mod anchors;
pub(crate) mod attest;
pub(crate) mod cache;
pub(crate) mod compare;
pub(crate) mod decision;
#[cfg(feature = "diagnostics")]
pub(crate) mod diagnose;
pub(crate) mod evaluate;
mod flags;
pub(crate) mod gate;
mod guard;
pub(crate) mod hook;
pub(crate) mod image;
pub(crate) mod jobs;
mod judging;
pub(crate) mod keygen;
mod layout;
pub(crate) mod mcp;
pub(crate) mod memory;
pub(crate) mod providers;
pub(crate) mod receipt;
pub(crate) mod report;
mod servers;
mod setup;
mod strictness;
pub(crate) mod suites;
pub(crate) mod verify;

use std::ffi::OsString;

use pairproof_engine::EmbeddedProvider;

/// This binary, if it was built with its provider.
fn embedded() -> Option<EmbeddedProvider> {
    std::env::current_exe().ok().filter(|_| cfg!(feature = "builtin")).map(EmbeddedProvider)
}

/// A flag's value; failing that, `PAIRPROOF_NAME`; failing that, the reference's `INVARLOCK_NAME`.
fn or_variable<T: From<OsString>>(flag: Option<T>, name: &str) -> Option<T> {
    let variable =
        |prefix| std::env::var_os(format!("{prefix}_{name}")).filter(|it| !it.is_empty());
    flag.or_else(|| ["PAIRPROOF", "INVARLOCK"].into_iter().find_map(variable).map(T::from))
}

/// Like [`or_variable`], for text.
fn or_text_variable(flag: Option<String>, name: &str) -> Option<String> {
    or_variable(flag.map(OsString::from), name).map(|text| text.to_string_lossy().into_owned())
}
