//! A comparison of results that already exist: tables, and the logs of evaluation tools.

mod answer;
mod blind;
mod directions;
mod limits;
mod markers;
mod metrics;
mod pairing;
mod records;
mod sources;
mod tasks;
mod unseen;

use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Digest, Error, Result, bail, ensure, error};
use pairproof_evidence::captured::imported::TABLE;
use pairproof_evidence::captured::{Case, CaseSet, ImportContext, Obstacle, Policy, Run, Source};
use pairproof_import::Results;

use self::answer::Extract;
use self::directions::Directions;
use self::metrics::{Metrics, Selection};
use self::pairing::Pair;
pub(super) use self::sources::Found;
use super::folder::{Written, captured_request};
use super::{CompareOptions, groups::Groups, judging::Judging};
use crate::{Observer, Side, Sides, tasks::MAX_TASKS};

/// What the caller asked of every task.
struct Asked<'a> {
    options: &'a CompareOptions,
    judging: Judging,
    /// The caller's own policy, if there is one.
    policy: Option<Policy>,
    groups: Groups,
    extract: Option<Extract>,
    directions: Directions,
}

/// One pack's inputs, but for what depends on the other tasks.
struct Draft {
    folder: String,
    runs: Sides<Run>,
    contexts: Sides<ImportContext>,
    policy: Policy,
    cases: Vec<Case>,
}

/// What all packs of a comparison record.
#[derive(Default)]
struct Shared {
    omissions: Vec<String>,
    obstacles: Vec<Obstacle>,
    /// Why the first task that is left out cannot be judged.
    refusal: Option<Error>,
}

/// Reads and pairs both sides. Returns each pack's name, and the files of its captured request.
pub(super) fn requests(
    found: &Sides<Found>,
    options: &CompareOptions,
    observer: &dyn Observer,
) -> Result<Vec<(String, Written)>> {
    let mut asked = Asked::new(options)?;
    let read = sources::read(found, &asked, observer)?;
    let mut shared = Shared::default();
    let tasks = tasks::pair(read, found, &asked, &mut shared)?;
    asked.learn_metrics(&tasks)?;
    let files: Vec<_> = tasks.iter().map(|task| Sides::new(|side| task[side].digest)).collect();

    let (is_one, mut drafts) = (tasks.len() == 1, Vec::new());
    for task in tasks {
        let name = task.baseline.task.clone().or(task.subject.task.clone());
        let own = draft(task, name.as_deref(), found, &asked, &mut shared);
        drafts.extend(if is_one { own } else { own.within(name.unwrap_or_default()) }?);
        observer.proceed()?;
    }
    if drafts.is_empty() {
        return Err(shared.refusal.unwrap_or_else(|| error!("there is nothing to compare")));
    }
    ensure!(drafts.len() <= MAX_TASKS, "there are more than {MAX_TASKS} tasks"; hint: "choose some with `--task`");
    let (count, comparison) = (drafts.len(), Digest::of_json(&files)?);
    let finish = |mut draft: Draft| {
        for side in Side::BOTH {
            let context = draft.contexts.get_mut(side);
            context.tasks = count;
            context.comparison = Some(comparison);
        }
        let context = &mut draft.contexts.baseline;
        context.omissions.splice(..0, shared.omissions.iter().cloned());
        context.obstacles.extend(shared.obstacles.iter().cloned());
        draft.into_request(&asked)
    };
    drafts.into_iter().map(finish).collect()
}

impl<'a> Asked<'a> {
    fn new(options: &'a CompareOptions) -> Result<Self> {
        refuse_model_flags(options)?;
        let judging = Judging::of(options)?;
        let policy = options.own_policy(&judging)?.map(|draft| draft.provisional()).transpose()?;
        Ok(Self {
            groups: Groups::new(options, policy.as_ref())?,
            extract: options.extract.as_deref().map(Extract::named).transpose()?,
            directions: Directions::default(),
            options,
            judging,
            policy,
        })
    }

    fn has_chosen_metrics(&self) -> bool {
        self.policy.is_some() || !self.judging.metrics.is_empty()
    }

