//! How often a judge prefers each side's answer. A tie is a half for each.

use super::{Derivation, Descriptor};
use crate::judged::JudgedMetric;

/// The metric's name.
pub const NAME: &str = JudgedMetric::Preference.name();
/// The key of a subject record's context that holds the judge's reason for its loss.
pub const REASON: &str = "judge_reason";

pub(super) const METRICS: &[Descriptor] = &[Descriptor {
    usual_margin: 5.0,
    ..Descriptor::share(NAME, Derivation::Judged(JudgedMetric::Preference))
}];
