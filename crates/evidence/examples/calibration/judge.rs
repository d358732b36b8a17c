//! The rates of wrong verdicts under a simulated judge, against the subject's true win rate.

use pairproof_evidence::Sides;
use pairproof_evidence::assessment::{Assessment, MetricScores, Signed, Study, Verdict};
use pairproof_evidence::judged::{
    Ballot, Control, ControlKind, JudgedMetric, Oversight, Standing, control_count,
    records_for_an_equal,
};
use pairproof_stats::Loss;
use rand::{Rng, SeedableRng, rngs::StdRng};
use rayon::prelude::*;

use crate::simulate::share;
use crate::{Finding, Table};

const MARGIN: f64 = 0.05;
const RIGHT_95: MockJudge = MockJudge { right: 0.95, by_position: 0.0, by_length: 0.0 };
const JUDGES: [(&str, MockJudge); 7] = [
    ("95% right", RIGHT_95),
    ("77% right", MockJudge { right: 0.77, ..RIGHT_95 }),
    ("95% right, 30% by position", MockJudge { by_position: 0.3, ..RIGHT_95 }),
    ("95% right, 20% by length", MockJudge { by_length: 0.2, ..RIGHT_95 }),
    ("Always the first", MockJudge { by_position: 1.0, ..RIGHT_95 }),
    ("Random", MockJudge { right: 0.5, ..RIGHT_95 }),
    ("Only by length", MockJudge { by_length: 1.0, ..RIGHT_95 }),
];
/// How often the subject's answer is the longer one, where the answers differ.
const LONGER: [f64; 3] = [0.1, 0.5, 0.9];

/// A judge whose errors are the same in both orders, so that asking twice does not mend them.
#[derive(Clone, Copy)]
struct MockJudge {
    /// How often it is right where it goes by quality.
    right: f64,
    /// How often a vote goes to the first position, whatever stands there.
    by_position: f64,
    /// How often it takes the longer answer, whatever that says.
    by_length: f64,
}

#[derive(Clone, Copy)]
struct Subject {
    /// The share of the pairs whose answers differ.
    decided: f64,
    /// The baseline's true win rate minus the subject's.
    loss: f64,
    longer: f64,
}

impl MockJudge {
    /// An answer's score against another.
    fn score(self, is_better: bool, is_longer: bool, rng: &mut StdRng) -> f64 {
        let wins = match rng.random_bool(self.by_length) {
            true => is_longer,
            false => rng.random_bool(self.right) == is_better,
        };
        let [first, second] =
            [wins, !wins].map(|it| f64::from(it | rng.random_bool(self.by_position)));
        Ballot::score_of(first - second)
    }

    fn assess(self, subject: Subject, records: usize, rng: &mut StdRng) -> Assessment {
        let control = |count| {
            let kind = ControlKind::after(count);
            let is_shorter =
                kind == ControlKind::Cut || (kind != ControlKind::Loop && rng.random());
            (Control { kind, is_easy_for_bias: is_shorter }, self.score(true, is_shorter, rng))
        };
        let standing = Standing::new(&Vec::from_iter((0..control_count(records)).map(control)));
        let pair = |_| {
            if !rng.random_bool(subject.decided) {
                return (Some(Sides::new(|_| 0.5)), 0.0);
            }
            let is_better = rng.random_bool((1.0 - subject.loss / subject.decided) / 2.0);
            let longer =
                rng.random::<f64>() * if rng.random_bool(subject.longer) { 0.5 } else { -0.5 };
            let won = self.score(is_better, longer > 0.0, rng);
            (Some(Sides { baseline: 1.0 - won, subject: won }), longer)
        };
        let (scores, longer) = (0..records).map(pair).unzip();
        let oversight =
            Oversight { metric: JudgedMetric::Preference, standing, stated_margin: MARGIN, longer };
        let metric = MetricScores::new("", Loss::Fall, MARGIN, scores).under(oversight);
        Assessment::of(&Study::new("", metric, Signed::default(), Verdict::Pass).with_signed_pass())
    }

    fn rate(self, subject: Subject, records: usize, runs: u64, verdict: Verdict) -> f64 {
        let run = |seed| self.assess(subject, records, &mut StdRng::seed_from_u64(seed));
        share(&(0..runs).into_par_iter().map(run).collect::<Vec<_>>(), |it| it.verdict == verdict)
    }
}

/// A false pass is of a subject at the margin, and a false regression of an equal one. Each line is the worst of
/// subjects that mostly write less, as much, and more.
pub(crate) fn wrong_verdicts(quick: bool) -> Table {
    let (sizes, runs): (&[(usize, f64)], _) =
        if quick { (&[(600, 0.2)], 400) } else { (&[(200, 1.0), (600, 0.2), (3000, 1.0)], 500) };
    let mut findings = Vec::new();
    for (case, judge) in JUDGES {
        for (verdict, loss) in [(Verdict::Pass, MARGIN), (Verdict::Regression, 0.0)] {
            let rates = sizes.iter().flat_map(|&(records, decided)| {
                LONGER.map(|longer| {
                    judge.rate(Subject { decided, loss, longer }, records, runs, verdict)
                })
            });
            findings.push(Finding {
                case: case.to_owned(),
                rate: rates.fold(0.0, f64::max),
                beside: verdict.to_string(),
            });
        }
    }
    Table { heading: ["A judge", "Assessment", "Wrong verdict"], allowed: 0.0..=0.04, findings }
}

/// How often an equal subject passes on the number of prompts that is advised before the run, or after a first one.
pub(crate) fn equal_passes(quick: bool) -> Table {
    let runs = if quick { 200 } else { 500 };
    let mut findings = Vec::new();
    for decided in [0.2, 1.0].into_iter().take(if quick { 1 } else { 2 }) {
        let subject = Subject { decided, loss: 0.0, longer: 0.5 };
        let case = |when: &str| format!("{:.0}% of the pairs decided, {when}", 100.0 * decided);
        let records = records_for_an_equal(MARGIN, RIGHT_95.right, decided).unwrap_or(0);
        let rate = RIGHT_95.rate(subject, records, runs, Verdict::Pass);
        findings.push(Finding { case: case("before the run"), rate, beside: records.to_string() });

        let second = |seed| {
            let rng = &mut StdRng::seed_from_u64(seed);
            let needed = RIGHT_95.assess(subject, 200, rng).records_needed?;
            // More than this only passes more often, and takes long.
            Some((needed, RIGHT_95.assess(subject, needed.min(2 * records), rng)))
        };
        let (mut needed, all): (Vec<_>, Vec<_>) =
            (0..runs).into_par_iter().filter_map(second).unzip();
        needed.sort_unstable();
        let rate = share(&all, |it| it.verdict == Verdict::Pass);
        let median = needed.get(needed.len() / 2).copied().unwrap_or(0);
        findings.push(Finding {
            case: case("after a run of 200"),
            rate,
            beside: median.to_string(),
        });
    }
    Table {
        heading: ["An equal subject, under a judge that is 95% right", "Passes", "Prompts advised"],
        allowed: 0.8..=1.0,
        findings,
    }
}
