//! From two models and their tasks to two runs of each. `compare` uses it, and so does `evaluate` for Slurm's jobs.
//!
//! A [`Measure`](measure::Measure) says what to ask, a [`Session`](session::Session) answers for one
//! side, and [`drive`] is the loop between them.

pub(crate) mod answerer;
pub(crate) mod cluster;
mod drive;
mod failures;
mod forecast;
pub(crate) mod hosts;
mod launch;
pub(crate) mod looks;
pub(crate) mod measure;
mod memory;
pub(crate) mod model_facts;
pub(crate) mod preview;
mod room;
mod runs;
pub(crate) mod sameness;
mod sampling_defaults;
pub(crate) mod server;
mod session;
pub(crate) mod store;
pub(crate) mod task;
mod template;
mod worker;

pub use self::launch::Precision;
pub(crate) use self::launch::{HostSettings, Launcher};
pub(crate) use self::session::provider_doubts;
pub(crate) use self::template::TemplateOptions;
