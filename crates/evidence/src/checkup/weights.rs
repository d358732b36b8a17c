//! Whether the subject predicts short passages and chats as well as the baseline does.

use super::records::Records;
use crate::assessment::{Check, MetricScores, Signed};
use crate::differences::CauseKind;

/// Fewer records than this cannot pass.
const FEWEST: usize = 100;

pub(super) fn check(records: &Records<'_>) -> Option<Check> {
    let mut scopes = records.by_group(Some(records.short()).filter(|it| !it.is_empty())?);
    scopes[0].signed = Some(vec![Signed { passed: true, relative_width: None }]);
    let metric = MetricScores { minimum_count: FEWEST, ..records.metric.clone() };
    Some(Check { kind: CauseKind::Weights, metric, scopes })
}