    /// Checks the flags against the metrics that the tasks have.
    fn learn_metrics(&mut self, tasks: &[Sides<Results>]) -> Result<()> {
        let (mut known, mut wanted) = (Vec::new(), Vec::new());
        for task in tasks {
            let columns = task.baseline.columns.iter();
            for column in columns.filter(|it| metrics::is_wanted(&task.baseline, it, self)) {
                known.extend([&column.name].into_iter().chain(&column.aliases).cloned());
                wanted.push(column);
            }
            known.extend(metrics::scorers(&task.baseline, self));
            known.extend(task.baseline.other_totals.iter().map(|total| total.name.clone()));
        }
        known.sort();
        known.dedup();
        self.judging.check_names(&known)?;
        self.directions = Directions::new(&wanted, &self.judging.direction)?;
        Ok(())
    }
}

/// A task's packs: usually one, none if it cannot be judged, and several if its metrics cover
/// different records.
fn draft(
    mut task: Sides<Results>,
    name: Option<&str>,
    found: &Sides<Found>,
    asked: &Asked<'_>,
    shared: &mut Shared,
) -> Result<Vec<Draft>> {
    let mut contexts = Sides::new(|side| ImportContext {
        importer: format!("pairproof {}", env!("CARGO_PKG_VERSION")),
        task: name.map(str::to_owned),
        on_error: asked.options.on_error,
        intersect: asked.options.intersect,
        extract: asked.options.extract.clone(),
        subgroups: tasks::subgroups(&task[side]),
        ..ImportContext::default()
    });
    contexts.baseline.omissions = sources::warnings(&task);
    contexts.baseline.omissions.extend(markers::remove(&mut task, &asked.judging));
    let results = Sides::new(|side| &task[side]);
    let pairs = pairing::pair(results, asked.options, &mut contexts)?;
    let Selection { sets, omissions, fallen, refusal } = metrics::select(results, &pairs, asked)?;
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

    let (labels, is_split) = (sources::labels(results, found), sets.len() > 1);
    let draft = |(metrics, own): (Metrics, Vec<Pair<'_>>)| {
        let mut contexts = contexts.clone();
        contexts.baseline.available =
            results.baseline.available.map(|all| all * own.len() / pairs.len());
        metrics.describe(results, &own, pairs.len(), &mut contexts);
        unseen::in_scoring(results, &metrics, asked, &mut contexts.baseline);
        contexts.baseline.obstacles.extend(blind::spots(results, &own, &metrics, asked));
        let (cases, mut records) = records::build(results, &own, &metrics, asked, &mut contexts)?;
        unseen::in_judged_totals(results, &metrics, &mut contexts);
        let policy = metrics.policy(&joint_source(results)?, asked)?;
        let runs = Sides::try_new(|side: Side| -> Result<_> {
            let Results { digest, tool, version, .. } = results[side];
            Ok(Run {
                // Nothing is known of the model but these results.
                artifact_digest: Some(*digest),
                format: Default::default(),
                records: std::mem::take(records.get_mut(side)),
                run_id: labels[side].parse().or_else(|_| side.name().parse())?,
                score_provenance: metrics::provenance(&policy)?,
                service_identity: None,
                source: source(tool, version.as_deref())?,
                source_digest: Some(*digest),
            })
        })?;
        let folder = name.into_iter().chain(is_split.then(|| &*metrics.all[0].name));
        Ok(Draft { folder: Vec::from_iter(folder).join("-"), runs, contexts, policy, cases })
    };
    sets.into_iter().map(draft).collect()
}

impl Draft {
    fn into_request(self, asked: &Asked<'_>) -> Result<(String, Written)> {
        let Self { folder, mut runs, contexts, mut policy, cases } = self;
        Side::BOTH.into_iter().try_for_each(|side| contexts[side].record_in(runs.get_mut(side)))?;
        let digest = CaseSet::new(cases.clone())?.digest()?;
        if asked.policy.is_none() {
            policy.expected_case_set_digest = Some(digest);
        }
        let checked = super::check_cases(
            &policy,
            &asked.groups,
            &Vec::from_iter(&cases),
            digest,
            asked.options,
        );
        if contexts.baseline.tasks == 1 { checked } else { checked.within(&folder) }?;
        drop(cases);
        Ok((folder, captured_request(&runs, &policy)?))
    }
}

fn is_table(results: &Results) -> bool {
    results.tool == TABLE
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

/// A table has no version of its own, so it gets that of its form.
fn source(tool: &str, version: Option<&str>) -> Result<Source> {
    let unknown = if tool == TABLE { "1" } else { "unknown" };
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
