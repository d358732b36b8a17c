//! Gets models onto the disk, and runs each in a confined worker process.

mod artifact;
mod conformance;
pub mod container;
mod content;
mod device;
mod http;
mod hub;
mod model;
pub mod model_files;
mod placing;
mod process;
mod provider;
mod sandbox;
mod scorer;
pub mod server;
mod store;
mod worker;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use pairproof_canon::environment::variable;
use pairproof_canon::{Context, Result};

pub use artifact::{Bundle, check_artifact, gguf_identity, tokenizer_contract};
pub use conformance::{SAMPLE_IMAGE, Specimen, check_conformance};
pub use content::{bind_image, check_image};
pub use device::{Device, Gpus};
pub use hub::{DatasetId, FetchedData, HubId};
pub use model::{Hashed, Located, Model, ModelRef};
pub use provider::{Executable, Known, Lookup};
pub use sandbox::{Confinement, Enforced};
pub use scorer::ExecutableScorer;
pub use store::{
    Answer, Key, NOT_IN_KEY, OpenStore, OutcomeFile, OutcomeOnDisk, ReplyJournal, Store,
    StoredJournal, Tally, Work,
};
pub use worker::{LaunchedWorker, Resources, Worker};

/// The absolute path of the first executable of this name on `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let folders = variable("PATH")?;
    let program =
        std::env::split_paths(&folders).map(|it| it.join(name)).find(|it| is_executable(it))?;
    std::path::absolute(program).ok()
}

fn is_executable(program: &Path) -> bool {
    program.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// A temporary folder that no other user can enter.
pub fn private_folder() -> Result<tempfile::TempDir> {
    let private = std::fs::Permissions::from_mode(0o700);
    let made =
        tempfile::Builder::new().prefix("pairproof-").rand_bytes(12).permissions(private).tempdir();
    made.within("a temporary folder")
}
