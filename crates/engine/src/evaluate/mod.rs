//! `evaluate`: from a request to published evidence.

mod captured;
mod native;
pub(crate) mod support;

use std::path::PathBuf;

use pairproof_canon::files::{Destination, Root, RootedPath};
use pairproof_canon::{Digest, Error, PrivateKey, Result, bail};
use pairproof_evidence::{Request, pack::Family};

use crate::{DEFAULT_DRAW_BUDGET, Json, Observer, RuntimeOptions, Scorers, Sides};

/// What to evaluate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EvaluateOptions {
    /// The request file.
    pub request: PathBuf,
    /// Whether and how the evidence is signed.
    pub signing: Signing,
    /// Files that replace the request's runs. They must lie beneath its folder.
    pub runs: Sides<Option<PathBuf>>,
    /// A place that replaces the request's output. It must lie beneath its folder.
    pub output: Option<PathBuf>,
    /// The most resampling draws to spend.
    pub max_bootstrap_draws: u64,
    /// For a native request in run mode, its containers.
    pub runtime: RuntimeOptions,
    /// For a native request, the scorers that may run.
    pub scorers: Scorers,
}

/// Whether and how evidence is signed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signing {
    /// With the private key in this file.
    Key(PathBuf),
    /// Not at all. Such evidence can be reported, but never verified.
    Unsigned,
}

impl EvaluateOptions {
    /// Evaluates a request as it is written.
    pub fn new(request: impl Into<PathBuf>, signing: Signing) -> Self {
        let (runs, runtime, scorers) = Default::default();
        Self {
            request: request.into(),
            signing,
            runs,
            runtime,
            scorers,
            output: None,
            max_bootstrap_draws: DEFAULT_DRAW_BUDGET,
        }
    }

    /// What `--json` prints when [`evaluate`], or else [`preflight`], has failed.
    pub fn failure_json(&self, error: &Error, is_preflight: bool) -> Json {
        match (Request::family_of(&self.request), is_preflight) {
            (Some(Family::Captured), true) => {
                captured::preflight_json(self, Json::failure(captured::PREFLIGHT, error))
            }
            (Some(Family::Captured), false) => Json::failure(captured::RESULT, error).captured(),
            (_, true) => Json::failure(native::PREFLIGHT, error),
            (_, false) => Json::failure(native::RESULT, error),
        }
    }

    fn destination(&self, root: &Root, named: &RootedPath) -> Result<Destination> {
        let own = self.output.as_deref().map(|path| root.locate(path)).transpose()?;
        Destination::beneath(root, own.as_ref().unwrap_or(named))
    }

    fn key(&self) -> Result<Option<PrivateKey>> {
        match &self.signing {
            Signing::Key(path) if path.as_os_str().is_empty() => {
                bail!("evaluating needs `--signing-key` or `--unsigned`"; hint: "`pairproof evaluate --keygen keys` makes keys/private.pem")
            }
            Signing::Key(path) => PrivateKey::load(path).map(Some),
            Signing::Unsigned => Ok(None),
        }
    }
}

/// Published evidence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluated {
    /// Its folder.
    pub evidence: PathBuf,
    /// The digest that receipts name it by.
    pub manifest_digest: Digest,
    /// The signed decision, in the format's words.
    pub decision: String,
    /// Whether that decision is a pass.
    pub policy_met: bool,
    /// What `--json` prints.
    pub json: Json,
}

/// Carries out a request, and publishes the evidence whatever the decision.
pub fn evaluate(options: &EvaluateOptions, observer: &dyn Observer) -> Result<Evaluated> {
    match Request::load(&options.request)? {
        Request::Captured(request) => captured::evaluate(options, *request, observer),
        Request::Native(request) => native::evaluate(options, &request, observer),
    }
}

/// A request that is ready to be evaluated.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preflight {
    /// How many pairs it has.
    pub record_count: usize,
    /// Where its evidence would go.
    pub output: PathBuf,
    /// What `--json` prints.
    pub json: Json,
}

/// Checks a request, its inputs, the images, the key and the destination, without scoring or
/// writing. The error holds every problem that was found.
pub fn preflight(options: &EvaluateOptions, observer: &dyn Observer) -> Result<Preflight> {
    match Request::load(&options.request)? {
        Request::Captured(request) => captured::preflight(options, *request),
        Request::Native(request) => native::preflight(options, &request, observer),
    }
}
