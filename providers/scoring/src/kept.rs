//! A model that stays loaded from one `score` call to the next.

use std::fmt;

use pairproof_abi::{Artifact, Capabilities, Job, JobOptions};

use crate::Result;

/// The last model that was loaded, with what it was loaded from.
pub struct Kept<M>(Option<(Artifact, (JobOptions, usize), M)>);

impl<M> Kept<M> {
    /// The job's model. Loads the model unless the last job had the same files and settings.
    pub fn for_job(&mut self, job: &Job, load: impl FnOnce() -> Result<M>) -> Result<&M> {
        self.variant_for_job(job, 0, load)
    }

    /// Like [`Self::for_job`], for a runtime that loads one model in several numbered variants.
    pub fn variant_for_job(
        &mut self,
        job: &Job,
        variant: usize,
        load: impl FnOnce() -> Result<M>,
    ) -> Result<&M> {
        let (roles, layout) = Default::default();
        let settings = (JobOptions { roles, layout, ..job.settings.clone() }, variant);
        // Any other model is freed first, since two may not fit in memory.
        let kept = self.0.take().filter(|kept| kept.0 == job.artifact && kept.1 == settings);
        let kept = match kept {
            Some(kept) => kept,
            None => (job.artifact.clone(), settings, load()?),
        };
        Ok(&self.0.insert(kept).2)
    }

    /// The capabilities of a provider that keeps its model loaded.
    pub fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.keeps_model = true;
        capabilities
    }
}

impl<M> Default for Kept<M> {
    fn default() -> Self {
        Self(None)
    }
}

impl<M> fmt::Debug for Kept<M> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Kept").field(&self.0.as_ref().map(|kept| &kept.0)).finish()
    }
}

#[cfg(test)]
mod tests {
    use pairproof_abi::Mode;

    use super::*;

    fn job(folder: &str, device: &str) -> Job {
        Job {
            artifact: Artifact { folder: folder.into(), ..Artifact::default() },
            mode: Mode::Likelihood,
            records: Vec::new(),
            settings: JobOptions { device: Some(device.to_owned()), ..JobOptions::default() },
        }
    }

    #[test]
    fn a_model_is_loaded_again_only_for_other_files_or_settings() {
        let mut kept = Kept::default();
        let jobs = [job("a", "cpu"), job("a", "cpu"), job("b", "cpu"), job("b", "cuda")];
        let loaded_by: Vec<usize> = (jobs.iter().enumerate())
            .map(|(index, job)| *kept.for_job(job, || Ok(index)).unwrap())
            .collect();
        assert_eq!(loaded_by, [0, 0, 2, 3]);
    }
}
