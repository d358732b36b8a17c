//! Which of the results' metrics are compared, and the policy for them.

use pairproof_canon::json::Map;
use pairproof_canon::text::{counted, listed, quoted};
use pairproof_canon::{Result, bail, ensure, error};
use pairproof_evidence::captured::{
    Direction, ImportContext, Measure, OnError, Policy, Provenance, Record, ToolTotals,
};
use pairproof_evidence::scorer::Scorer;
use pairproof_import::{Column, Item, Results};

use super::pairing::Pair;
use crate::compare::policy::{PolicyDraft, RecordedMetric};
use crate::compare::{CompareOptions, DEFAULT_MARGIN};
use crate::{Side, Sides};

const SCORERS: [&str; 5] =
    ["exact_match", "normalized_match", "token_f1", "numeric_tolerance", "json_exact"];
const MAX_METRICS: usize = 16;

/// The metrics of one task.
pub(super) struct Metrics {
    pub(super) all: Vec<Metric>,
    /// Whether a verifier can compute a scorer's scores again, from one output for each record.
    pub(super) is_replayable: bool,
}

pub(super) struct Metric {
    pub(super) name: String,
    pub(super) origin: Origin,
}

/// Where a repeat's score comes from.
pub(super) enum Origin {
    Columns(Sides<usize>),
    Scorer(Scorer),
}

pub(super) fn is_scorer(name: &str) -> bool {
    SCORERS.contains(&name)
}

pub(super) fn is_named(column: &Column, name: &str) -> bool {
    column.name == name || column.aliases.iter().any(|alias| alias == name)
}

/// Where the policy's recorded scores must come from.
pub(super) fn provenance(policy: &Policy) -> Result<Map<Provenance>> {
    let recorded = |metric: &pairproof_evidence::captured::Metric| match metric.measure() {
        Ok(Measure::Recorded { key, provenance }) => Some(Ok((key.to_owned(), provenance.clone()))),
        other => other.err().map(Err),
    };
    policy.metrics.iter().filter_map(recorded).collect()
}

impl Metrics {
    /// Those that the policy or `--metric` names, or else all that every record has. A metric that is
    /// named and that only some records have narrows the pairs to those.
    pub(super) fn choose(
        results: Sides<&Results>,
        pairs: &mut Vec<Pair<'_>>,
        options: &CompareOptions,
        own: Option<&Policy>,
        contexts: &mut Sides<ImportContext>,
    ) -> Result<Self> {
        let mut omissions = Vec::new();
        let is_table = results.baseline.tool == "table";
        let all = match own {
            Some(policy) => of_policy(policy, results)?,
            None if is_table && results.baseline.columns.is_empty() => {
                of_policy(&scored_policy(options)?.provisional()?, results)?
            }
            None => shared(results, pairs, options, &mut omissions)?,
        };
        ensure!(all.len() <= MAX_METRICS, "there are {} metrics, and a pack holds {MAX_METRICS}", all.len(); hint: "choose with `--metric`");
        for side in Side::BOTH {
            let context = contexts.get_mut(side);
            context.omissions.extend(omissions.clone());
            for Metric { name, origin } in &all {
                let Origin::Columns(at) = origin else { continue };
                let Column { reported, reducer, loss_unit, .. } =
                    results[side].columns[at[side]].clone();
                context
                    .metrics
                    .insert(name, ToolTotals { reported, reducer, is_loss: loss_unit.is_some() });
            }
        }
        let is_plain = |item: &Item| match &item.repeats[..] {
            [only] => {
                options.on_error != OnError::Zero || (only.error.is_none() && only.output.is_some())
            }
            _ => false,
        };
        let is_replayable =
            pairs.iter().all(|pair| is_plain(pair.baseline) && is_plain(pair.subject));
        if let Some(policy) = own {
            ensure!(
                is_replayable || all.iter().all(|metric| matches!(metric.origin, Origin::Columns(_))),
                "the policy computes a score from one output, and some record has repeats or a zero for an error";
                hint: "use `--metric` in place of `--policy`"
            );
            check_zero(policy, options)?;
        }
        Ok(Self { all, is_replayable })
    }

