//! Evaluating a native request: run both sides in containers, or import what they left.

use std::path::PathBuf;
use std::time::Duration;

use pairproof_canon::files::{self, Destination, EntryKind};
use pairproof_canon::{Context, PrivateKey, Problems, Result, bail, ensure, error};
use pairproof_evidence::native::{Inputs, Registry, Request};
use pairproof_evidence::receipt::PolicyVerdict;
use pairproof_runner::check_artifact;
use pairproof_runner::container::{Containers, Launch, Task, provider_job};

use super::{EvaluateOptions, Evaluated, Preflight, Signing, support};
use crate::{Event, Json, Observer, Side, Sides, Unit, describe, keys};

pub(super) const RESULT: &str = "invarlock/evaluation-result-v1";
pub(super) const PREFLIGHT: &str = "invarlock/evaluation-preflight-v2";

const LONGEST_RUN: Duration = Duration::from_secs(24 * 3600);

/// A request in which nothing more can be found wrong without running it.
struct Ready {
    inputs: Inputs,
    destination: Destination,
    key: PrivateKey,
    scorers: Registry,
    /// In run mode, the containers and each side's model.
    run: Option<(Containers, Sides<PathBuf>)>,
}

pub(super) fn evaluate(
    options: &EvaluateOptions,
    request: &Request,
    observer: &dyn Observer,
) -> Result<Evaluated> {
    let Ready { mut inputs, destination, key, scorers, run } = prepare(options, request, observer)?;
    describe::setting_differences(&inputs.request)
        .iter()
        .for_each(|it| observer.event(Event::Warning(it)));
    if let Some((containers, models)) = &run {
        score(&mut inputs, containers, models, observer)?;
    }
    let sealed = inputs.seal(&key, &scorers)?;
    let absolute = files::resolve(destination.path())?;
    observer.proceed()?;
    sealed.files.publish(&destination)?;
    let policy_met = sealed.report.verdict == PolicyVerdict::Pass;
    Ok(Evaluated {
        evidence: destination.path().to_owned(),
        manifest_digest: sealed.manifest_digest,
        decision: if policy_met { "pass" } else { "fail" }.to_owned(),
        policy_met,
        json: (Json::new(RESULT, true).with_path("evidence", &absolute))
            .with("comparison_id", &sealed.manifest.comparison_id)
            .with("pack_manifest_digest", sealed.manifest_digest),
    })
}

pub(super) fn preflight(
    options: &EvaluateOptions,
    request: &Request,
    observer: &dyn Observer,
) -> Result<Preflight> {
    let Ready { inputs, destination, key, run, .. } = prepare(options, request, observer)?;
    let (count, output) = (inputs.schedule.records.len(), destination.path().to_owned());
    let mut checks = vec![
        "request",
        "artifacts",
        "dataset_schedule",
        "policy",
        "provider_capabilities",
        "signing_key",
        "output_destination",
    ];
    let mut json = (Json::new(PREFLIGHT, true)
        .with("execution_mode", if run.is_some() { "run" } else { "import" }))
    .with_path("output", output.strip_prefix(request.root.path()).unwrap_or(&output))
    .with(
        "artifact_digests",
        Sides::try_new(|side| inputs.artifact(side).map(|(_, anchor)| anchor))?,
    )
    .with("providers", Sides::new(|side| &inputs.request.side(side).runtime.provider))
    .with("schedule_digest", inputs.schedule_sha256.0)
    .with("policy_digest", inputs.policy.digest)
    .with("request_digest", inputs.request_digest)
    .with("evidence_signer_fingerprint", key.public().fingerprint())
    .with("record_count", count);
    if let Some((minimum, maximum, unit)) = inputs.policy.rule.controls() {
        let records =
            Json::default().with("minimum", minimum).with("observed", count).with("status", "pass");
        let width = Json::default()
            .with("maximum", maximum)
            .with("unit", unit)
            .with("status", "pending_execution");
        json = json.with(
            "sample_qualification",
            Json::default().with("record_count", records).with("interval_width", width),
        );
        checks.push("sample_record_count");
    }
    if let Some((containers, _)) = &run {
        json = json
            .with("runtime_image_digests", Sides::new(|side| containers.sides[side].image.digest));
        checks.push("runtime_images");
    }
    // No scorer of the caller's runs in a preflight, and nothing is kept.
    if run.is_none()
        && inputs
            .request
            .comparison
            .scorer_extension
            .as_ref()
            .is_none_or(|it| Registry::default().find(it).is_ok())
    {
        inputs.seal(&key, &Registry::default())?;
    }
    Ok(Preflight { record_count: count, output, json: json.with("checks", checks) })
}

