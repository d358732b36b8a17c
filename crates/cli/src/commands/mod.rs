//! One module for each command. Each returns its exit code.

pub(crate) mod anchors;
pub(crate) mod attest;
pub(crate) mod cache;
pub(crate) mod compare;
pub(crate) mod decision;
#[cfg(feature = "diagnostics")]
pub(crate) mod diagnose;
pub(crate) mod evaluate;
pub(crate) mod gate;
mod guard;
pub(crate) mod hook;
pub(crate) mod image;
pub(crate) mod jobs;
pub(crate) mod keygen;
pub(crate) mod mcp;
pub(crate) mod memory;
pub(crate) mod providers;
pub(crate) mod receipt;
pub(crate) mod report;
mod scorers;
mod setup;
mod strictness;
pub(crate) mod suites;
pub(crate) mod verify;

use pairproof_canon::environment::{or_text_variable, or_variable};
use pairproof_engine::EmbeddedProvider;

/// This binary, if it was built with its provider.
fn embedded() -> Option<EmbeddedProvider> {
    std::env::current_exe().ok().filter(|_| cfg!(feature = "builtin")).map(EmbeddedProvider)
}