    /// The policy for these records.
    pub(super) fn policy(
        &self,
        results: Sides<&Results>,
        records: &Sides<Vec<Record>>,
        options: &CompareOptions,
    ) -> Result<Policy> {
        let tools = results.map(|results| (results.tool, results.version.as_deref()));
        let joined = |one: &str, other: &str| {
            if one == other { one.to_owned() } else { format!("{one} and {other}") }
        };
        let version = tools.baseline.1.zip(tools.subject.1).map(|(one, other)| joined(one, other));
        let source = super::source(&joined(tools.baseline.0, tools.subject.0), version.as_deref())?;
        let recorded = |Metric { name, origin }: &Metric| {
            let scores = Sides::new(|side| {
                Vec::from_iter(
                    records[side].iter().filter_map(|it| Some(it.scores.get(name)?.to_f64())),
                )
            });
            let (higher_is_better, loss_unit) = match origin {
                Origin::Columns(at) => {
                    let columns = Sides::new(|side| &results[side].columns[at[side]]);
                    (
                        columns.baseline.higher_is_better.or(columns.subject.higher_is_better),
                        columns.baseline.loss_unit,
                    )
                }
                Origin::Scorer(_) => (Some(true), None),
            };
            let direction =
                higher_is_better.map(|it| if it { Direction::Higher } else { Direction::Lower });
            RecordedMetric { name, scores, direction, loss_unit, source: &source }.to_json(options)
        };
        let draft = match &self.all[..] {
            [Metric { origin: Origin::Scorer(_), .. }] if self.is_replayable => {
                scored_policy(options)?
            }
            all => PolicyDraft::of_metrics(all.iter().map(recorded).collect::<Result<_>>()?)?,
        };
        let policy = draft.provisional()?;
        check_zero(&policy, options).map(|()| policy)
    }
}

/// The policy for a table of outputs and expected answers.
fn scored_policy(options: &CompareOptions) -> Result<PolicyDraft> {
    ensure!(options.direction.is_none(), "`--direction` is for scores, and these are outputs"; hint: "leave it out");
    PolicyDraft::with_margin(
        options.metric.as_deref().unwrap_or(SCORERS[0]),
        options.margin.unwrap_or(DEFAULT_MARGIN),
    )
}

fn check_zero(policy: &Policy, options: &CompareOptions) -> Result<()> {
    match policy.metrics.iter().find(|metric| metric.direction == Direction::Lower) {
        Some(metric) if options.on_error == OnError::Zero => bail!(
            "`--on-error zero` would reward an error, since {} is better when lower", quoted(&metric.name);
            hint: "use `--on-error drop`, or leave that metric out with `--task` or `--metric`"
        ),
        _ => Ok(()),
    }
}

/// A column's own name comes before any other's alias.
fn find(results: &Results, name: &str) -> Option<usize> {
    let exact = results.columns.iter().position(|column| column.name == name);
    exact.or_else(|| {
        results.columns.iter().position(|column| results.tool == "table" && is_named(column, name))
    })
}

fn no_such_metric(results: &Results, name: &str) -> crate::Error {
    let names = results.columns.iter().map(|column| &column.name);
    error!(
        "{}: there is no metric {}; the metrics are {}",
        results.origin,
        quoted(name),
        listed(names)
    )
}

fn of_policy(policy: &Policy, results: Sides<&Results>) -> Result<Vec<Metric>> {
    let metric = |metric: &pairproof_evidence::captured::Metric| match metric.measure()? {
        Measure::Recorded { key, .. } => {
            let at = Sides::try_new(|side| {
                find(results[side], key).ok_or_else(|| no_such_metric(results[side], key))
            })?;
            Ok(Metric { name: key.to_owned(), origin: Origin::Columns(at) })
        }
        Measure::Scored(scorer)
            if results.baseline.tool == "table" && results.subject.tool == "table" =>
        {
            Ok(Metric { name: metric.name.to_string(), origin: Origin::Scorer(scorer) })
        }
        _ => {
            bail!("{metric} cannot be computed from these results"; hint: "give it the kind `recorded`, with its name in the results as `score_key`")
        }
    };
    policy.metrics.iter().map(metric).collect()
}

