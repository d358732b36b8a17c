//! The flag that names the store of memory and spent confirmations.

use std::path::PathBuf;

use pairproof_canon::environment::or_variable;
use pairproof_canon::{Result, own_keys};
use pairproof_decision::Store;

/// Which store a command uses.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct StoreFlag {
    /// The SQLite file of memory and spent confirmations [default: memory.db in your config folder] [env: PAIRPROOF_MEMORY]
    #[arg(long, value_name = "FILE", global = true)]
    pub(crate) memory: Option<PathBuf>,
}

impl StoreFlag {
    /// The store that was named, which must exist, or else the user's own.
    pub fn open(&self) -> Result<Store> {
        let own = || Ok(Store::at(own_keys::config_folder()?.join("memory.db")));
        self.named().map_or_else(own, |path| Ok(Store::existing(&path)))
    }

    pub(crate) fn named(&self) -> Option<PathBuf> {
        or_variable(self.memory.clone(), "MEMORY")
    }
}
