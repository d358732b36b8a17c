//! Which of the results' metrics are compared.

use std::collections::BTreeSet;

use pairproof_canon::text::{counted, listed, quoted};
use pairproof_canon::{Error, Result, bail, ensure, error};
use pairproof_evidence::captured::{Obstacle, ObstacleKind, Waiver};
use pairproof_evidence::{Side, Sides};
use pairproof_import::{Column, Results};

use crate::columns::{find, is_table, is_wanted, scorers};
use crate::limits::{Finding, Scores};
use crate::metrics::{Metric, Metrics};
use crate::pairing::Pair;
use crate::terms::Terms;
use crate::{further, unseen};

/// The metrics of one task that are compared, and those that are left out.
#[derive(Default)]
pub(crate) struct Selection<'a> {
    /// The metrics of each pack, with the records that they cover.
    pub(crate) sets: Vec<(Metrics, Vec<Pair<'a>>)>,
    pub(crate) omissions: Vec<String>,
    /// The totals that are left out, and got worse.
    pub(crate) fallen: Vec<Obstacle>,
    pub(crate) waived: Vec<Waiver>,
    /// If nothing can be compared, why.
    pub(crate) refusal: Option<Error>,
}

/// Selects the metrics that the policy or `--metric` names, or else all whose scale is known.
pub(crate) fn select<'a>(
    results: Sides<&Results>,
    pairs: &[Pair<'a>],
    terms: &Terms<'_>,
) -> Result<Selection<'a>> {
    let mut selection = Selection::default();
    selection.check_further_columns(results, pairs, terms);
    if let Some(policy) = &terms.policy {
        let all =
            policy.metrics.iter().map(|metric| Metric::of_policy(metric, results, pairs, terms));
        selection
            .sets
            .push((Metrics::new(all.collect::<Result<_>>()?, pairs, terms)?, pairs.to_vec()));
        return Ok(selection);
    }
    let (mut judged, mut too_wide) = (Vec::new(), None);
    for at in selection.shared_columns(results, terms)? {
        let scores = Scores::new(results, at, pairs, terms)?;
        if !scores.has_numbers() && !is_table(results.baseline) {
            selection.leave_out(results, at, "the records have no number for it", terms);
            continue;
        }
        match scores.limits(terms)? {
            Finding::Known(limits) => {
                let metric = Metric::of_columns(results, at, Some(limits), terms);
                too_wide =
                    too_wide.or(scores.mistakes_points(limits, terms).then(|| metric.name.clone()));
                judged.push(metric);
            }
            Finding::UnknownScale(error) if terms.has_chosen_metrics() => return Err(error),
            Finding::UnknownScale(error) => {
                let reason =
                    "its scores are not from 0 to 1; `--scale NAME=LOW..HIGH` has it judged";
                selection.leave_out(results, at, reason, terms);
                selection.refusal.get_or_insert(error);
            }
        }
    }
    for name in scorers(results.baseline, terms.judging) {
        judged.push(Metric::of_scorer(&name, results, terms)?);
    }
    let mut shares = judged.iter().filter(|it| it.limits.is_some_and(|it| it.unit == "score"));
    let share = shares.find(|it| terms.judging.margin.named(&[&it.name]).is_none());
    if let Some((share, other)) = share.zip(too_wide) {
        bail!(
            "`--margin` would be in points for `{}`, and in its own unit for `{other}`", share.name;
            hint: "give that one a margin of its own, as in `--margin {other}=0.1`"
        );
    }
    selection.note_other_totals(results, terms);
    selection.split(judged, results, pairs, terms)?;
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
        terms: &Terms<'_>,
    ) -> Result<Vec<Sides<usize>>> {
        let wanted = |side: Side| {
            let columns = results[side].columns.iter().enumerate();
            columns.filter(move |(_, column)| is_wanted(results[side], column, terms.judging))
        };
        let pair = |(baseline, column): (usize, &Column)| {
            Some(Sides { baseline, subject: find(results.subject, &column.name)? })
        };
        let shared: Vec<_> = wanted(Side::Baseline).filter_map(pair).collect();
        for side in Side::BOTH {
            let alone = wanted(side).filter(|(at, _)| shared.iter().all(|both| both[side] != *at));
            let alone: Vec<_> = alone.map(|(_, column)| &column.name).collect();
            ensure!(
                alone.is_empty() || terms.input.intersect,
                "{} has {} that {} lacks: {}", results[side].origin, counted(alone.len(), "metric"), results[side.other()].origin, listed(&alone);
                hint: "choose with `--metric`, or compare those that both have with `--intersect`"
            );
            self.waived.extend((!alone.is_empty()).then_some(Waiver::Unpaired));
            self.omissions.extend((!alone.is_empty()).then(|| {
                format!("`--intersect` left out what only the {side} has: {}.", listed(&alone))
            }));
        }
        Ok(shared)
    }

    /// Groups the metrics by the records that they cover. If some metric covers all records, partial metrics
    /// are left out, unless the caller chose them or the records are a pooled group of tasks.
    fn split(
        &mut self,
        judged: Vec<Metric>,
        results: Sides<&Results>,
        pairs: &[Pair<'a>],
        terms: &Terms<'_>,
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
            if has_whole && covered.contains(&false) && !terms.has_chosen_metrics() && !is_group {
                for at in set.iter().filter_map(Metric::columns) {
                    self.leave_out(
                        results,
                        at,
                        "only some records have it; `--metric` compares those",
                        terms,
                    );
                }
                continue;
            }
            let own = pairs.iter().zip(covered).filter_map(|(pair, is)| is.then_some(*pair));
            let own: Vec<_> = own.collect();
            self.sets.push((Metrics::new(set, &own, terms)?, own));
        }
        Ok(())
    }

    fn leave_out(
        &mut self,
        results: Sides<&Results>,
        at: Sides<usize>,
        reason: &str,
        terms: &Terms<'_>,
    ) {
        let columns = Sides::new(|side| &results[side].columns[at[side]]);
        self.omissions
            .push(format!("{} is left out, since {reason}.", quoted(&columns.baseline.name)));
        let totals = unseen::reported(columns)
            .or_else(|| Sides::new(|side| results[side].mean(at[side])).both());
        self.fallen.extend(match totals {
            Some(totals) => {
                unseen::in_total(columns.baseline, totals, terms.judging, unseen::CHOOSE)
            }
            None => unseen::lost_total(results, columns.baseline),
        });
    }

    fn check_further_columns(
        &mut self,
        results: Sides<&Results>,
        pairs: &[Pair<'_>],
        terms: &Terms<'_>,
    ) {
        let doubts = further::doubts(results, pairs, terms);
        if terms.has_chosen_metrics() {
            self.waived.extend((!doubts.is_empty()).then_some(Waiver::Columns));
            return self.omissions.extend(doubts);
        }
        self.omissions.extend(further::note(results, pairs).filter(|_| doubts.is_empty()));
        self.fallen.extend(doubts.into_iter().map(|doubt| Obstacle {
            kind: ObstacleKind::TotalFell,
            finding: format!("{doubt} {}", unseen::CHOOSE),
        }));
    }

    fn note_other_totals(&mut self, results: Sides<&Results>, terms: &Terms<'_>) {
        let totals = results.map(|results| &*results.other_totals);
        let all = totals.baseline.iter().chain(totals.subject);
        let names: BTreeSet<&String> = all.map(|total| &total.name).collect();
        if terms.has_chosen_metrics() || names.is_empty() {
            return;
        }
        let names = listed(names);
        self.omissions
            .push(format!("Totals without a score for each record are not compared: {names}."));
        self.fallen.extend(unseen::in_totals(totals, terms.judging, unseen::CHOOSE));
        let is_lost = |own: &&Column| match totals.subject.iter().find(|it| it.name == own.name) {
            Some(other) => other.reported.is_empty(),
            None => !is_table(results.subject),
        };
        let lost = totals.baseline.iter().filter(is_lost).filter(|_| !terms.input.intersect);
        self.fallen.extend(lost.filter_map(|total| unseen::lost_total(results, total)));
    }
}