/// The tool's metrics that both sides have a score of for each record.
fn shared(
    results: Sides<&Results>,
    pairs: &mut Vec<Pair<'_>>,
    options: &CompareOptions,
    omissions: &mut Vec<String>,
) -> Result<Vec<Metric>> {
    let wanted = options.metric.as_deref();
    let is_wanted = |side: Side, column: &Column| match wanted {
        Some(name) if find(results[side], name).is_some() && results[side].tool != "table" => {
            column.name == name
        }
        name => name.is_none_or(|name| results[side].tool == "table" || is_named(column, name)),
    };
    let mut metrics = Vec::new();
    for (at, column) in
        results.baseline.columns.iter().enumerate().filter(|(_, it)| is_wanted(Side::Baseline, it))
    {
        metrics.extend(
            find(results.subject, &column.name)
                .map(|subject| (column.name.clone(), Sides { baseline: at, subject })),
        );
    }
    for side in Side::BOTH {
        let is_alone = |(at, column): &(usize, &Column)| {
            is_wanted(side, column) && metrics.iter().all(|(_, both)| both[side] != *at)
        };
        let alone: Vec<_> = results[side]
            .columns
            .iter()
            .enumerate()
            .filter(is_alone)
            .map(|(_, it)| &it.name)
            .collect();
        ensure!(
            alone.is_empty() || options.intersect,
            "{} has {} that {} lacks: {}", results[side].origin, counted(alone.len(), "metric"), results[side.other()].origin, listed(&alone);
            hint: "choose with `--metric`, or compare those that both have with `--intersect`"
        );
        omissions.extend((!alone.is_empty()).then(|| {
            format!("`--intersect` left out what only the {side} has: {}.", listed(&alone))
        }));
    }
    if let Some(name) = wanted.filter(|_| metrics.is_empty()) {
        return Err(no_such_metric(results.baseline, name).with_hint("check `--metric`"));
    }

    // An error says nothing about whether a metric applies, unless both sides have one.
    let applies = |pair: &Pair<'_>, at: &Sides<usize>| {
        let repeats = || {
            Side::BOTH
                .into_iter()
                .flat_map(|side| pair[side].repeats.iter().map(move |it| (it, at[side])))
        };
        repeats().any(|(repeat, at)| repeat.score(at).is_some())
            || repeats().all(|(repeat, _)| repeat.error.is_some())
    };
    if let (Some(_), [(name, at)]) = (wanted, &metrics[..]) {
        let count = pairs.len();
        pairs.retain(|pair| applies(pair, at));
        let left_out = count - pairs.len();
        omissions.extend((left_out > 0).then(|| {
            format!(
                "{} does not apply to {}, which are left out.",
                quoted(name),
                counted(left_out, "record")
            )
        }));
    }
    metrics.retain(|(name, at)| {
        let scores = |side: Side| {
            pairs
                .iter()
                .flat_map(move |pair| &pair[side].repeats)
                .filter_map(move |it| it.score(at[side]))
        };
        let reason = match Side::BOTH.into_iter().flat_map(scores).any(f64::is_finite) {
            false if results.baseline.tool != "table" => Some("the records have no number for it"),
            _ => (!pairs.iter().all(|pair| applies(pair, at)))
                .then_some("only some records have it; `--metric` compares those"),
        };
        omissions
            .extend(reason.map(|reason| format!("{} is left out, since {reason}.", quoted(name))));
        reason.is_none()
    });
    ensure!(
        !metrics.is_empty(), "{}: no metric has a score for each record. {}", results.baseline.origin, omissions.join(" ");
        hint: "a total such as BLEU cannot be paired; `--task` chooses other tasks"
    );
    Ok(metrics.into_iter().map(|(name, at)| Metric { name, origin: Origin::Columns(at) }).collect())
}
