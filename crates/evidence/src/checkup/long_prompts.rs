//! Whether a server loses more after a long prompt than after short ones.

use super::figures::LONG_TEXT;
use super::records::Records;
use crate::Sides;
use crate::assessment::{Check, MetricScores, Scope};
use crate::differences::CauseKind;

pub(super) fn check(records: &Records<'_>) -> Option<Check> {
    let metric = Some(records.metric).filter(|_| records.is_served)?;
    let short = Vec::from_iter(records.short().into_iter().filter_map(|at| metric.loss_on(at)));
    let usual = pairproof_stats::mean(&short).ok()?.max(0.0);
    let (scores, members) = records.scores(|at| {
        let baseline = metric.scores[at].filter(|_| records.group(at) == Some(LONG_TEXT))?.baseline;
        let added = (metric.loss_on(at)? - usual).max(0.0);
        Some(Sides {
            baseline,
            subject: if metric.loss.is_fall() { baseline - added } else { baseline + added },
        })
    });
    let name =
        if metric.loss.is_fall() { metric.name.clone() } else { format!("added {}", metric.name) };
    (!members.is_empty()).then(|| Check {
        kind: CauseKind::Context,
        metric: MetricScores { name, scores, ..metric.clone() },
        scopes: vec![Scope::optional("overall", members)],
    })
}
