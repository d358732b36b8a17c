//! A comparison of results that already exist: tables, and the logs of evaluation tools.

mod answer_faults;
mod columns;
mod directions;
mod found;
mod found_groups;
mod further;
pub mod groups;
pub mod judging;
mod limits;
mod markers;
mod metrics;
mod pairing;
pub mod per_metric;
mod records;
mod scale;
mod selection;
mod sources;
mod tasks;
mod terms;
mod unseen;

use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Digest, Observer, Result, ensure, error};
use pairproof_evidence::captured::imported::TABLE;
use pairproof_evidence::captured::writing::{self, RunOrigin};
use pairproof_evidence::captured::{
    Case, CaseSet, Failures, ImportContext, Obstacle, Policy, Run, Source,
};
use pairproof_evidence::derived::Edition;
use pairproof_evidence::differences::ComparisonFacts;
use pairproof_evidence::{Side, Sides};
use pairproof_import::{Results, without_private};
use pairproof_review::tasks::MAX_TASKS;

use self::metrics::Metrics;
use self::pairing::Pair;
use self::selection::Selection;
use self::terms::{CommonNotes, Terms};
use crate::judging::Judging;

pub use self::found::{ONE_SIDE, ResultFiles};
pub use self::terms::ResultInput;

/// One pack's inputs, except for the parts that depend on the other tasks.
struct Draft {
    folder: String,
    runs: Sides<Run>,
    contexts: Sides<ImportContext>,
    policy: Policy,
    cases: Vec<Case>,
}

/// One pack's inputs.
pub struct PairedTask {
    /// The pack's name.
    pub name: String,
    /// Both sides' records.
    pub runs: Sides<Run>,
    /// How they are judged.
    pub policy: Policy,
}

/// Reads and pairs both sides.
pub fn paired_tasks(
    input: &ResultInput,
    judging: &Judging,
    observer: &dyn Observer,
) -> Result<Vec<PairedTask>> {
    judging.with_found_groups(|finds_groups| build(input, judging, finds_groups, observer))
}

fn build(
    input: &ResultInput,
    judging: &Judging,
    finds_groups: bool,
    observer: &dyn Observer,
) -> Result<Vec<PairedTask>> {
    let mut terms = Terms::new(input, judging)?;
    let read = sources::read(&terms, observer)?;
    let mut shared = CommonNotes::default();
    let mut tasks = tasks::pair(read, &terms, &mut shared)?;
    let notes =
        if finds_groups { terms.learn_groups(&mut tasks, &mut shared)? } else { Vec::new() };
    terms.learn_metrics(&tasks)?;
    let files: Vec<_> = tasks.iter().map(|task| Sides::new(|side| task[side].digest)).collect();

    let is_one = tasks.len() == 1;
    let mut drafts = Vec::new();
    for task in tasks {
        let name =
            task.baseline.task.as_deref().or(task.subject.task.as_deref()).map(without_private);
        let own = draft(task, name.as_deref(), &terms, &mut shared);
        drafts.extend(if is_one { own } else { own.within(name.unwrap_or_default()) }?);
        observer.proceed()?;
    }
    if drafts.is_empty() {
        return Err(shared.refusal.unwrap_or_else(|| error!("there is nothing to compare")));
    }
    ensure!(drafts.len() <= MAX_TASKS, "there are more than {MAX_TASKS} tasks"; hint: "choose some with `--task`");
    let count = drafts.len();
    let comparison = Digest::of_json(&files)?;
    let finish = |mut draft: Draft| {
        for side in Side::BOTH {
            let context = draft.contexts.get_mut(side);
            context.tasks = count;
            context.comparison = Some(comparison);
        }
        let context = &mut draft.contexts.baseline;
        context.omissions.splice(..0, shared.omissions.iter().cloned());
        context.obstacles.extend(shared.obstacles.iter().cloned());
        context.waived.extend(&shared.waived);
        context.notes.clone_from(&notes);
        let findings = context.obstacles.iter_mut().map(|obstacle| &mut obstacle.finding);
        context.omissions.iter_mut().chain(findings).for_each(|text| *text = without_private(text));
        draft.finish(&terms)
    };
    drafts.into_iter().map(finish).collect()
}

