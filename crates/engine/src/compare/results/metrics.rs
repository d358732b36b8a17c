//! Which of the results' metrics are compared, and the policy for them.

use pairproof_canon::json::Map;
use pairproof_canon::text::{counted, listed, quoted};
use pairproof_canon::{Context, Error, Result, bail, ensure, error};
use pairproof_evidence::captured::{
    self, ImportContext, Kind, Measure, MetricReading, Name, Obstacle,
};
use pairproof_evidence::captured::{Policy, Provenance, Source};
use pairproof_evidence::scorer::Scorer;
use pairproof_import::{Column, Item, Reducer, Results};

use super::limits::{Finding, Limits, Scores};
use super::{Asked, is_table, pairing::Pair, unseen};
use crate::compare::policy::{PolicyDraft, built_in_metric, share};
use crate::{Direction, Json, OnError, Side, Sides};

const SCORERS: [&str; 5] =
    ["exact_match", "normalized_match", "token_f1", "numeric_tolerance", "json_exact"];
const MAX_METRICS: usize = 16;

/// What is compared of one task, and what is not.
#[derive(Default)]
pub(super) struct Selection<'a> {
    /// The metrics of each pack, with the records that they cover.
    pub(super) sets: Vec<(Metrics, Vec<Pair<'a>>)>,
    pub(super) omissions: Vec<String>,
    /// The totals that are left out, and got worse.
    pub(super) fallen: Vec<Obstacle>,
    /// If nothing can be compared, why.
    pub(super) refusal: Option<Error>,
}

/// The metrics of one pack.
pub(super) struct Metrics {
    pub(super) all: Vec<Metric>,
    /// Whether a verifier can compute a scorer's scores again, from one output for each record.
    pub(super) is_replayable: bool,
}

pub(super) struct Metric {
    pub(super) name: String,
    pub(super) origin: Origin,
    /// There are none where the caller's own policy states them.
    pub(super) limits: Option<Limits>,
    scale: Option<[f64; 2]>,
}

/// Where a repeat's score comes from.
pub(super) enum Origin {
    Columns(Sides<usize>),
    Scorer(Scorer),
}

/// Those that the policy or `--metric` names, or else all whose scale is known.
pub(super) fn select<'a>(
    results: Sides<&Results>,
    pairs: &[Pair<'a>],
    asked: &Asked<'_>,
) -> Result<Selection<'a>> {
    let mut selection = Selection::default();
    if let Some(policy) = &asked.policy {
        let all =
            policy.metrics.iter().map(|metric| Metric::of_policy(metric, results, pairs, asked));
        selection
            .sets
            .push((Metrics::new(all.collect::<Result<_>>()?, pairs, asked)?, pairs.to_vec()));
        return Ok(selection);
    }
    let (mut judged, mut too_wide) = (Vec::new(), None);
    for at in selection.shared_columns(results, asked)? {
        let scores = Scores::new(results, at, pairs, asked)?;
        if !scores.has_numbers() && !is_table(results.baseline) {
            selection.leave_out(results, at, "the records have no number for it", asked);
            continue;
        }
        match scores.limits(asked)? {
            Finding::Known(limits) => {
                let metric = Metric::of_columns(results, at, Some(limits), asked);
                too_wide =
                    too_wide.or(scores.mistakes_points(limits, asked).then(|| metric.name.clone()));
                judged.push(metric);
            }
            Finding::UnknownScale(error) if asked.has_chosen_metrics() => return Err(error),
            Finding::UnknownScale(error) => {
                let reason =
                    "its scores are not from 0 to 1; `--scale NAME=LOW..HIGH` has it judged";
                selection.leave_out(results, at, reason, asked);
                selection.refusal.get_or_insert(error);
            }
        }
    }
    for name in scorers(results.baseline, asked) {
        judged.push(Metric::of_scorer(&name, results, asked)?);
    }
    let share = judged.iter().find(|it| it.limits.is_some_and(|limits| limits.unit == "score"));
    if let Some((share, other)) = share.zip(too_wide) {
        bail!(
            "`--margin` would be in points for `{}`, and in its own unit for `{other}`", share.name;
            hint: "give that one a margin of its own, as in `--margin {other}=0.1`"
        );
    }
    selection.note_other_totals(results, asked);
    selection.split(judged, results, pairs, asked)?;
    selection.refusal = selection.sets.is_empty().then(|| {
        selection.refusal.take().unwrap_or_else(|| error!(
            "{}: no metric has a score for each record. {}", results.baseline.origin, selection.omissions.join(" ");
            hint: "a total such as BLEU cannot be paired; `--task` chooses other tasks"
        ))
    });
    Ok(selection)
}

