//! `compare`.

#[cfg(feature = "builtin")]
mod checkup;
mod data;
mod judge;
mod leaks;
mod long_runs;
pub(crate) mod models;
mod options;
mod output;
pub(crate) mod results;
pub(crate) mod servers;
mod subjects;
pub(crate) mod tasks;
mod verdicts;
