//! The options of `evaluate`.

use std::path::PathBuf;

use pairproof_canon::files::{Destination, Root, RootedPath};
use pairproof_canon::{PrivateKey, Result, bail, ensure};
use pairproof_evidence::captured::DEFAULT_DRAW_BUDGET;
use pairproof_evidence::{Request, Sides};
use pairproof_measure::EmbeddedProvider;
use pairproof_review::Scorers;

use crate::flags::{ContainerFlags, LongRunFlags};

/// What to evaluate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EvaluateOptions {
    /// The request file.
    pub request: PathBuf,
    /// Whether and how the evidence is signed.
    pub signing: Signing,
    /// Files that replace the request's runs. Each must lie beneath the request's folder.
    pub runs: Sides<Option<PathBuf>>,
    /// A path that replaces the request's output. It must lie beneath the request's folder.
    pub output: Option<PathBuf>,
    /// The most resampling draws to spend.
    pub max_bootstrap_draws: u64,
    /// For a native request in run mode, its containers.
    pub containers: ContainerFlags,
    /// For a native request, the scorers that may run.
    pub scorers: Scorers,
    /// For a native request in run mode, the store and the cluster. Slurm jobs yield captured evidence.
    pub long_run: LongRunFlags,
    /// For Slurm jobs, the embedded provider, if the caller has one.
    pub embedded: Option<EmbeddedProvider>,
}

/// Whether and how evidence is signed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signing {
    /// Signed with the private key in this file.
    Key(PathBuf),
    /// Not signed. Unsigned evidence can be reported, but never verified.
    Unsigned,
}

impl EvaluateOptions {
    /// Options that evaluate a request as it is written.
    pub fn new(request: impl Into<PathBuf>, signing: Signing) -> Self {
        Self {
            request: request.into(),
            signing,
            runs: Sides::default(),
            output: None,
            max_bootstrap_draws: DEFAULT_DRAW_BUDGET,
            containers: ContainerFlags::default(),
            scorers: Scorers::default(),
            long_run: LongRunFlags::default(),
            embedded: None,
        }
    }

    /// Reads the request. Fails on job options that do not apply to it.
    pub(super) fn load(&self) -> Result<Request> {
        let request = Request::load(&self.request)?;
        self.long_run.check()?;
        ensure!(
            self.long_run.slurm().is_none() || matches!(&request, Request::Native(it) if it.authored.is_run()),
            "`--executor` runs models, and this request has its results already"; hint: "leave it out"
        );
        Ok(request)
    }

    pub(super) fn destination(&self, root: &Root, named: &RootedPath) -> Result<Destination> {
        let own = self.output.as_deref().map(|path| root.locate(path)).transpose()?;
        Destination::beneath(root, own.as_ref().unwrap_or(named))
    }

    pub(super) fn key(&self) -> Result<Option<PrivateKey>> {
        match &self.signing {
            Signing::Key(path) if path.as_os_str().is_empty() => {
                bail!("evaluating needs `--signing-key` or `--unsigned`"; hint: "`pairproof keygen keys` makes keys/private.pem")
            }
            Signing::Key(path) => PrivateKey::load(path).map(Some),
            Signing::Unsigned => Ok(None),
        }
    }
}
