//! The flags that say where finished records are kept, and where models run.

use std::num::NonZeroUsize;

use pairproof_canon::{Result, ensure};
use pairproof_measure::SlurmOptions;

use crate::cache::CacheOptions;

/// The store and the cluster.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Long runs")]
pub struct LongRunFlags {
    #[command(flatten)]
    pub(crate) cache: CacheOptions,
    /// Where the models run: on this machine, or as Slurm jobs [default: local]
    #[arg(long, value_parser = ["local", "slurm"])]
    executor: Option<String>,
    /// How many jobs each side is cut into [default: 8]
    #[arg(long, value_name = "N")]
    pub(crate) shards: Option<NonZeroUsize>,
    #[command(flatten)]
    slurm: SlurmOptions,
}

impl LongRunFlags {
    /// How jobs are submitted, if the models run on Slurm.
    pub(crate) fn slurm(&self) -> Option<&SlurmOptions> {
        (self.executor.as_deref() == Some("slurm")).then_some(&self.slurm)
    }

    /// Refuses the flags of jobs in a run on this machine.
    pub(crate) fn check(&self) -> Result<()> {
        self.check_slurm()?;
        ensure!(
            self.slurm().is_some() || self.shards.is_none(), "`--shards` is for jobs";
            hint: "pass `--executor slurm`, or use `pairproof jobs write`"
        );
        Ok(())
    }

    /// Refuses the flags of Slurm in a run without Slurm.
    pub(crate) fn check_slurm(&self) -> Result<()> {
        ensure!(
            self.slurm().is_some() || self.slurm == SlurmOptions::default(),
            "the flags of Slurm need `--executor slurm`"
        );
        Ok(())
    }
}
