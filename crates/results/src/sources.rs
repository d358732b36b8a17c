//! Reading each side's results.

use std::collections::HashSet;
use std::path::Path;

use pairproof_canon::{Observer, Result, ensure, files};
use pairproof_evidence::captured::{MAX_RECORDS, Metric, ScoreSource};
use pairproof_evidence::derived::Derived;
use pairproof_evidence::judged::JudgedMetric;
use pairproof_evidence::{Side, Sides};
use pairproof_import::{Choice, LogOptions, Results, Scores, Table, Wanted, without_private};

use crate::columns::{self, is_table};
use crate::found::{ONE_SIDE, ResultFiles};
use crate::terms::Terms;

/// The bytes of prompts and answers that are kept of one side's logs.
const TEXT_BYTES: usize = 12 << 20;
/// The same for a judge, which must read them whole.
const JUDGED_TEXT_BYTES: usize = 64 << 20;

/// Reads each side's tasks.
pub(crate) fn read(terms: &Terms<'_>, observer: &dyn Observer) -> Result<Sides<Vec<Results>>> {
    let input = terms.input;
    let found = &input.found;
    let tags = terms.groups.columns();
    let is_one_file = files::resolve(&found.baseline.path)? == files::resolve(&found.subject.path)?;
    let read = |side: Side, wanted: Wanted<'_>, like: Option<&Results>| -> Result<_> {
        let provider = match &input.labels[side] {
            Some(label) => Choice::Named(label),
            None if is_one_file => Choice::OfTwo(usize::from(side == Side::Subject)),
            None => Choice::Only,
        };
        let proceed = &|| !observer.is_cancelled();
        let all = match &found[side].logs {
            Some(logs) => logs.read(LogOptions {
                tasks: &input.tasks,
                tags: &tags,
                wanted,
                provider,
                proceed,
            }),
            None => table(&found[side], terms, like, &tags).map(|results| vec![results]),
        };
        observer.proceed()?;
        let all = all?;
        ensure!(
            input.labels[side].is_none() || all.iter().all(|it| it.tool == "promptfoo"),
            "`--provider` is for running models, or for a promptfoo file with several"; hint: "leave it out"
        );
        Ok(all)
    };
    // Read one more record than a pack holds, to detect that there are too many.
    let first = input.layout.limit.unwrap_or(usize::MAX).min(MAX_RECORDS + 1);
    let text_bytes = if terms.judging.has_judge { JUDGED_TEXT_BYTES } else { TEXT_BYTES };
    let wanted = Wanted { first, ids: None, text_bytes: Some(text_bytes) };
    let mut baseline = read(Side::Baseline, wanted, None)?;
    // The subject's items may come in another order, so its first ones need not be the baseline's.
    let ids: Option<HashSet<String>> =
        (baseline.iter().any(|results| results.is_partial)).then(|| {
            baseline.iter().flat_map(|results| &results.items).map(|item| item.id.clone()).collect()
        });
    let wanted = Wanted { first: 2 * MAX_RECORDS, ids: ids.as_ref(), ..wanted };
    let mut subject = read(Side::Subject, wanted, baseline.first())?;
    let is_itself = baseline.first().map(|it| &it.model) == subject.first().map(|it| &it.model);
    let was_chosen = input.labels != Sides::default();
    ensure!(!(is_one_file && is_itself && was_chosen), "both sides are the same provider"; hint: "name both, with `--baseline-provider` and `--subject-provider`");
    ensure!(!(input.is_one_file && is_itself), "{}", ONE_SIDE; hint: "name the subject too");
    if let ([baseline], [subject]) = (&mut baseline[..], &mut subject[..]) {
        Results::settle_answers(baseline, subject);
    }
    Ok(Sides { baseline, subject })
}

