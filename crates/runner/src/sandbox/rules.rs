//! What a confined program may reach, and what the kernel has enforced of that.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What a child may reach, besides the system's programs and libraries.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Confinement {
    /// Files that the child may read, unless they are `secret`.
    pub files: Vec<PathBuf>,
    /// Folders whose entries the child may list.
    pub listable: Vec<PathBuf>,
    /// Further folders of programs and libraries.
    pub support: Vec<PathBuf>,
    /// Files that the child may not reach through a system or `support` folder, though `files` may name them.
    pub foreign: Vec<PathBuf>,
    /// Files and folders that the child may not read by any route.
    pub secret: Vec<PathBuf>,
    /// The child's own folder to write in.
    pub scratch: Option<PathBuf>,
    /// A second folder to write in, which is the child's home and outlasts the child.
    #[serde(skip)]
    pub home: Option<PathBuf>,
    /// Whether the child may use NVIDIA's driver.
    pub gpu: bool,
    /// Whether the child may open sockets, and so reach the network.
    pub sockets: bool,
}

/// Which restrictions the kernel enforces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Enforced {
    /// Whether Landlock restricts access to files.
    pub files: bool,
    /// Whether seccomp blocks the network.
    pub network: bool,
}
