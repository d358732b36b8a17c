//! What the compared scores cannot show: totals that no row judges, and changes in the scoring itself.

use std::collections::BTreeSet;

use pairproof_canon::text::quoted;
use pairproof_evidence::Sides;
use pairproof_evidence::captured::{Direction, ImportContext, Obstacle, ObstacleKind, Waiver};
use pairproof_import::{Column, Meaning, Purpose, Results};
use pairproof_review::describe::digits;

use crate::columns;
use crate::judging::Judging;
use crate::metrics::{Metric, Metrics};
use crate::terms::Terms;

pub(crate) const CHOOSE: &str = "A pass needs the metrics chosen with `--metric`.";

/// The obstacle, if the total of a metric that is left out got worse by more than the margin.
pub(crate) fn in_total(
    column: &Column,
    totals: Sides<f64>,
    judging: &Judging,
    advice: &str,
) -> Option<Obstacle> {
    let (names, meaning) = (columns::names(column), Meaning::of(&column.name));
    let direction = match column.higher_is_better {
        Some(false) => Some(Direction::Lower),
        // The log and the name disagree, so either way may be the worse one.
        Some(true) => (!meaning.suggests_lower()).then_some(Direction::Higher),
        None if Purpose::of(&column.name) == Purpose::Harmless => return None,
        None => (meaning == Meaning::Merit).then_some(Direction::Higher),
    };
    is_past_margin(&names, totals, judging.direction.named(&names).or(direction), judging).then(
        || {
            fallen(
                format!("{} is not compared, but its total", quoted(&column.name)),
                totals,
                advice,
            )
        },
    )
}

/// Whether a total got worse by more than the margin. With no direction, any change counts. The margin is
/// in points for totals from -1 to 1, and otherwise in per cent.
pub(crate) fn is_past_margin(
    names: &[&str],
    totals: Sides<f64>,
    direction: Option<Direction>,
    judging: &Judging,
) -> bool {
    let (meaning, rise) = (Meaning::of(names[0]), totals.subject - totals.baseline);
    let loss = match direction {
        Some(Direction::Higher) => -rise,
        // A signed harm, such as a bias, is least at 0.
        Some(Direction::Lower) if meaning == Meaning::Harm => {
            totals.subject.abs() - totals.baseline.abs()
        }
        Some(Direction::Lower) => rise,
        None => rise.abs(),
    };
    let is_share = totals.baseline.abs() <= 1.0
        && totals.subject.abs() <= 1.0
        && !matches!(meaning, Meaning::Loss | Meaning::Cost);
    let unit = if is_share { 1.0 } else { totals.baseline.abs() };
    loss > judging.margin_of(names) / 100.0 * unit + 1e-12
}

/// The obstacle, if the baseline has this total, and the subject's table or log lacks it. A log without
/// any totals is exempt.
pub(crate) fn lost_total(results: Sides<&Results>, column: &Column) -> Option<Obstacle> {
    let has_others = columns::is_table(results.subject)
        || results.subject.columns.iter().any(|it| !it.reported.is_empty());
    let (_, total) = column.reported.first().filter(|_| has_others)?;
    (results.baseline.tool == results.subject.tool).then(|| Obstacle {
        kind: ObstacleKind::TotalFell,
        finding: format!(
            "The total of {} is {} for the baseline, and the subject has none. {CHOOSE}",
            quoted(&column.name),
            digits(*total)
        ),
    })
}

/// Applies [`in_total`] to each total that is in both sides' lists.
pub(crate) fn in_totals(lists: Sides<&[Column]>, judging: &Judging, advice: &str) -> Vec<Obstacle> {
    let compare = |own: &Column| {
        let other = lists.subject.iter().find(|other| other.name == own.name)?;
        in_total(own, reported(Sides { baseline: own, subject: other })?, judging, advice)
    };
    lists.baseline.iter().filter_map(compare).collect()
}

