//! Scoring in shards, on other machines that share this one's files.
//!
//! The jobs are [written](jobs) into the run's folder, each is [run](shard) by a process of its own,
//! and their results are [merged](merge). [Slurm](slurm) is one way to have them run.

mod jobs;
mod merge;
mod result;
mod sessions;
mod shard;
mod slurm;
mod split;
mod watch;

pub use self::merge::merged_requests;
pub(super) use self::sessions::Cluster;
pub use self::sessions::JobSettings;
pub use self::shard::{RanShard, ShardOptions, run_shard};
pub use self::slurm::SlurmOptions;
