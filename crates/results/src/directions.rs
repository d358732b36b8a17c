//! Whether higher or lower is better for a recorded metric, according to the flags and the results.

use std::collections::BTreeSet;

use pairproof_canon::text::{listed, quoted, shell_word};
use pairproof_canon::{Result, bail};
use pairproof_evidence::Sides;
use pairproof_evidence::assessment::{Assessment, Reason, Study, Verdict};
use pairproof_evidence::captured::{Direction, Pairing, Policy, Run};
use pairproof_import::{Column, Meaning};
use pairproof_review::describe::digits;

use crate::columns;
use crate::per_metric::PerMetric;

/// Decides which metrics an unnamed `--direction` applies to, across all tasks.
#[derive(Default)]
pub(crate) struct Directions {
    /// Whether some metric is not known to be better when higher. An unnamed `lower` is then meant for that one.
    has_open: bool,
}

impl Directions {
    /// Fails if an unnamed `--direction` would apply both to a harm and to a metric that is not one.
    pub(crate) fn new(columns: &[&Column], flag: &PerMetric<Direction>) -> Result<Self> {
        let is_merit = |column: &Column| Meaning::of(&column.name) == Meaning::Merit;
        let is_reached = |column: &&&Column| {
            flag.named(&columns::names(column)).is_none()
                && trusted(column, column.higher_is_better).is_none()
                && !(flag.for_all == Some(Direction::Lower) && is_merit(column))
        };
        let names = columns.iter().filter(is_reached).map(|column| &*column.name);
        let (harms, others): (BTreeSet<&str>, BTreeSet<&str>) = names.partition(|it| is_harm(it));
        if let (Some(_), Some(harm), false) = (flag.for_all, harms.first(), others.is_empty()) {
            bail!(
                "`--direction` would hold for {} and for {} alike", listed(&harms), listed(&others);
                hint: "name the metric that it is for, as in `--direction {harm}=lower`"
            );
        }
        Ok(Self { has_open: !columns.iter().all(|column| is_merit(column)) })
    }

    /// The direction that the flags or the results state. A flag that names the metric overrides the results.
    pub(crate) fn stated(
        &self,
        columns: Sides<&Column>,
        flag: &PerMetric<Direction>,
    ) -> Result<Option<Direction>> {
        let (column, name) = (columns.baseline, &columns.baseline.name);
        let logged = of_log(columns);
        let is_for_others = self.has_open && Meaning::of(name) == Meaning::Merit;
        let given = match (flag.named(&columns::names(column)), flag.for_all) {
            (Some(named), _) if column.loss_unit.is_none() => return Ok(Some(named)),
            (None, Some(Direction::Lower)) if is_for_others => None,
            (named, for_all) => named.or(for_all),
        };
        if let Some((given, logged)) = given.zip(logged).filter(|(given, logged)| given != logged) {
            let [given, logged] =
                [given, logged].map(|it| if it == Direction::Higher { "higher" } else { "lower" });
            bail!(
                "`--direction` is {given}, but the results say that `{name}` is better when {logged}";
                hint: "leave it out, or name the metric that it is for, as in `--direction NAME={given}`"
            );
        }
        Ok(given.or(logged))
    }
}

/// The direction that the results state, unless the metric's name contradicts it.
pub(crate) fn of_log(columns: Sides<&Column>) -> Option<Direction> {
    trusted(columns.baseline, logged(columns))
}

/// Fails if the verdict on these runs depends on a direction that nobody has stated.
pub(crate) fn demand_known(runs: &Sides<Run>, policy: &Policy) -> Result<()> {
    let study = Study::of_captured(policy, &Pairing::new(runs)?, &[])?.with_signed_pass();
    let assessment = Assessment::of(&study);
    let mut open =
        assessment.rows.iter().filter(|row| row.reasons.contains(&Reason::UnknownDirection));
    let Some(row) = open.next().filter(|_| assessment.verdict != Verdict::Regression) else {
        return Ok(());
    };
    let name = &row.metric;
    let [old, new] = [row.baseline_mean, row.subject_mean].map(|mean| digits(mean.unwrap_or(0.0)));
    let place = if row.scope() == "overall" {
        String::new()
    } else {
        format!(" in {}", quoted(row.scope()))
    };
    let likelier = match row.higher_is_better {
        true => "nothing says which way it is better",
        false => "its name in the results sounds like a score that is better when lower",
    };
    let word = shell_word(name);
    bail!(
        "`{name}` went from {old} to {new}{place}, and the verdict depends on its direction: {likelier}";
        hint: "pass `--direction {word}=lower` or `--direction {word}=higher`"
    )
}

/// Whether the results say that higher is better, if they say.
fn logged(columns: Sides<&Column>) -> Option<bool> {
    columns.baseline.higher_is_better.or(columns.subject.higher_is_better)
}

/// The stated direction, except that "higher" is distrusted if the metric's name suggests lower.
fn trusted(column: &Column, higher_is_better: Option<bool>) -> Option<Direction> {
    match higher_is_better? {
        true => (!Meaning::of(&column.name).suggests_lower()).then_some(Direction::Higher),
        false => Some(Direction::Lower),
    }
}

/// Whether a name suggests that lower is better. A part such as `correct` of a harm's scorer does not.
fn is_harm(name: &str) -> bool {
    let part = name.rsplit('/').next().unwrap_or(name);
    Meaning::of(name).suggests_lower() && Meaning::of(part) != Meaning::Merit
}
