//! Workers in Docker or Podman containers: the host's half, the worker's half, and their image.

mod boundary;
mod engine;
mod image;
mod inside;
mod job;
mod mounts;
mod options;
mod supervise;

pub use self::engine::{Engine, Image};
pub use self::image::{build_image, build_python_image};
pub use self::inside::work;
pub use self::job::{
    CONTENT_STORE, Inspection, TOKENIZER_CONTRACT, Task, check_pins, provider_job, stored_image,
};
pub use self::mounts::place_file;
pub use self::options::{Containers, RuntimeLayer, RuntimeOptions, SideRuntime};
pub use self::supervise::{Finished, Launch};
