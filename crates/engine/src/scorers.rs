//! The scorers that a caller authorizes.

use std::path::PathBuf;
use std::sync::{Arc, atomic::AtomicBool};

use pairproof_canon::Result;
use pairproof_evidence::native::{Registry, Scorer};
use pairproof_runner::{Confinement, ExecutableScorer};

use crate::keys;

/// The scorers that may run for native evidence, besides the five built-in ones. One runs only for
/// a request that pins its descriptor.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scorers {
    /// Executables, whose descriptor is the SHA-256 of their bytes. They run confined.
    pub executables: Vec<PathBuf>,
    /// Further folders that those may read, such as an interpreter's.
    pub allow_read: Vec<PathBuf>,
    /// Once this is set, an executable is killed, and the call that ran it fails.
    pub stop: Arc<AtomicBool>,
    registry: Registry,
}

impl Scorers {
    /// Authorizes a scorer that runs in this process.
    pub fn register(&mut self, scorer: impl Scorer + 'static) -> &mut Self {
        self.registry.register(scorer);
        self
    }

    /// No executable will be able to read `key`.
    pub(crate) fn registry(&self, key: Option<PathBuf>) -> Result<Registry> {
        let secret = keys::secrets(key);
        let confinement =
            Confinement { support: self.allow_read.clone(), secret, ..Confinement::default() };
        let mut registry = self.registry.clone();
        for path in &self.executables {
            registry.register(ExecutableScorer::load(
                path,
                confinement.clone(),
                Arc::clone(&self.stop),
            )?);
        }
        Ok(registry)
    }
}
