//! Scorers that are executables, which run confined.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use pairproof_canon::Result;
use pairproof_evidence::native::Registry;
use pairproof_review::{ScorerPrograms, Scorers};
use pairproof_runner::{Confinement, ExecutableScorer};

/// Authorizes executables as scorers, each identified by the SHA-256 of its bytes. A scorer may also read the
/// `readable` folders. Once `stop` is set, a running scorer is killed, and its caller fails.
pub fn executable_scorers(
    paths: Vec<PathBuf>,
    readable: Vec<PathBuf>,
    stop: Arc<AtomicBool>,
) -> Scorers {
    Scorers::of_programs(Executables { paths, readable, stop })
}

#[derive(Debug)]
struct Executables {
    paths: Vec<PathBuf>,
    readable: Vec<PathBuf>,
    stop: Arc<AtomicBool>,
}

impl ScorerPrograms for Executables {
    fn register(&self, registry: &mut Registry, secret: Vec<PathBuf>) -> Result<()> {
        let confinement =
            Confinement { support: self.readable(), secret, ..Confinement::default() };
        for path in &self.paths {
            registry.register(ExecutableScorer::load(
                path,
                confinement.clone(),
                Arc::clone(&self.stop),
            )?);
        }
        Ok(())
    }

    fn readable(&self) -> Vec<PathBuf> {
        self.readable.clone()
    }
}
