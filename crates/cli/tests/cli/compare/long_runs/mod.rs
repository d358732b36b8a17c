//! Runs that are resumed, stopped early or spread over machines.

mod cache;
mod jobs;
mod resume;
#[cfg(target_os = "linux")]
mod slurm;
mod stopping;
