//! What a confined program may reach, and what the kernel has enforced of that.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What a child may reach, besides the system's programs and libraries.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Confinement {
    /// Files that it may read, unless they are `secret`.
    pub files: Vec<PathBuf>,
    /// Folders whose entries it may list.
    pub listable: Vec<PathBuf>,
    /// Further folders of programs and libraries.
    pub support: Vec<PathBuf>,
    /// Files that it may not reach through a system or `support` folder, though `files` may name them.
    pub foreign: Vec<PathBuf>,
    /// Files and folders that it may not read by any route.
    pub secret: Vec<PathBuf>,
    /// A folder of its own, to write in.
    pub scratch: Option<PathBuf>,
    /// A second folder to write in, which is its home and outlasts it.
    #[serde(skip)]
    pub home: Option<PathBuf>,
    /// Whether it may use NVIDIA's driver.
    pub gpu: bool,
    /// Whether it may open sockets, and so reach the network.
    pub sockets: bool,
}

/// Which restrictions the kernel took on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Enforced {
    /// Landlock.
    pub files: bool,
    /// Seccomp.
    pub network: bool,
}
