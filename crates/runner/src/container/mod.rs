//! Workers in Docker or Podman containers: their image, their jobs, and their supervision by the host.

mod boundary;
mod engine;
mod image;
pub mod job;
mod mounts;
mod settings;
mod supervise;

pub use self::boundary::observe_boundary;
pub use self::engine::{Engine, Image};
pub use self::image::{build_image, build_python_image};
pub use self::job::{
    CONTENT_STORE, Errand, Inspection, TOKENIZER_CONTRACT, check_pins, provider_job, stored_image,
};
pub use self::settings::{Containers, SideContainer, overlap};
pub use self::supervise::{Deadline, Finished, Launch};
pub use crate::placing::place_file;