fn prepare(options: &EvaluateOptions, request: &Request, observer: &dyn Observer) -> Result<Ready> {
    let (authored, mut problems) = (&request.authored, Problems::default());
    problems.note(check_flags(options, authored.is_run()));
    let destination = problems.note(options.destination(&request.root, &authored.output.evidence));
    let key = problems.note(
        options.key().and_then(|key| key.ok_or_else(|| error!("native evidence is always signed"))),
    );
    let key_path = if let Signing::Key(path) = &options.signing {
        key.as_ref().map(|_| path.clone())
    } else {
        None
    };
    let scorers = problems.note(options.scorers.registry(key_path.clone()));
    if let Some((scorers, binding)) =
        scorers.as_ref().zip(authored.comparison.scorer_extension.as_ref())
    {
        problems.note(scorers.find(binding));
    }
    let (inputs, mut runtime) = (problems.note(Inputs::resolve(request)), options.runtime.clone());
    for (inputs, side) in
        inputs.iter().filter(|_| authored.is_run()).flat_map(|it| Side::BOTH.map(|side| (it, side)))
    {
        let (root, own) = (request.root.path(), (side, authored.side(side)));
        let job = provider_job(&inputs.assignment(side), &inputs.schedule);
        problems.note(
            job.and_then(|job| support::supply(&mut runtime, root, own, &job, observer))
                .within(side),
        );
    }
    let run = authored.is_run().then(|| {
        let containers = problems.note(runtime.resolve());
        let models =
            Sides::new(|side| problems.note(model(request, side, observer).within(side))).both()?;
        let containers = containers?;
        for side in Side::BOTH {
            let is_same =
                authored.side(side).artifact.path == authored.side(side.other()).artifact.path;
            let others = Vec::from_iter((!is_same).then_some(&*models[side.other()]));
            problems.note(
                containers
                    .check_mounts(side, &models[side], &others, &keys::secrets(key_path.clone()))
                    .within(side),
            );
        }
        Some((containers, models))
    });
    let ready = || {
        Some(Ready {
            inputs: inputs?,
            destination: destination?,
            key: key?,
            scorers: scorers?,
            run: run.flatten(),
        })
    };
    observer.proceed()?;
    problems.finish(ready())
}

fn check_flags(options: &EvaluateOptions, is_run: bool) -> Result<()> {
    ensure!(
        options.runs == Sides::default(),
        "`--baseline-run` and `--subject-run` are for captured requests"
    );
    ensure!(
        is_run || !options.runtime.is_given(),
        "import mode runs no container, so it takes no runtime flags"
    );
    for what in ["NETWORK", "REMOTE_CODE", "THIRD_PARTY_PLUGINS"] {
        for name in ["PAIRPROOF", "INVARLOCK"].map(|prefix| format!("{prefix}_ALLOW_{what}")) {
            ensure!(
                !pairproof_runner::is_on(&name),
                "`{name}` is on, but native evidence never allows that"
            );
        }
    }
    Ok(())
}

/// A side's model, which lies beneath the request without a link, and has the identity that it pins.
fn model(request: &Request, side: Side, observer: &dyn Observer) -> Result<PathBuf> {
    let side = request.authored.side(side);
    let inside = side.artifact.path.as_ref().ok_or_else(|| error!("it has no `path`"))?;
    let path = request.root.join(&**inside);
    let check = || match request.root.look(inside)? {
        Some(EntryKind::Folder | EntryKind::File(_)) => {
            check_artifact(&path, &side.identity()?, observer)
        }
        Some(_) => bail!("a link or a special file"; hint: "put the model's own files there"),
        None => bail!("no such file or folder"),
    };
    check().within(path.display()).map(|_| path)
}

fn score(
    inputs: &mut Inputs,
    containers: &Containers,
    models: &Sides<PathBuf>,
    observer: &dyn Observer,
) -> Result<()> {
    let (schedule, count) = (inputs.schedule.to_bytes()?, inputs.schedule.records.len() as u64);
    let launches = Sides::try_new(|side| -> Result<_> {
        let assignment = inputs.assignment(side);
        let seconds =
            assignment.request.runtime.limits()?.timeout_seconds.get().saturating_mul(count + 2);
        let deadline = Duration::from_secs(seconds).min(LONGEST_RUN);
        Ok(Launch {
            task: Task::Score(assignment),
            schedule: &schedule,
            artifact: &models[side],
            deadline,
        })
    })?;
    observer.event(Event::Begin {
        activity: "Scoring both sides",
        total: 2 * count,
        unit: Unit::Records,
    });
    let finished = containers.run(&launches, observer)?;
    observer.event(Event::End);
    for side in Side::BOTH {
        let mut accept = || {
            let (pinned, _) = inputs.artifact(side)?;
            let image = inputs.accept(side, finished[side].sidecars()?)?;
            pairproof_canon::json::demand_same(&pinned, &inputs.artifact(side)?.0)
                .within("its model")?;
            containers.sides[side].image.digest.demand("its image", image)
        };
        accept().within(format_args!("what the {side}'s worker wrote"))?;
    }
    Ok(())
}
