//! `evaluate`: from a request to published evidence.

use std::path::PathBuf;

use pairproof_canon::files::{self, Destination};
use pairproof_canon::{Context, Digest, Error, PrivateKey, Result, json};
use pairproof_evidence::captured::{
    self, Authentication, Decision, Inputs, Overrides, Pairing, Request,
};

use crate::{DEFAULT_DRAW_BUDGET, Json, Sides};

const RESULT: &str = "invarlock/evaluation-result-v2";
const PREFLIGHT: &str = "invarlock/evaluation-preflight-v3";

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
        let (request, runs) = (request.into(), Sides::default());
        Self { request, signing, runs, output: None, max_bootstrap_draws: DEFAULT_DRAW_BUDGET }
    }

    /// What `--json` prints when [`evaluate`], or else [`preflight`], has failed.
    pub fn failure_json(&self, error: &Error, is_preflight: bool) -> Json {
        match is_preflight {
            true => self.preflight_json(Json::failure(PREFLIGHT, error)),
            false => Json::failure(RESULT, error).captured(),
        }
    }

    fn preflight_json(&self, json: Json) -> Json {
        let authentication = match self.signing {
            Signing::Key(_) => Authentication::Signed,
            Signing::Unsigned => Authentication::UnsignedLocal,
        };
        json.captured()
            .with("execution_mode", "captured")
            .with("requested_authentication", authentication)
    }

    /// Everything that can fail before any scoring, the cheapest first.
    fn prepare(&self) -> Result<(Inputs, Destination, Option<PrivateKey>)> {
        let mut request = Request::load(&self.request)?;
        Overrides { runs: self.runs.clone(), output: self.output.clone() }.apply(&mut request)?;
        let destination = Destination::beneath(&request.root, &request.output)?;
        let key = match &self.signing {
            Signing::Key(path) => Some(PrivateKey::load(path)?),
            Signing::Unsigned => None,
        };
        Ok((Inputs::resolve(&request)?, destination, key))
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

/// Compares a request's runs, and publishes the evidence whatever the decision.
pub fn evaluate(options: &EvaluateOptions) -> Result<Evaluated> {
    let (inputs, destination, key) = options.prepare()?;
    let digests = inputs.digests;
    let sealed = inputs.seal(key.as_ref(), options.max_bootstrap_draws)?;
    let absolute = files::resolve(destination.path())?;
    sealed.files.publish(&destination)?;
    let decision = sealed.comparison.decision;
    let json = (Json::new(RESULT, true).captured().with_fields(digests))
        .with_path("evidence", &absolute)
        .with("authentication", sealed.manifest.authentication)
        .with("comparison_id", sealed.manifest.comparison_id)
        .with("pack_manifest_digest", sealed.manifest_digest)
        .with("decision", decision)
        .with("policy_verdict", decision);
    Ok(Evaluated {
        evidence: destination.path().to_owned(),
        manifest_digest: sealed.manifest_digest,
        decision: decision.to_string(),
        policy_met: decision == Decision::Pass,
        json,
    })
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

/// Checks a request, its inputs, the key and the destination, without scoring or writing.
pub fn preflight(options: &EvaluateOptions) -> Result<Preflight> {
    let (inputs, destination, _) = options.prepare()?;
    let draws = inputs.planned_draws()?;
    captured::check_affordable(&inputs.policy, draws, options.max_bootstrap_draws)?;
    let pairing = Pairing::new(&inputs.runs)?;
    let (scopes, mut missing_id_bytes) = (pairing.scopes(&inputs.policy)?, 0);
    for metric in &inputs.policy.metrics {
        let measure = metric.measure()?;
        pairing.check_origin(&measure).within(metric)?;
        for scope in &scopes {
            let missing = scope.members.iter().map(|index| pairing.pairs[*index]);
            let missing =
                missing.filter(|pair| measure.is_missing(pair)).map(|pair| &pair.baseline.id);
            missing_id_bytes += json::to_vec(&missing.collect::<Vec<_>>())?.len();
        }
    }
    let checks = [
        "request",
        "run_bindings",
        "policy",
        "paired_capacity",
        "output_destination",
        "signing_mode",
    ];
    let json = (options.preflight_json(Json::new(PREFLIGHT, true)).with_fields(inputs.digests))
        .with_path("output", &files::resolve(destination.path())?)
        .with("checks", checks)
        .with("record_count", pairing.pairs.len())
        .with("scope_count", scopes.len())
        .with("required_bootstrap_draws", draws)
        .with("max_bootstrap_draws", options.max_bootstrap_draws)
        .with("missing_id_bytes", missing_id_bytes);
    Ok(Preflight { record_count: pairing.pairs.len(), output: destination.path().to_owned(), json })
}