/// Reads a table. For the subject, `like` is the baseline's results, whose scores the table must also have.
fn table(
    found: &ResultFiles,
    terms: &Terms<'_>,
    like: Option<&Results>,
    tags: &[&str],
) -> Result<Results> {
    let input = terms.input;
    let origin = &found.origin;
    ensure!(input.tasks.is_empty(), "{origin}: a table has no tasks"; hint: "leave out `--task`");
    let mut table = Table::load(&found.path, origin, &Results::table_options(&input.layout))?;
    let chosen = terms.judging.metrics.iter().filter(|it| !terms.judging.is_judged(it));
    let chosen = &Vec::from_iter(chosen.cloned());
    let layout = &input.layout;
    let fields =
        [&layout.id_field, &layout.input_field, &layout.expected_field, &layout.output_field];
    let keys = terms.policy.iter().flat_map(|policy| &policy.metrics).filter_map(score_key);
    let named = fields.into_iter().flatten().chain(chosen).map(String::as_str).chain(keys);
    table.lift(&Vec::from_iter(named.chain(tags.iter().copied())))?;
    let (names, is_computed): (Vec<&str>, _) = match (&terms.policy, like) {
        (Some(policy), _) => {
            let keys: Vec<_> = policy.metrics.iter().filter_map(score_key).collect();
            let judged = policy.metrics.iter().filter_map(JudgedMetric::of).count();
            (keys.clone(), keys.len() + judged < policy.metrics.len())
        }
        (None, Some(like)) if is_table(like) || terms.judging.metrics.is_empty() => {
            let names = like.columns.iter().map(|column| &*column.name);
            (
                names.collect(),
                columns::scorers(like, terms.judging).iter().any(|it| !terms.judging.is_judged(it)),
            )
        }
        (None, _) => {
            let is_column = |name: &&str| !columns::is_scorer(name) || table.has_column(name);
            let columns: Vec<_> = chosen.iter().map(String::as_str).filter(is_column).collect();
            (columns.clone(), columns.len() < chosen.len())
        }
    };
    let scores = match (is_computed, names.is_empty()) {
        (true, _) => Scores::Computed(&names),
        _ if terms.judging.has_judge => Scores::Judged(&names),
        (false, false) => Scores::Named(&names),
        (false, true) => Scores::Any,
    };
    let mut results = Results::new(&table, &input.layout, scores, tags)?;
    ensure!(results.columns.len() >= names.len(), "{origin}: one column is chosen twice"; hint: "check `--metric`");
    let encoding = table
        .legacy_encoding
        .map(|name| format!("was read as {name}. If that is wrong, `--encoding` names another."));
    results.warnings.splice(..0, encoding);
    // A header may be in any case, and the sides' metrics are matched by name.
    for (column, name) in results.columns.iter_mut().zip(names) {
        column.aliases.push(name.to_owned());
    }
    Ok(results)
}

fn score_key(metric: &Metric) -> Option<&str> {
    let Ok(ScoreSource::Recorded { key, .. }) = metric.score_source() else { return None };
    Derived::of(metric).is_none().then_some(key)
}

/// Whether both sides are the same results in the same file.
pub(crate) fn is_one_source(task: &Sides<Results>, found: &Sides<ResultFiles>) -> Result<bool> {
    let is_one_path = files::resolve(&found.baseline.path)? == files::resolve(&found.subject.path)?;
    Ok(is_one_path && is_same(task))
}

fn is_same(task: &Sides<Results>) -> bool {
    task.baseline.digest == task.subject.digest && task.baseline.model == task.subject.model
}

/// What is doubtful about a task's files, in sentences that name no path.
pub(crate) fn warnings(task: &Sides<Results>) -> Vec<String> {
    let mut warnings =
        Vec::from_iter(is_same(task).then(|| "The two sides are the same results.".to_owned()));
    for side in Side::BOTH {
        warnings.extend(task[side].warnings.iter().map(|it| format!("The {side}'s file {it}")));
    }
    warnings.dedup();
    warnings
}

/// Each side's label: the model's name if the two differ, or else the file's, with its folder if needed.
pub(crate) fn labels(results: Sides<&Results>, found: &Sides<ResultFiles>) -> Sides<String> {
    let last = |side: Side, count: usize| {
        let origin = without_private(&found[side].origin);
        let parts: Vec<_> = Path::new(&origin).iter().map(|it| it.to_string_lossy()).collect();
        parts[parts.len().saturating_sub(count)..].join("/")
    };
    let models = results.map(|results| results.model.as_deref().map(without_private)).both();
    let mut candidates = models.into_iter().chain([Sides::new(|side| last(side, 1))]);
    candidates
        .find(|names| names.baseline != names.subject)
        .unwrap_or_else(|| Sides::new(|side| last(side, 2)))
}