impl<'a> Selection<'a> {
    /// The wanted metrics that both sides have.
    fn shared_columns(
        &mut self,
        results: Sides<&Results>,
        asked: &Asked<'_>,
    ) -> Result<Vec<Sides<usize>>> {
        let wanted = |side: Side| {
            let columns = results[side].columns.iter().enumerate();
            columns.filter(move |(_, column)| is_wanted(results[side], column, asked))
        };
        let pair = |(baseline, column): (usize, &Column)| {
            Some(Sides { baseline, subject: find(results.subject, &column.name)? })
        };
        let shared: Vec<_> = wanted(Side::Baseline).filter_map(pair).collect();
        for side in Side::BOTH {
            let alone = wanted(side).filter(|(at, _)| shared.iter().all(|both| both[side] != *at));
            let alone: Vec<_> = alone.map(|(_, column)| &column.name).collect();
            ensure!(
                alone.is_empty() || asked.options.intersect,
                "{} has {} that {} lacks: {}", results[side].origin, counted(alone.len(), "metric"), results[side.other()].origin, listed(&alone);
                hint: "choose with `--metric`, or compare those that both have with `--intersect`"
            );
            self.omissions.extend((!alone.is_empty()).then(|| {
                format!("`--intersect` left out what only the {side} has: {}.", listed(&alone))
            }));
        }
        Ok(shared)
    }

