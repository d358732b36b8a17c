//! A comparison of results that already exist: tables, and the logs of evaluation tools.

mod metrics;
mod pairing;
mod records;
mod sources;

use pairproof_canon::{Context, Result, bail};
use pairproof_evidence::captured::{CaseSet, ImportContext, Policy, Run, Source};
use pairproof_import::Results;

use self::metrics::Metrics;
pub(crate) use self::records::REPEATS;
pub(super) use self::sources::Found;
use super::folder::{Written, captured_request};
use super::{CompareOptions, groups::Groups};
use crate::{Observer, Side, Sides};

/// Reads and pairs both sides. Returns each task's name, and the files of its captured request.
pub(super) fn requests(
    found: &Sides<Found>,
    options: &CompareOptions,
    observer: &dyn Observer,
) -> Result<Vec<(String, Written)>> {
    refuse_model_flags(options)?;
    let own = options.own_policy()?.map(|draft| draft.provisional()).transpose()?;
    let groups = Groups::new(options, own.as_ref())?;
    let (tasks, omissions) = sources::read(found, options, own.as_ref(), &groups, observer)?;
    let count = tasks.len();
    let request = |results: Sides<Results>| {
        let task = results.baseline.task.clone().or(results.subject.task.clone());
        let context = ImportContext {
            importer: format!("pairproof {}", env!("CARGO_PKG_VERSION")),
            task: task.clone(),
            tasks: count,
            on_error: options.on_error,
            intersect: options.intersect,
            omissions: omissions.clone(),
            ..ImportContext::default()
        };
        let (task, contexts) = (task.unwrap_or_default(), Sides::new(|_| context.clone()));
        let written = request(results, contexts, options, own.as_ref(), &groups);
        observer.proceed()?;
        (if count == 1 { written } else { written.within(&task) }).map(|written| (task, written))
    };
    tasks.into_iter().map(request).collect()
}

fn request(
    owned: Sides<Results>,
    mut contexts: Sides<ImportContext>,
    options: &CompareOptions,
    own: Option<&Policy>,
    groups: &Groups,
) -> Result<Written> {
    let results = Sides::new(|side| &owned[side]);
    let mut pairs = pairing::pair(results, options, &mut contexts)?;
    let metrics = Metrics::choose(results, &mut pairs, options, own, &mut contexts)?;
    let (cases, records) = records::build(results, &pairs, &metrics, groups, &mut contexts)?;
    let mut policy = own.cloned().map_or_else(|| metrics.policy(results, &records, options), Ok)?;
    let provenance = metrics::provenance(&policy)?;
    let (labels, mut records) = (sources::labels(results, options), records);
    let runs = Sides::try_new(|side: Side| -> Result<_> {
        let Results { digest, tool, version, .. } = results[side];
        let mut run = Run {
            // Nothing is known of the model but these results.
            artifact_digest: Some(*digest),
            format: Default::default(),
            records: std::mem::take(records.get_mut(side)),
            run_id: labels[side].parse().or_else(|_| side.name().parse())?,
            score_provenance: provenance.clone(),
            service_identity: None,
            source: source(tool, version.as_deref())?,
            source_digest: Some(*digest),
        };
        contexts[side].record_in(&mut run).map(|()| run)
    })?;
    // A large log's items would double the memory that the rest takes.
    drop(owned);

    let digest = CaseSet::new(cases.clone())?.digest()?;
    if own.is_none() {
        policy.expected_case_set_digest = Some(digest);
    }
    super::check_cases(&policy, groups, &cases.iter().collect::<Vec<_>>(), digest, options)?;
    drop(cases);
    captured_request(&runs, &policy)
}

/// A table has no version of its own, so it gets that of its form.
fn source(tool: &str, version: Option<&str>) -> Result<Source> {
    let unknown = if tool == "table" { "1" } else { "unknown" };
    Ok(Source {
        name: tool.parse()?,
        version: version.unwrap_or(unknown).parse().or_else(|_| unknown.parse())?,
    })
}

fn refuse_model_flags(options: &CompareOptions) -> Result<()> {
    let layout = &options.layout;
    let given = [
        ("--data", options.data.is_some()),
        ("--prompt", layout.prompt.is_some()),
        ("--target", layout.target.is_some()),
        ("--image-field", layout.image_field.is_some()),
        ("--shots", layout.shots > 0),
        ("--chat", options.chat),
        ("--stop", !options.stop.is_empty()),
        ("--max-tokens", options.max_tokens.is_some()),
        ("--device", options.devices != Sides::default()),
        ("--engine-tokenizer", options.engine_tokenizer.is_some()),
        ("--runtime-image", options.runtime.is_given()),
    ];
    if let Some((flag, _)) = given.iter().find(|(_, is_given)| *is_given) {
        bail!("`{flag}` is for running models, and these sides are results"; hint: "leave it out");
    }
    Ok(())
}
