//! Evaluating a native request: run both sides in containers, or import their sidecars.

use pairproof_canon::files::{self, Destination, EntryKind};
use pairproof_canon::{
    Context, Event, Observer, PrivateKey, Problems, Result, bail, ensure, error, own_keys,
};
use pairproof_evidence::captured::writing::REQUEST;
use pairproof_evidence::native::{Inputs, Registry, Request};
use pairproof_evidence::receipt::PolicyVerdict;
use pairproof_evidence::{Side, Sides};
use pairproof_review::{Json, describe};
use pairproof_runner::container::{Containers, provider_job};
use pairproof_runner::{Model, check_artifact};

use super::rehost::Rehosted;
use super::{EvaluateOptions, Evaluated, Preflight, Signing, captured, containers, support};
use crate::flags::ContainerFlags;

pub(super) const RESULT: &str = "invarlock/evaluation-result-v1";
pub(super) const PREFLIGHT: &str = "invarlock/evaluation-preflight-v2";

/// A request that has passed every check that is possible without running it.
struct Ready {
    inputs: Inputs,
    destination: Destination,
    key: PrivateKey,
    scorers: Registry,
    /// In run mode, each side's model, and where they run.
    run: Option<(Sides<Model>, Place)>,
}

enum Place {
    Containers(Box<Containers>),
    /// Slurm jobs. The options hold the support files that the request needs.
    Jobs(Box<ContainerFlags>),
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
    match run {
        Some((models, Place::Containers(own))) => {
            containers::score(
                &mut inputs,
                &own,
                &models,
                &options.long_run.cache.for_a_run()?,
                observer,
            )?;
        }
        Some((models, Place::Jobs(runtime))) => {
            let request = Rehosted { inputs: &inputs, models, runtime: &runtime };
            return rehost(options, request, &destination, &key, observer);
        }
        None => {}
    }
    let sealed = inputs.seal(&key, &scorers)?;
    let absolute = files::resolve(destination.path())?;
    observer.proceed()?;
    sealed.files.publish(&destination)?;
    let policy_met = sealed.report.verdict == PolicyVerdict::Pass;
    Ok(Evaluated {
        evidence: destination.path().to_owned(),
        captured_request: None,
        manifest_digest: sealed.manifest_digest,
        decision: if policy_met { "pass" } else { "fail" }.to_owned(),
        policy_met,
        json: (Json::new(RESULT, true).with_path("evidence", &absolute))
            .with("comparison_id", &sealed.manifest.comparison_id)
            .with("pack_manifest_digest", sealed.manifest_digest),
    })
}

/// Scores as Slurm jobs. The captured request is written beside the evidence, to derive anchors from.
fn rehost(
    options: &EvaluateOptions,
    request: Rehosted<'_>,
    destination: &Destination,
    key: &PrivateKey,
    observer: &dyn Observer,
) -> Result<Evaluated> {
    let Signing::Key(key_path) = &options.signing else {
        bail!("a native request is always signed")
    };
    let mut folder = destination.path().as_os_str().to_owned();
    folder.push("-request");
    let folder = request.run(options, folder.as_ref(), key_path, &key.public(), observer)?;
    let path = folder.join(REQUEST);
    let pairproof_evidence::Request::Captured(request) = pairproof_evidence::Request::load(&path)?
    else {
        bail!("{}: not a captured request", path.display());
    };
    let inputs = pairproof_evidence::captured::Inputs::resolve(&request)?;
    let evaluated = captured::publish(options, inputs, destination, Some(key), observer)?;
    let json = evaluated.json.with_path("captured_request", &files::resolve(&path)?);
    folder.finish(false);
    Ok(Evaluated { captured_request: Some(path), json, ..evaluated })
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
    if let Some((_, Place::Containers(containers))) = &run {
        json = json
            .with("runtime_image_digests", Sides::new(|side| containers.sides[side].image.digest));
        checks.push("runtime_images");
    }
    // Trial-seal an import and discard the result, unless that would run one of the caller's scorers.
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
    let (inputs, mut runtime) =
        (problems.note(Inputs::resolve(request)), options.containers.clone());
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
        let containers =
            options.long_run.slurm().is_none().then(|| problems.note(runtime.resolve()));
        problems.note(
            options
                .long_run
                .slurm()
                .into_iter()
                .try_for_each(pairproof_measure::SlurmOptions::check),
        );
        let models =
            Sides::new(|side| problems.note(model(request, side, observer).within(side))).both()?;
        let Some(containers) = containers else {
            return Some((models, Place::Jobs(runtime.into())));
        };
        let (containers, store) = (containers?, problems.note(options.long_run.cache.for_a_run())?);
        let paths = Sides::new(|side| models[side].path());
        for side in Side::BOTH {
            let is_same =
                authored.side(side).artifact.path == authored.side(side.other()).artifact.path;
            let others = Vec::from_iter((!is_same).then_some(&*paths[side.other()]));
            problems.note(
                containers
                    .check_mounts(
                        side,
                        &paths[side],
                        &others,
                        &own_keys::secrets(key_path.clone()),
                        &store,
                    )
                    .within(side),
            );
        }
        Some((models, Place::Containers(containers.into())))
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
        is_run || !options.containers.is_given(),
        "import mode runs no container, so it takes no runtime flags"
    );
    ensure!(
        options.long_run.slurm().is_none() || !options.containers.is_given(),
        "Slurm's jobs run on its hosts, so they take no runtime flags"
    );
    for what in ["NETWORK", "REMOTE_CODE", "THIRD_PARTY_PLUGINS"] {
        for name in ["PAIRPROOF", "INVARLOCK"].map(|prefix| format!("{prefix}_ALLOW_{what}")) {
            ensure!(
                !pairproof_canon::environment::is_on(&name),
                "`{name}` is on, but native evidence never allows that"
            );
        }
    }
    Ok(())
}

/// A side's model, checked to lie beneath the request without links and to have the pinned identity.
fn model(request: &Request, side: Side, observer: &dyn Observer) -> Result<Model> {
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
    check().within(path.display())
}