    /// Puts the metrics that cover the same records together. Where some cover all, the others are
    /// left out unless the caller chose them, or they are those of some tasks of a group.
    fn split(
        &mut self,
        judged: Vec<Metric>,
        results: Sides<&Results>,
        pairs: &[Pair<'a>],
        asked: &Asked<'_>,
    ) -> Result<()> {
        let mut sets: Vec<(Vec<bool>, Vec<Metric>)> = Vec::new();
        for metric in judged {
            let covered: Vec<bool> = pairs.iter().map(|pair| metric.applies(pair)).collect();
            match sets.iter_mut().find(|(others, _)| *others == covered) {
                Some((_, set)) => set.push(metric),
                None => sets.push((covered, vec![metric])),
            }
        }
        let has_whole = sets.iter().any(|(covered, _)| !covered.contains(&false));
        let is_group = pairs.iter().any(|pair| pair.baseline.task.is_some());
        for (covered, set) in sets {
            if has_whole && covered.contains(&false) && !asked.has_chosen_metrics() && !is_group {
                for at in set.iter().filter_map(Metric::columns) {
                    self.leave_out(
                        results,
                        at,
                        "only some records have it; `--metric` compares those",
                        asked,
                    );
                }
                continue;
            }
            let own = pairs.iter().zip(covered).filter_map(|(pair, is)| is.then_some(*pair));
            let own: Vec<_> = own.collect();
            self.sets.push((Metrics::new(set, &own, asked)?, own));
        }
        Ok(())
    }

    fn leave_out(
        &mut self,
        results: Sides<&Results>,
        at: Sides<usize>,
        reason: &str,
        asked: &Asked<'_>,
    ) {
        let columns = Sides::new(|side| &results[side].columns[at[side]]);
        self.omissions
            .push(format!("{} is left out, since {reason}.", quoted(&columns.baseline.name)));
        let totals = unseen::reported(columns)
            .or_else(|| Sides::new(|side| results[side].mean(at[side])).both());
        self.fallen.extend(match totals {
            Some(totals) => {
                unseen::in_total(columns.baseline, totals, &asked.judging, unseen::CHOOSE)
            }
            None => unseen::lost_total(results, columns.baseline),
        });
    }

    fn note_other_totals(&mut self, results: Sides<&Results>, asked: &Asked<'_>) {
        let totals = results.map(|results| &*results.other_totals);
        if asked.has_chosen_metrics() || totals.baseline.is_empty() {
            return;
        }
        let names = listed(totals.baseline.iter().map(|total| &total.name));
        self.omissions.push(match is_table(results.baseline) {
            true => {
                format!("Further columns are not compared: {names}. `--metric` may be repeated.")
            }
            false => format!("Totals without a score for each record are not compared: {names}."),
        });
        self.fallen.extend(unseen::in_totals(totals, &asked.judging, unseen::CHOOSE));
        let is_lost = |own: &&Column| totals.subject.iter().all(|other| other.name != own.name);
        let lost = totals.baseline.iter().filter(is_lost).filter(|_| !asked.options.intersect);
        self.fallen.extend(lost.filter_map(|total| unseen::lost_total(results, total)));
    }
}

impl Metrics {
    fn new(all: Vec<Metric>, pairs: &[Pair<'_>], asked: &Asked<'_>) -> Result<Self> {
        ensure!(all.len() <= MAX_METRICS, "there are {} metrics, and a pack holds {MAX_METRICS}", all.len(); hint: "choose with `--metric`");
        let is_plain = |item: &Item| match &item.repeats[..] {
            [only] => {
                asked.options.on_error != OnError::Zero
                    || (only.error.is_none() && only.output.is_some())
            }
            _ => false,
        };
        let is_replayable =
            pairs.iter().all(|pair| is_plain(pair.baseline) && is_plain(pair.subject));
        let metrics = Self { all, is_replayable };
        ensure!(
            asked.policy.is_none() || is_replayable || !metrics.has_scorer(),
            "the policy computes a score from one output, and some record has repeats or a zero for an error";
            hint: "use `--metric` in place of `--policy`"
        );
        ensure!(
            asked.extract.is_none() || metrics.has_scorer(), "`--extract` is for outputs that are scored here, and these are scores";
            hint: "leave it out, or choose a metric such as `--metric numeric_tolerance`"
        );
        Ok(metrics)
    }

    pub(super) fn has_scorer(&self) -> bool {
        self.all.iter().any(|metric| metric.columns().is_none())
    }

    /// Records how each metric is read. They cover `pairs`, of the task's `count`.
    pub(super) fn describe(
        &self,
        results: Sides<&Results>,
        pairs: &[Pair<'_>],
        count: usize,
        contexts: &mut Sides<ImportContext>,
    ) {
        for (metric, side) in
            self.all.iter().flat_map(|metric| Side::BOTH.map(|side| (metric, side)))
        {
            let Some(at) = metric.columns().map(|at| at[side]) else { continue };
            let column = &results[side].columns[at];
            let reading = MetricReading {
                reported: column.reported.clone(),
                reducer: column.aggregation.clone(),
                repeats: (column.reducer != Reducer::Mean).then(|| column.reducer.to_string()),
                is_loss: column.loss_unit.is_some(),
                is_weighted: pairs
                    .windows(2)
                    .any(|two| two[0][side].weight(at) != two[1][side].weight(at)),
                scale: metric.scale,
                is_direction_assumed: metric.limits.is_some_and(|it| it.is_direction_assumed),
                margin_per_cent: metric.limits.and_then(|it| it.margin_per_cent),
            };
            contexts.get_mut(side).metrics.insert(&metric.name, reading);
        }
        contexts.baseline.omissions.extend((pairs.len() < count).then(|| {
            format!(
                "{} does not apply to {}, which are left out.",
                listed(self.all.iter().map(|metric| &metric.name)),
                counted(count - pairs.len(), "record")
            )
        }));
    }

    /// The policy, for scores that come from `source`.
    pub(super) fn policy(&self, source: &Source, asked: &Asked<'_>) -> Result<Policy> {
        let entry = |metric: &Metric| match (&metric.origin, metric.limits) {
            (Origin::Columns(_), Some(limits)) => recorded(&metric.name, limits, source),
            (Origin::Scorer(_), Some(limits)) if !self.is_replayable => {
                recorded(&metric.name, limits, source)
            }
            _ => built_in_metric(&metric.name, asked.judging.margin_of(&metric.name)),
        };
        let policy = match &asked.policy {
            Some(own) => own.clone(),
            None => PolicyDraft::of_metrics(self.all.iter().map(entry).collect::<Result<_>>()?)?
                .provisional()?,
        };
        match policy.metrics.iter().find(|metric| metric.direction == Direction::Lower) {
            Some(metric) if asked.options.on_error == OnError::Zero => bail!(
                "`--on-error zero` would reward an error, since {} is better when lower", quoted(&metric.name);
                hint: "use `--on-error drop`, or leave that metric out with `--task` or `--metric`"
            ),
            _ => Ok(policy),
        }
    }
}

impl Metric {
    fn of_columns(
        results: Sides<&Results>,
        at: Sides<usize>,
        limits: Option<Limits>,
        asked: &Asked<'_>,
    ) -> Self {
        let column = &results.baseline.columns[at.baseline];
        let scale = asked.judging.scale.of(&names(column));
        Self { name: column.name.clone(), origin: Origin::Columns(at), limits, scale }
    }

    fn of_scorer(name: &str, results: Sides<&Results>, asked: &Asked<'_>) -> Result<Self> {
        let judging = &asked.judging;
        let is_alone = results.baseline.columns.is_empty();
        for (flag, is_named, is_given) in [
            (
                "--direction",
                judging.direction.named(&[name]).is_some(),
                judging.direction.is_given(),
            ),
            ("--scale", judging.scale.named(&[name]).is_some(), judging.scale.is_given()),
        ] {
            ensure!(!(is_named || (is_alone && is_given)), "`{flag}` is for scores, and these are outputs"; hint: "leave it out");
        }
        let margin = judging.margin_of(name);
        let policy =
            PolicyDraft::of_metrics(vec![built_in_metric(name, margin)?])?.provisional()?;
        let limits = Limits {
            direction: Direction::Higher,
            is_direction_assumed: false,
            margin: share(margin),
            margin_per_cent: None,
            unit: "score",
        };
        Ok(Self {
            limits: Some(limits),
            ..Self::of_policy(&policy.metrics[0], results, &[], asked)?
        })
    }

    fn of_policy(
        metric: &captured::Metric,
        results: Sides<&Results>,
        pairs: &[Pair<'_>],
        asked: &Asked<'_>,
    ) -> Result<Self> {
        match metric.measure()? {
            Measure::Recorded { key, .. } => {
                let at = Sides::try_new(|side| {
                    find(results[side], key).ok_or_else(|| no_such_metric(results[side], key))
                })?;
                Scores::new(results, at, pairs, asked)?;
                Ok(Self { name: key.to_owned(), ..Self::of_columns(results, at, None, asked) })
            }
            Measure::Scored(scorer) if is_table(results.baseline) && is_table(results.subject) => {
                Ok(Self {
                    name: metric.name.to_string(),
                    origin: Origin::Scorer(scorer),
                    limits: None,
                    scale: None,
                })
            }
            _ => {
                bail!("{metric} cannot be computed from these results"; hint: "give it the kind `recorded`, with its name in the results as `score_key`")
            }
        }
    }

    /// Its column on each side, unless it is computed here.
    pub(super) fn columns(&self) -> Option<Sides<usize>> {
        if let Origin::Columns(at) = self.origin { Some(at) } else { None }
    }

    /// An error says nothing about whether a metric applies, unless both sides have one.
    fn applies(&self, pair: &Pair<'_>) -> bool {
        let Some(at) = self.columns() else { return true };
        let repeats = || {
            Side::BOTH
                .into_iter()
                .flat_map(|side| pair[side].repeats.iter().map(move |it| (it, at[side])))
        };
        repeats().any(|(repeat, at)| repeat.score(at).is_some())
            || repeats().all(|(repeat, _)| repeat.error.is_some())
    }
}

pub(super) fn is_scorer(name: &str) -> bool {
    SCORERS.contains(&name)
}

/// The metrics that are computed from a table's outputs, unless a policy names them.
pub(super) fn scorers(results: &Results, asked: &Asked<'_>) -> Vec<String> {
    let chosen = &asked.judging.metrics;
    match is_table(results) {
        true if chosen.is_empty() && results.columns.is_empty() => vec![SCORERS[0].to_owned()],
        true => chosen
            .iter()
            .filter(|it| is_scorer(it) && find(results, it).is_none())
            .cloned()
            .collect(),
        false => Vec::new(),
    }
}

/// A column's own name, and then its others.
pub(super) fn names(column: &Column) -> Vec<&str> {
    [&column.name].into_iter().chain(&column.aliases).map(String::as_str).collect()
}

/// Whether `--metric` chooses a column. A column's own name comes before any other's alias.
pub(super) fn is_wanted(results: &Results, column: &Column, asked: &Asked<'_>) -> bool {
    let chooses = |name: &String| match find(results, name) {
        Some(_) => column.name == *name,
        None => column.aliases.contains(name),
    };
    is_table(results)
        || asked.judging.metrics.is_empty()
        || asked.judging.metrics.iter().any(chooses)
}

/// The column of this name. A table's may be spelled in another case.
pub(super) fn find(results: &Results, name: &str) -> Option<usize> {
    let exact = results.columns.iter().position(|column| column.name == name);
    exact.or_else(|| {
        results.columns.iter().position(|it| is_table(results) && names(it).contains(&name))
    })
}

pub(super) fn no_such_metric(results: &Results, name: &str) -> Error {
    let names = listed(results.columns.iter().map(|column| &column.name));
    error!("{}: there is no metric {}; the metrics are {names}", results.origin, quoted(name))
}

/// Where the policy's recorded scores must come from.
pub(super) fn provenance(policy: &Policy) -> Result<Map<Provenance>> {
    let recorded = |metric: &captured::Metric| match metric.measure() {
        Ok(Measure::Recorded { key, provenance }) => Some(Ok((key.to_owned(), provenance.clone()))),
        other => other.err().map(Err),
    };
    policy.metrics.iter().filter_map(recorded).collect()
}

/// The entry in a policy for a metric whose scores somebody else computed.
fn recorded(name: &str, limits: Limits, source: &Source) -> Result<Json> {
    let name: Name = name.parse().within("the name of the scores")?;
    Ok((Json::default().with("name", &name).with("kind", Kind::Recorded))
        .with("score_key", name)
        .with("accepted_provenance", Provenance::external(source.clone(), limits.unit.parse()?))
        .with("configuration", Json::default())
        .with("direction", limits.direction)
        .with("unit", limits.unit)
        .with("maximum_regression", limits.margin)
        .with("maximum_interval_width", 1e308))
}
