//! The scorers that a caller authorizes.

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use pairproof_canon::{Result, own_keys};
use pairproof_evidence::native::{Registry, Scorer};

/// The scorers that may run for native evidence, besides the five built-in ones. A scorer runs only for
/// a request that pins its descriptor.
#[derive(Clone, Debug, Default)]
pub struct Scorers {
    registry: Registry,
    programs: Option<Arc<dyn ScorerPrograms>>,
}

/// Scorers that are separate programs. This crate starts no program, so the caller implements this trait.
pub trait ScorerPrograms: Debug + Send + Sync {
    /// Adds each program to `registry`, confined so that it cannot read the `secret` files.
    fn register(&self, registry: &mut Registry, secret: Vec<PathBuf>) -> Result<()>;

    /// The extra folders that the programs may read, such as an interpreter's.
    fn readable(&self) -> Vec<PathBuf>;
}

impl Scorers {
    /// Authorizes these programs.
    pub fn of_programs(programs: impl ScorerPrograms + 'static) -> Self {
        Self { registry: Registry::default(), programs: Some(Arc::new(programs)) }
    }

    /// Authorizes a scorer that runs in this process.
    pub fn register(&mut self, scorer: impl Scorer + 'static) -> &mut Self {
        self.registry.register(scorer);
        self
    }

    /// The extra folders that the caller lets scorer programs read.
    pub fn readable(&self) -> Vec<PathBuf> {
        self.programs.iter().flat_map(|programs| programs.readable()).collect()
    }

    /// All authorized scorers. No scorer program can read `key`.
    pub fn registry(&self, key: Option<PathBuf>) -> Result<Registry> {
        let mut registry = self.registry.clone();
        if let Some(programs) = &self.programs {
            programs.register(&mut registry, own_keys::secrets(key))?;
        }
        Ok(registry)
    }
}
