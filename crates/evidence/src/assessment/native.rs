//! Native evidence as a study: one metric, and no slices.

use pairproof_stats::Loss;

use super::{MetricScores, Signed, Study, Verdict, clusters};
use crate::differences::{ComparisonFacts, Difference};
use crate::native::AuthenticatedPack;
use crate::receipt::PolicyVerdict;
use crate::{Sides, checkup};

impl Study {
    /// Takes a pack's paired scores, in the order of its schedule.
    pub fn of_native(pack: &AuthenticatedPack) -> Self {
        let (report, count) = (pack.report(), pack.schedule().records.len());
        let Sides { baseline, subject } = pack.paired().scores();
        let pair =
            |at: usize| Sides { baseline: baseline.get(at), subject: subject.get(at) }.both();
        let scores = (0..count).map(|at| pair(at).map(|pair| pair.map(|score| *score))).collect();
        let metric = match (report.comparison.maximum, report.comparison.minimum) {
            (Some(ratio), _) => MetricScores {
                unit: "nats_per_utf8_byte".to_owned(),
                ..MetricScores::new("nll", Loss::RelativeRise, ratio - 1.0, scores)
            },
            (None, points) => {
                let name = report.metric.trim_start_matches("invarlock.");
                MetricScores::new(name, Loss::Fall, 0.0 - points.unwrap_or(0.0) / 100.0, scores)
            }
        };
        let (controls, passed) = (report.controls(), report.verdict == PolicyVerdict::Pass);
        let signed = Signed { passed, relative_width: controls.map(|(_, width)| width) };
        let metric = MetricScores {
            minimum: Sides::new(|_| report.minimum_side_accuracy()),
            minimum_count: controls.map_or(1, |(count, _)| count),
            ..metric
        };
        let signed_verdict = match (passed, report.losses().is_empty()) {
            (true, _) => Verdict::Pass,
            (false, true) => Verdict::Inconclusive,
            (false, false) => Verdict::Regression,
        };
        let task = pack.schedule().dataset_name().unwrap_or("default");
        let observations = pack.observations().flatten();
        let facts =
            Vec::from_iter(observations.filter_map(|it| ComparisonFacts::in_observation(&it)));
        let study = Self {
            differences: facts.iter().flat_map(Difference::between_models).collect(),
            clusters: clusters::by_key(
                pack.schedule().records.iter().map(|it| Some(it.question())),
            ),
            signed_decision: if passed { "pass" } else { "fail" }.to_owned(),
            ..Self::new(task, metric, signed, signed_verdict)
        };
        let facts = facts.into_iter().next().unwrap_or_default();
        Self { explanations: checkup::causes::explanations(&study, &[], &facts), ..study }
    }
}