/// A task's packs: usually one, none if it cannot be judged, and several if its metrics cover
/// different records.
fn draft(
    mut task: Sides<Results>,
    name: Option<&str>,
    terms: &Terms<'_>,
    shared: &mut CommonNotes,
) -> Result<Vec<Draft>> {
    let mut contexts = Sides::new(|side| ImportContext {
        importer: format!("pairproof {}", env!("CARGO_PKG_VERSION")),
        task: name.map(str::to_owned),
        failures: Failures { on_error: terms.input.on_error, ..Failures::default() },
        intersect: terms.input.intersect,
        extract: terms.input.extract.as_ref().map(|rule| rule.name().to_owned()),
        extract_edition: Edition::CURRENT,
        subgroups: tasks::subgroups(&task[side]),
        ..ImportContext::default()
    });
    contexts.baseline.omissions = sources::warnings(&task);
    contexts.baseline.omissions.extend(markers::remove(&mut task, terms.judging));
    let facts = ComparisonFacts {
        is_one_source: sources::is_one_source(&task, &terms.input.found)?,
        allowed: terms.judging.allowed.clone(),
        ..ComparisonFacts::default()
    };
    let results = Sides::new(|side| &task[side]);
    let pairs = pairing::pair(results, terms.input, &mut contexts)?;
    let Selection { sets, omissions, fallen, waived, refusal } =
        selection::select(results, &pairs, terms)?;
    if let Some(refusal) = refusal {
        let name = quoted(name.unwrap_or_default());
        shared.omissions.push(format!("The task {name} is not judged. {}", omissions.join(" ")));
        let of_task =
            |it: Obstacle| Obstacle { finding: format!("In {name}: {}", it.finding), ..it };
        shared.obstacles.extend(fallen.into_iter().map(of_task));
        shared.refusal.get_or_insert(refusal);
        return Ok(Vec::new());
    }
    contexts.baseline.omissions.extend(omissions);
    contexts.baseline.obstacles = fallen;
    contexts.baseline.waived.extend(waived);

    let labels = sources::labels(results, &terms.input.found);
    let is_split = sets.len() > 1;
    let draft = |(metrics, own): (Metrics, Vec<Pair<'_>>)| {
        let mut contexts = contexts.clone();
        contexts.baseline.available =
            results.baseline.available.map(|all| all * own.len() / pairs.len());
        metrics.describe(results, &own, pairs.len(), &mut contexts);
        unseen::in_scoring(results, &metrics, terms, &mut contexts.baseline);
        answer_faults::find(results, &own, &metrics, terms, &mut contexts.baseline);
        let (cases, mut records) = records::build(results, &own, &metrics, terms, &mut contexts)?;
        unseen::in_judged_totals(results, &metrics, &mut contexts);
        let policy = metrics.policy(&joint_source(results)?, terms)?;
        let mut runs = Sides::try_new(|side: Side| -> Result<_> {
            let Results { digest, tool, version, .. } = results[side];
            let origin = RunOrigin {
                name: labels[side].parse().or_else(|_| side.name().parse())?,
                source: source(tool, version.as_deref())?,
                // The results' digest stands in for the model's, since nothing else is known of the model.
                model: writing::RunModel::Artifact(*digest),
                file: Some(*digest),
            };
            writing::run(origin, std::mem::take(records.get_mut(side)), &policy)
        })?;
        facts.record_in(&mut runs.baseline)?;
        let folder = name.into_iter().chain(is_split.then(|| &*metrics.all[0].name));
        Ok(Draft { folder: Vec::from_iter(folder).join("-"), runs, contexts, policy, cases })
    };
    sets.into_iter().map(draft).collect()
}

impl Draft {
    fn finish(self, terms: &Terms<'_>) -> Result<PairedTask> {
        let Self { folder, mut runs, contexts, mut policy, cases } = self;
        Side::BOTH.into_iter().try_for_each(|side| contexts[side].record_in(runs.get_mut(side)))?;
        let digest = CaseSet::new(cases.clone())?.digest()?;
        if terms.policy.is_none() {
            policy.expected_case_set_digest = Some(digest);
        }
        let all = Vec::from_iter(&cases);
        let checked = terms
            .groups
            .check(&policy, &all)
            .and_then(|()| terms.judging.check_cases(&policy, &all, digest));
        let has_unknown = contexts.baseline.metrics.iter().any(|(_, it)| it.is_direction_assumed);
        let checked = checked.and_then(|()| {
            if has_unknown { directions::demand_known(&runs, &policy) } else { Ok(()) }
        });
        if contexts.baseline.tasks == 1 { checked } else { checked.within(&folder) }?;
        Ok(PairedTask { name: folder, runs, policy })
    }
}

/// The tool of both sides' scores.
fn joint_source(results: Sides<&Results>) -> Result<Source> {
    let joined = |Sides { baseline, subject }: Sides<&str>| match baseline == subject {
        true => baseline.to_owned(),
        false => format!("{baseline} and {subject}"),
    };
    let version = results.map(|results| results.version.as_deref()).both().map(joined);
    source(&joined(results.map(|results| results.tool)), version.as_deref())
}

/// The source of scores. A table has no tool version, so it gets the table format's version, 1.
fn source(tool: &str, version: Option<&str>) -> Result<Source> {
    let unknown = if tool == TABLE { "1" } else { "unknown" };
    Ok(Source {
        name: tool.parse()?,
        version: version.unwrap_or(unknown).parse().or_else(|_| unknown.parse())?,
    })
}