/// Each side's first figure for a metric, if both have one.
pub(crate) fn reported(columns: Sides<&Column>) -> Option<Sides<f64>> {
    columns.map(|column| column.reported.first().map(|(_, total)| *total)).both()
}

/// Adds an obstacle for each judged metric whose total fell past the margin while the records' mean did not.
pub(crate) fn in_judged_totals(
    results: Sides<&Results>,
    metrics: &Metrics,
    contexts: &mut Sides<ImportContext>,
) {
    // A total that covers other records may differ for that reason alone.
    let covers_all = |it: &ImportContext| {
        it.limit.is_none() && it.unpaired.count + it.failures.errored.count == 0
    };
    if !covers_all(&contexts.baseline) || !covers_all(&contexts.subject) {
        return;
    }
    let compare = |metric: &Metric| {
        let (at, limits) = metric.columns().zip(metric.limits)?;
        let columns = Sides::new(|side| &results[side].columns[at[side]]);
        let Column { aggregation, loss_unit, name, .. } = columns.baseline;
        // A total in another unit than the scores', such as per cent, says nothing about their margin.
        let are_shares = |totals: &Sides<f64>| {
            limits.unit == "score" && totals.baseline.max(totals.subject) <= 1.0
        };
        let totals = reported(columns)
            .filter(|it| aggregation.is_some() || loss_unit.is_some() || are_shares(it))?;
        let means = Sides::new(|side| results[side].mean(at[side])).both()?;
        let is_past = |figures: Sides<f64>| {
            let margin = limits
                .margin_per_cent
                .map_or(limits.margin, |it| it / 100.0 * figures.baseline.abs());
            let rise = figures.subject - figures.baseline;
            (if limits.direction == Direction::Lower { rise } else { -rise }) > margin + 1e-12
        };
        let like_the_scores = if name.starts_with("log_") && loss_unit.is_some() {
            totals.map(f64::ln)
        } else {
            totals
        };
        (is_past(like_the_scores) && !is_past(means)).then(|| {
            let what =
                format!("The tool's own total for {} is no mean of the records, and", quoted(name));
            fallen(what, totals, "So there can be no pass.")
        })
    };
    contexts.baseline.obstacles.extend(metrics.all.iter().filter_map(compare));
}

/// Adds an obstacle, or a waiver if allowed, when the sides' scoring options or graders differ.
pub(crate) fn in_scoring(
    results: Sides<&Results>,
    metrics: &Metrics,
    terms: &Terms<'_>,
    context: &mut ImportContext,
) {
    let difference = |metric: &Metric| {
        let at = metric.columns().filter(|_| results.baseline.tool == results.subject.tool)?;
        let options = Sides::new(|side| results[side].columns[at[side]].grading.as_ref()).both()?;
        let names: BTreeSet<_> = options.baseline.keys().chain(options.subject.keys()).collect();
        let name =
            names.into_iter().find(|it| options.baseline.get(*it) != options.subject.get(*it))?;
        let values =
            options.map(|options| options.get(name).map_or("not set".to_owned(), |it| quoted(it)));
        Some(format!(
            "The sides were scored differently: {} is {} for the baseline and {} for the subject.",
            quoted(name),
            values.baseline,
            values.subject
        ))
    };
    let Some(found) = metrics.all.iter().find_map(difference) else { return };
    match terms.input.allow_scorer_change {
        true => {
            context.omissions.push(format!("{found} `--allow-scorer-change` accepted that."));
            context.waived.push(Waiver::ScorerChange);
        }
        false => context.obstacles.push(Obstacle {
            kind: ObstacleKind::ScoredDifferently,
            finding: format!(
                "{found} Score both alike, or accept that with `--allow-scorer-change`."
            ),
        }),
    }
}

fn fallen(what: String, totals: Sides<f64>, advice: &str) -> Obstacle {
    let Sides { baseline, subject } = totals.map(digits);
    Obstacle {
        kind: ObstacleKind::TotalFell,
        finding: format!(
            "{what} went from {baseline} to {subject}, which is past the margin. {advice}"
        ),
    }
}
