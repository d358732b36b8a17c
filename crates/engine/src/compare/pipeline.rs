//! The steps from the options to a published comparison.

use std::path::PathBuf;

use pairproof_canon::{Observer, Result, error, own_keys};
use pairproof_evidence::Sides;
use pairproof_measure::hosts::HostRun;
use pairproof_measure::server::SharedAnswers;
use pairproof_measure::{Launcher, cluster, preview};
use pairproof_runner::{Hashed, Model};

use super::container::ContainerRun;
use super::models::Executor;
use super::options::CompareOptions;
use super::publish::{Compared, Publication, Requests};
use super::spec::{self, Input, Spec};

/// Jobs that are ready to be run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WrittenJobs {
    /// The folder that [`run_shard`](pairproof_measure::run_shard) and [`merge_jobs`] take.
    pub folder: PathBuf,
    /// How many shards each side has. They are numbered from 0.
    pub shards: usize,
}

/// Compares two sides. Both sides are checked before either is scored.
pub fn compare(options: &CompareOptions, observer: &dyn Observer) -> Result<Compared> {
    Spec::parse(options, observer)
        .and_then(|spec| run(&spec, &mut Hashed::default(), None, observer))
}

/// Runs the steps of [`compare`] that come before scoring, and writes the scoring jobs.
pub fn write_jobs(options: &CompareOptions, observer: &dyn Observer) -> Result<WrittenJobs> {
    let write = || {
        let spec::JobsSpec { models, host, jobs, judging, output } = spec::jobs(options, observer)?;
        let tasks = models.data.load(&judging, observer)?;
        let launcher = Launcher::new(&host, models.files(), models.data.has_images())?;
        let folder = output.claim(|path| models.check_folder(path), None)?;
        let key = output.key.clone().map_or_else(own_keys::own_key, Ok)?;
        let resolved = models.resolve(&folder, &mut Hashed::default(), observer)?;
        let run = HostRun::new(&launcher, &resolved, &key, &folder, observer)?;
        Ok(WrittenJobs { shards: run.write_jobs(tasks, &jobs)?, folder: folder.root().to_owned() })
    };
    write()
}

/// Merges the shards' results in `options.out`, and does the rest of [`compare`]. Of the other
/// options, only the key, the draw budget and the reports are used.
pub fn merge_jobs(options: &CompareOptions, observer: &dyn Observer) -> Result<Compared> {
    let merge = || {
        let output = spec::output(options);
        // Merge before claiming the folder, because claiming removes files that a late shard needs.
        let written = cluster::merged_requests(&output.folder.clone().unwrap_or_default())?;
        let publication = Publication::begin(&output, output.claim(|_| Ok(()), None)?, observer)?;
        publication.finish(written.into(), None)
    };
    merge()
}

/// Runs one comparison. With `shared`, a baseline server is asked only once for all subjects.
pub(super) fn run(
    Spec { input, judging, output }: &Spec,
    hashed: &mut Hashed,
    shared: Option<&SharedAnswers>,
    observer: &dyn Observer,
) -> Result<Compared> {
    let (models, executor) = match input {
        Input::Models(models, executor) => (models, executor),
        Input::Results(input) => {
            let publication =
                Publication::begin(output, output.claim(|_| Ok(()), None)?, observer)?;
            return publication
                .finish(pairproof_results::requests(input, judging, observer)?.into(), None);
        }
    };
    let tasks = models.data.load(judging, observer)?;
    let mut begin = |owner| {
        let folder = output.claim(|path| models.check_folder(path), owner)?;
        let publication = Publication::begin(output, folder, observer)?;
        models
            .resolve(&publication.folder, hashed, observer)
            .map(|resolved| (publication, resolved))
    };
    let (compared, resolved) = match executor {
        Executor::Hosts(host, jobs) => {
            let launcher = Launcher::new(host, models.files(), models.data.has_images())?;
            let (publication, resolved) = begin(jobs.as_ref().map(|jobs| &*jobs.owner))?;
            let Publication { key, folder, .. } = &publication;
            let run = HostRun::new(&launcher, &resolved, key, folder, observer)?;
            let scored = run.sharing(shared).score(tasks, jobs.as_ref())?;
            let requests = Requests { tasks: scored.requests, lacks_answers: scored.lacks_answers };
            (publication.finish(requests, None)?, resolved)
        }
        Executor::Containers(settings) => {
            let task = &tasks[0];
            let run = ContainerRun::new(settings, judging, task)?;
            preview::show(task, None, observer);
            let (publication, resolved) = begin(None)?;
            let files = Sides::new(|side| resolved[side].files().cloned()).both();
            let files = files.ok_or_else(|| error!("a container cannot run a server's model"))?;
            let written = run.request(&files, &publication.folder, &publication.key, observer)?;
            (publication.finish(vec![(task.name.clone(), written)].into(), Some(&run))?, resolved)
        }
    };
    Ok(Compared { subject_bytes: resolved.subject.files().map(Model::bytes), ..compared })
}
