//! Evaluating a captured request.

use pairproof_canon::files::{self, Destination};
use pairproof_canon::{Context, Observer, PrivateKey, Problems, Result, ensure, json};
use pairproof_evidence::Side;
use pairproof_evidence::captured::{self, Authentication, Decision, Inputs, Pairing, Request};
use pairproof_review::Json;

use super::{EvaluateOptions, Evaluated, Preflight, Signing};

pub(super) const RESULT: &str = "invarlock/evaluation-result-v2";
pub(super) const PREFLIGHT: &str = "invarlock/evaluation-preflight-v3";

pub(super) fn evaluate(
    options: &EvaluateOptions,
    request: Request,
    observer: &dyn Observer,
) -> Result<Evaluated> {
    let (inputs, destination, key) = prepare(options, request)?;
    publish(options, inputs, &destination, key.as_ref(), observer)
}

pub(super) fn publish(
    options: &EvaluateOptions,
    inputs: Inputs,
    destination: &Destination,
    key: Option<&PrivateKey>,
    observer: &dyn Observer,
) -> Result<Evaluated> {
    let digests = inputs.digests;
    let sealed = inputs.seal(key, options.max_bootstrap_draws)?;
    let absolute = files::resolve(destination.path())?;
    observer.proceed()?;
    sealed.files.publish(destination)?;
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
        captured_request: None,
        manifest_digest: sealed.manifest_digest,
        decision: decision.to_string(),
        policy_met: decision == Decision::Pass,
        json,
    })
}

pub(super) fn preflight(options: &EvaluateOptions, request: Request) -> Result<Preflight> {
    let (inputs, destination, _) = prepare(options, request)?;
    let draws = inputs.planned_draws()?;
    captured::check_affordable(&inputs.policy, draws, options.max_bootstrap_draws)?;
    let pairing = Pairing::new(&inputs.runs)?;
    let (scopes, mut missing_id_bytes) = (pairing.scopes(&inputs.policy)?, 0);
    for metric in &inputs.policy.metrics {
        let measure = metric.score_source()?;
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
    let json = (preflight_json(options, Json::new(PREFLIGHT, true)).with_fields(inputs.digests))
        .with_path("output", &files::resolve(destination.path())?)
        .with("checks", checks)
        .with("record_count", pairing.pairs.len())
        .with("scope_count", scopes.len())
        .with("required_bootstrap_draws", draws)
        .with("max_bootstrap_draws", options.max_bootstrap_draws)
        .with("missing_id_bytes", missing_id_bytes);
    Ok(Preflight { record_count: pairing.pairs.len(), output: destination.path().to_owned(), json })
}

pub(super) fn preflight_json(options: &EvaluateOptions, json: Json) -> Json {
    let authentication = match options.signing {
        Signing::Key(_) => Authentication::Signed,
        Signing::Unsigned => Authentication::UnsignedLocal,
    };
    json.captured()
        .with("execution_mode", "captured")
        .with("requested_authentication", authentication)
}

fn prepare(
    options: &EvaluateOptions,
    mut request: Request,
) -> Result<(Inputs, Destination, Option<PrivateKey>)> {
    ensure!(
        !options.containers.is_given(),
        "a captured request runs no container, so it takes no runtime flags"
    );
    for side in Side::BOTH {
        if let Some(path) = &options.runs[side] {
            request.sides.get_mut(side).1 = request.root.locate(path)?;
        }
    }
    let mut problems = Problems::default();
    let destination = problems.note(options.destination(&request.root, &request.output));
    let (key, inputs) = (problems.note(options.key()), problems.note(Inputs::resolve(&request)));
    let ((inputs, destination), key) = problems.finish(inputs.zip(destination).zip(key))?;
    Ok((inputs, destination, key))
}
