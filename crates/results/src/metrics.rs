//! The metrics of one pack, and the policy for them.

use pairproof_canon::text::{counted, listed, quoted};
use pairproof_canon::{Context, Result, bail, ensure};
use pairproof_evidence::captured::{
    self, Direction, ImportContext, Kind, MetricReading, OnError, Policy, Provenance, ScoreSource,
    Source,
};
use pairproof_evidence::derived::{Derived, has_unspaced};
use pairproof_evidence::judged::JudgedMetric;
use pairproof_evidence::metrics::{Descriptor, agreement, share};
use pairproof_evidence::scorer::Scorer;
use pairproof_evidence::{Side, Sides};
use pairproof_import::{Item, Reducer, Results};

use crate::columns::{find, is_table, names, no_such_metric};
use crate::directions;
use crate::limits::{Limits, Scores};
use crate::pairing::Pair;
use crate::terms::Terms;

const MAX_METRICS: usize = 16;

/// The metrics of one pack.
pub(crate) struct Metrics {
    pub(crate) all: Vec<Metric>,
    /// Whether a verifier can compute a scorer's scores again, from one output for each record.
    pub(crate) is_replayable: bool,
    /// Whether a list of expected answers is there, and means that any of them is right.
    pub(crate) has_lists: bool,
    /// Whether the format's own scorers cannot score the outputs, so that Pairproof's are signed instead.
    pub(crate) is_derived: bool,
}

pub(crate) struct Metric {
    pub(crate) name: String,
    pub(crate) origin: Origin,
    /// `None` if the caller's own policy states the limits.
    pub(crate) limits: Option<Limits>,
    scale: Option<[f64; 2]>,
}

/// Where a repeat's score comes from.
pub(crate) enum Origin {
    Columns(Sides<usize>),
    Scorer(Derived),
    /// A judge gives it later, once the runs are made.
    Judge,
}

