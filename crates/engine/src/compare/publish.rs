//! The end of every comparison: its requests are written, evaluated and reported.

use std::path::{Path, PathBuf};

use pairproof_canon::{Context, Digest, PrivateKey, PublicKey, Result};

use super::container::ContainerRun;
use super::unreported;
use crate::folder::{EVIDENCE, REPORT, REQUEST, RunFolder, SIGNER, Written};
use crate::report::report_on;
use crate::tasks::Parts;
use crate::{Assessment, EvaluateOptions, Json, Observer, ReportOptions, Sides, Signing};
use crate::{evaluate::evaluate, keys};

/// A finished comparison.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compared {
    /// The verdict and its rows.
    pub assessment: Assessment,
    /// The report for a terminal, with ANSI colours.
    pub terminal: String,
    /// The request that was evaluated. For several tasks, the folder that has one for each.
    pub request: PathBuf,
    /// The signed pack. For several tasks, that folder too.
    pub evidence: PathBuf,
    /// The HTML report.
    pub report: PathBuf,
    /// The signer's public key.
    pub signer: PathBuf,
    /// The images that the models ran in, if they did.
    pub images: Option<Sides<Digest>>,
    /// Reasons to doubt the verdict.
    pub warnings: Vec<String>,
    /// The size of the subject's weights, if it is a model that this call has read.
    pub subject_bytes: Option<u64>,
    /// What `--json` prints.
    pub json: Json,
}

impl Compared {
    /// The `format_version` of what `--json` prints.
    pub const FORMAT: &str = "pairproof/compare-v1";
}

/// Where a comparison goes, and who signs it.
pub(super) struct Output {
    pub(super) folder: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
    /// Its `evidence` and `html` follow from the folder.
    pub(super) reports: ReportOptions,
    pub(super) draw_budget: u64,
}

impl Output {
    /// Takes a folder that passes the check. For jobs, see [`RunFolder::first_free`].
    pub(super) fn claim(
        &self,
        check: impl Fn(&Path) -> Result<()>,
        owner: Option<&str>,
    ) -> Result<RunFolder> {
        let Some(path) = &self.folder else { return RunFolder::first_free(owner, check) };
        check(path)?;
        let take = if unreported::is_at(path) { RunFolder::reopen } else { RunFolder::lock };
        RunFolder::check_owner(path, owner)
            .and_then(|()| take(path))
            .within(path.display())
            .hint("choose another `--out`")
    }
}

/// A folder, a key and places for the reports, all known to be usable.
pub(super) struct Publication<'a> {
    pub(super) folder: RunFolder,
    pub(super) key: PathBuf,
    signer: PublicKey,
    reports: ReportOptions,
    draw_budget: u64,
    observer: &'a dyn Observer,
}

impl<'a> Publication<'a> {
    pub(super) fn begin(
        output: &Output,
        folder: RunFolder,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let reports = ReportOptions {
            evidence: folder.root().to_owned(),
            html: Some(folder.root().join(REPORT)),
            ..output.reports.clone()
        };
        reports.destinations(|path| folder.keep_apart(path))?;
        let key = output.key.clone().map_or_else(|| keys::default_key(observer), Ok)?;
        let signer = PrivateKey::load(&key)?.public();
        Ok(Self { folder, key, signer, reports, draw_budget: output.draw_budget, observer })
    }

    /// Evaluates each task's request, in these containers if it is a native one, and reports.
    pub(super) fn finish(
        self,
        requests: Vec<(String, Written)>,
        containers: Option<&ContainerRun<'_>>,
    ) -> Result<Compared> {
        self.observer.proceed()?;
        let root = self.folder.root().to_owned();
        let images = containers.map(|run| run.images);
        let packs = match self.folder.is_published() {
            true => unreported::packs(&root, &requests, &self.signer, images)?,
            false => self.seal(requests, containers)?,
        };
        self.folder.finish();

        let (request, evidence, parts) = match &packs[..] {
            [pack] => (root.join(REQUEST), root.join(EVIDENCE), Parts::One(pack.clone())),
            _ => (root.clone(), root.clone(), Parts::named(EVIDENCE, &root)?),
        };
        let reported = report_on(&parts, &self.reports)
            .within(format_args!("{} was published, but not its report", evidence.display()))?;
        let report = root.join(REPORT);
        let json = (Json::new(Compared::FORMAT, true).with_fields(&reported.assessment))
            .with_path("evidence", &evidence)
            .with("packs", Vec::from_iter(packs.iter().map(|pack| pack.to_string_lossy())))
            .with_path("report", &report)
            .with("warnings", &reported.caveats);
        Ok(Compared {
            assessment: reported.assessment,
            terminal: reported.terminal,
            request,
            evidence,
            report,
            signer: root.join(SIGNER),
            images,
            warnings: reported.caveats,
            subject_bytes: None,
            json,
        })
    }

    /// Returns the packs.
    fn seal(
        &self,
        requests: Vec<(String, Written)>,
        containers: Option<&ContainerRun<'_>>,
    ) -> Result<Vec<PathBuf>> {
        let roots = self.folder.write(requests, &self.signer)?;
        let seal = |root: &PathBuf| {
            let mut options =
                EvaluateOptions::new(root.join(REQUEST), Signing::Key(self.key.clone()));
            options.max_bootstrap_draws = self.draw_budget;
            if let Some(run) = containers {
                options.runtime = run.settings.runtime.clone();
                options.cache = run.settings.cache.clone();
            }
            evaluate(&options, self.observer).map(|evaluated| evaluated.evidence)
        };
        roots.iter().map(seal).collect::<Result<_>>().inspect_err(|_| self.folder.withdraw(&roots))
    }
}
