//! Gets models onto the disk, and runs each in a confined worker process.

mod hub;
mod model;
mod observer;
mod process;
mod sandbox;
mod tree;
mod worker;

pub use hub::HubId;
pub use model::{Model, ModelRef};
pub use observer::{Event, Observer, Silent, Unit};
pub use sandbox::{Confinement, Enforced};
pub use worker::{Executable, Worker};

/// The value of an environment variable, unless it is unset or empty.
pub fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// An XDG base folder: the one that `name` holds, or else `default` in the home folder.
pub fn base_folder(name: &str, default: &str) -> pairproof_canon::Result<std::path::PathBuf> {
    let set = variable(name).map(std::path::PathBuf::from).filter(|path| path.is_absolute());
    set.or_else(|| Some(std::env::home_dir()?.join(default))).ok_or_else(
        || pairproof_canon::error!("there is no home folder"; hint: "set `HOME` or `{name}`"),
    )
}