impl Metrics {
    pub(crate) fn new(all: Vec<Metric>, pairs: &[Pair<'_>], terms: &Terms<'_>) -> Result<Self> {
        ensure!(all.len() <= MAX_METRICS, "there are {} metrics, and a pack holds {MAX_METRICS}", all.len(); hint: "choose with `--metric`");
        let is_plain = |item: &Item| match &item.repeats[..] {
            [only] => {
                terms.input.on_error != OnError::Zero
                    || (only.error.is_none() && only.output.is_some())
            }
            _ => false,
        };
        let is_replayable =
            pairs.iter().all(|pair| is_plain(pair.baseline) && is_plain(pair.subject));
        let is_of_json = |metric: &Metric| {
            matches!(
                metric.origin,
                Origin::Scorer(Derived::AnyOf(Scorer::JsonExact | Scorer::JsonFields(_)))
            )
        };
        // The format's scorers, which a caller's policy may use, accept only one expected answer.
        let takes_lists =
            terms.policy.iter().flat_map(|it| &it.metrics).all(|it| it.kind == Kind::Recorded);
        let mut metrics = Self { all, is_replayable, has_lists: false, is_derived: false };
        metrics.has_lists = takes_lists
            && metrics.has_scorer()
            && !metrics.all.iter().any(is_of_json)
            && pairs.iter().any(|pair| !pair.baseline.accepted.is_empty());
        let is_unspaced =
            |pair: &Pair<'_>| pair.baseline.expected.iter().any(|it| has_unspaced(it.as_str()));
        let splits_words =
            metrics.all.iter().any(|it| it.name == "token_f1" && it.columns().is_none());
        metrics.is_derived =
            metrics.has_lists || (takes_lists && splits_words && pairs.iter().any(is_unspaced));
        for metric in
            metrics.all.iter_mut().filter(|_| metrics.is_derived && terms.policy.is_none())
        {
            if let Origin::Scorer(scorer) = &mut metric.origin {
                *scorer = scorer.clone().for_any_script(&metric.name);
            }
        }
        ensure!(
            terms.policy.is_none() || is_replayable || !metrics.has_scorer(),
            "the policy computes a score from one output, and some record has repeats or a zero for an error";
            hint: "use `--metric` in place of `--policy`"
        );
        let is_judged = metrics.all.iter().any(|it| matches!(it.origin, Origin::Judge));
        for side in Side::BOTH.into_iter().filter(|_| is_judged) {
            ensure!(
                pairs.iter().flat_map(|pair| &pair[side].repeats).any(|it| it.output.is_some()),
                "the {side} has no outputs for the judge to read"; hint: "choose a task of generated answers with `--task`"
            );
        }
        ensure!(
            terms.input.extract.is_none() || metrics.has_scorer(), "`--extract` is for outputs that are scored here, and these are scores";
            hint: "leave it out, or choose a metric such as `--metric numeric_tolerance`"
        );
        Ok(metrics)
    }

    pub(crate) fn has_scorer(&self) -> bool {
        self.all.iter().any(|metric| metric.columns().is_none())
    }

    /// Records in `contexts` how each metric was read. The metrics cover `pairs`, of the task's `count` records.
    pub(crate) fn describe(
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
                logged_higher: metric.columns().and_then(|at| {
                    directions::of_log(Sides::new(|side| &results[side].columns[at[side]]))
                        .map(|it| it == Direction::Higher)
                }),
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
    pub(crate) fn policy(&self, source: &Source, terms: &Terms<'_>) -> Result<Policy> {
        let entry = |metric: &Metric| match (&metric.origin, metric.limits) {
            (Origin::Columns(_), Some(limits)) => recorded(&metric.name, limits, source),
            (Origin::Scorer(_), Some(limits)) if !self.is_replayable => {
                recorded(&metric.name, limits, source)
            }
            _ => Descriptor::demand(&metric.name)?
                .entry(terms.judging.margin_of(&[&metric.name]), self.is_derived),
        };
        let policy = match &terms.policy {
            Some(own) => own.clone(),
            None => Policy::new(self.all.iter().map(entry).collect::<Result<_>>()?)
                .within("the policy")?,
        };
        let unknown =
            self.all.iter().find(|it| it.limits.is_some_and(|it| it.is_direction_assumed));
        if let Some(Metric { name, .. }) = unknown.filter(|_| terms.input.on_error == OnError::Zero)
        {
            bail!(
                "`--on-error zero` would reward an error if {} is better when lower", quoted(name);
                hint: "pass `--direction {name}=higher` if it is not, or use `--on-error drop`"
            );
        }
        match policy.metrics.iter().find(|metric| metric.direction == Direction::Lower) {
            Some(metric) if terms.input.on_error == OnError::Zero => bail!(
                "`--on-error zero` would reward an error, since {} is better when lower", quoted(&metric.name);
                hint: "use `--on-error drop`, or leave that metric out with `--task` or `--metric`"
            ),
            _ => Ok(policy),
        }
    }
}

impl Metric {
    pub(crate) fn of_columns(
        results: Sides<&Results>,
        at: Sides<usize>,
        limits: Option<Limits>,
        terms: &Terms<'_>,
    ) -> Self {
        let column = &results.baseline.columns[at.baseline];
        let scale = terms.judging.scale.of(&names(column));
        Self { name: column.name.clone(), origin: Origin::Columns(at), limits, scale }
    }

    pub(crate) fn of_scorer(
        name: &str,
        results: Sides<&Results>,
        terms: &Terms<'_>,
    ) -> Result<Self> {
        let judging = &terms.judging;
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
        ensure!(
            name != agreement::NAME, "`{name}` needs a baseline that can read the subject's answers, and these sides are results";
            hint: "name the baseline's model"
        );
        let margin = judging.margin_of(&[name]);
        let metric = Descriptor::demand(name)?.entry(margin, false)?;
        let limits = Limits {
            direction: Direction::Higher,
            is_direction_assumed: false,
            margin: share(margin),
            margin_per_cent: None,
            unit: "score",
        };
        Ok(Self { limits: Some(limits), ..Self::of_policy(&metric, results, &[], terms)? })
    }

    pub(crate) fn of_policy(
        metric: &captured::Metric,
        results: Sides<&Results>,
        pairs: &[Pair<'_>],
        terms: &Terms<'_>,
    ) -> Result<Self> {
        let computed = match metric.score_source()? {
            ScoreSource::Scored(scorer) => Some(Derived::AnyOf(scorer)),
            _ => Derived::of(metric).filter(|derived| !matches!(derived, Derived::Choice(_))),
        };
        match (metric.score_source()?, computed) {
            (_, Some(Derived::Judged(JudgedMetric::Preference))) if terms.judging.has_judge => {
                Ok(Self {
                    name: metric.name.to_string(),
                    origin: Origin::Judge,
                    limits: None,
                    scale: None,
                })
            }
            (_, Some(Derived::Judged(_))) => bail!(
                "{metric} cannot be computed from these results"; hint: "`judge` needs `--judge`, and `refusal` needs models"
            ),
            (_, Some(computed)) if is_table(results.baseline) && is_table(results.subject) => {
                Ok(Self {
                    name: metric.name.to_string(),
                    origin: Origin::Scorer(computed),
                    limits: None,
                    scale: None,
                })
            }
            (ScoreSource::Recorded { key, .. }, None) => {
                let at = Sides::try_new(|side| {
                    find(results[side], key).ok_or_else(|| no_such_metric(results[side], key))
                })?;
                Scores::new(results, at, pairs, terms)?;
                Ok(Self { name: key.to_owned(), ..Self::of_columns(results, at, None, terms) })
            }
            _ => {
                bail!("{metric} cannot be computed from these results"; hint: "give it the kind `recorded`, with its name in the results as `score_key`")
            }
        }
    }

    /// The metric's column on each side, or `None` if Pairproof computes the metric.
    pub(crate) fn columns(&self) -> Option<Sides<usize>> {
        if let Origin::Columns(at) = self.origin { Some(at) } else { None }
    }

    /// Whether the metric applies to a pair: some repeat has a score, or every repeat has an error.
    pub(crate) fn applies(&self, pair: &Pair<'_>) -> bool {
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

/// The entry in a policy for a metric whose scores somebody else computed.
fn recorded(name: &str, limits: Limits, source: &Source) -> Result<captured::Metric> {
    let origin = Provenance::external(source.clone(), limits.unit.parse()?);
    let name = name.parse().within("the name of the scores")?;
    captured::Metric::recorded(name, origin, limits.direction, limits.margin)
}
