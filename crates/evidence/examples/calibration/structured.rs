//! The rates on records that are no plain sample: a benchmark of many tasks, ratings, repeated prompts.

use pairproof_evidence::Sides;
use pairproof_evidence::assessment::{
    self, Assessment, MetricScores, Scope, Signed, Study, Verdict,
};
use pairproof_evidence::captured::Case;
use pairproof_stats::Loss;
use rand::{SeedableRng, rngs::StdRng};
use rayon::prelude::*;

use crate::simulate::{fresh, share};
use crate::trial::{Population, Trial};
use crate::{Finding, Table};

/// The sizes of the test sets of MMLU's 57 subjects, in the order of their names.
const SIZES: [usize; 57] = [
    100, 135, 152, 100, 265, 144, 100, 100, 100, 173, 102, 100, 235, 114, 145, 378, 126, 100, 310,
    203, 100, 165, 198, 193, 390, 270, 238, 151, 545, 216, 204, 237, 223, 131, 121, 108, 163, 112,
    103, 234, 100, 783, 346, 895, 306, 311, 324, 282, 1534, 272, 612, 110, 245, 201, 100, 166, 171,
];
const MARGIN: f64 = 0.02;
const UNCHANGED: Population = Population::Flips { lost: 0.03, gained: 0.03 };

pub(crate) fn false_regressions(quick: bool) -> Table {
    let findings = vec![
        benchmark("As one group", UNCHANGED, as_group, Verdict::Regression, quick),
        benchmark("As separate tasks", UNCHANGED, as_tasks, Verdict::Regression, quick),
    ];
    Table {
        heading: ["False regressions, 57 tasks", "Assessment", "Runs"],
        allowed: 0.0..=0.03,
        findings,
    }
}

pub(crate) fn group_passes(quick: bool) -> Table {
    let findings = vec![benchmark("No true change", UNCHANGED, as_group, Verdict::Pass, quick)];
    Table {
        heading: ["Passes, a group of 57 tasks", "Assessment", "Runs"],
        allowed: 0.9..=1.0,
        findings,
    }
}

pub(crate) fn group_regressions(quick: bool) -> Table {
    let worse = Population::Flips { lost: 0.06, gained: 0.03 };
    let findings =
        vec![benchmark("A true loss of 3 points", worse, as_group, Verdict::Regression, quick)];
    Table {
        heading: ["Regressions, a group of 57 tasks", "Assessment", "Runs"],
        allowed: 0.95..=1.0,
        findings,
    }
}

/// The true loss is the margin. Each line is the worst of several sizes, and a ceiling, since the
/// signed decision is taken for a pass.
pub(crate) fn false_passes(quick: bool) -> Table {
    let runs = if quick { 1000 } else { 4000 };
    let finding = |case: &str, rate: &dyn Fn(usize) -> f64| {
        let rate = [50, 100, 200, 400].map(rate).into_iter().fold(0.0, f64::max);
        Finding { case: case.to_owned(), rate, beside: runs.to_string() }
    };
    let ratings = |records, wavering| {
        let trial = Trial {
            population: Population::Ratings { loss: 0.1, wavering },
            margin: 0.1,
            slices: 0,
            resample: false,
        };
        share(&fresh(trial, records, runs), |it| it.verdict == Verdict::Pass)
    };
    let findings = vec![
        finding("Ratings from 1 to 5 with rare falls to 1, margin 0.1", &|records| {
            ratings(records, 0.0)
        }),
        finding("The same, and 30% of the others waver by 1", &|records| ratings(records, 0.3)),
        finding("Prompts that stand ten times each, margin 2 pt", &|prompts| {
            repeated(prompts, runs)
        }),
    ];
    Table {
        heading: ["False passes, ratings and repeats", "Assessment", "Runs"],
        allowed: 0.0..=0.04,
        findings,
    }
}

/// The true loss is the margin, and lies in rare collapses of scores that all move.
pub(crate) fn dense_passes(quick: bool) -> Table {
    let runs = if quick { 1000 } else { 4000 };
    let finding = |records: usize| {
        let rate = |margin: f64| {
            let trial = Trial {
                population: Population::Dense { loss: margin },
                margin,
                slices: 0,
                resample: false,
            };
            share(&fresh(trial, records, runs), |it| it.verdict == Verdict::Pass)
        };
        Finding {
            case: format!("{records} records"),
            rate: rate(MARGIN).max(rate(0.05)),
            beside: runs.to_string(),
        }
    };
    Table {
        heading: ["False passes, dense scores with rare collapses", "Assessment", "Runs"],
        allowed: 0.0..=0.04,
        findings: [30, 50, 100, 200, 400, 1000].map(finding).into(),
    }
}

/// Twenty subjects that are each as good as the baseline, judged as a lineup judges them.
pub(crate) fn many_subjects(quick: bool) -> Table {
    let runs = if quick { 1000 } else { 4000 };
    let finding = |(records, flips): (usize, f64)| {
        let population = Population::Flips { lost: flips, gained: flips };
        let lineup = |rng: &mut StdRng| {
            as_tasks(
                (0..20).map(|_| (0..records).map(|_| population.draw(rng)).collect()).collect(),
            )
        };
        Finding {
            case: format!("{records} records, {:.0}% flip each way", 100.0 * flips),
            rate: rate(runs, Verdict::Regression, lineup),
            beside: runs.to_string(),
        }
    };
    Table {
        heading: ["False regressions, 20 subjects", "Assessment", "Runs"],
        allowed: 0.0..=0.04,
        findings: [(200, 0.05), (400, 0.1), (1000, 0.2)].map(finding).into(),
    }
}

/// How often so many prompts pass, when each has the same result under ten ids.
fn repeated(prompts: usize, runs: u64) -> f64 {
    let case = |at: usize| {
        let (input, id) = (format!("Question {}", at / 10), at.to_string().parse().ok()?);
        Some(Case {
            expected: "".into(),
            id,
            input: input.as_str().into(),
            metadata: Default::default(),
        })
    };
    let cases: Vec<Case> = (0..10 * prompts).filter_map(case).collect();
    let clusters = assessment::clusters_of(cases.iter());
    let population = Population::Flips { lost: 0.01 + MARGIN, gained: 0.01 };
    rate(runs, Verdict::Pass, |rng| {
        let scores = (0..prompts).flat_map(|_| [Some(population.draw(rng)); 10]).collect();
        let metric = MetricScores::new("", Loss::Fall, MARGIN, scores);
        let study =
            Study::new("", metric, Signed { passed: true, relative_width: None }, Verdict::Pass);
        Assessment::of(&Study { clusters: clusters.clone(), ..study }).verdict
    })
}

type Tasks = Vec<Vec<Sides<f64>>>;

fn benchmark(
    case: &str,
    population: Population,
    judge: fn(Tasks) -> Verdict,
    verdict: Verdict,
    quick: bool,
) -> Finding {
    let runs = if quick { 500 } else { 4000 };
    let draw = |rng: &mut StdRng| {
        SIZES.map(|size| (0..size).map(|_| population.draw(rng)).collect()).into()
    };
    Finding {
        case: case.to_owned(),
        rate: rate(runs, verdict, |rng| judge(draw(rng))),
        beside: runs.to_string(),
    }
}

fn as_group(tasks: Tasks) -> Verdict {
    let (mut study, mut start) = (study(&tasks.concat()), 0);
    for task in tasks {
        let members = (start..start + task.len()).collect();
        study.scopes.push(Scope { name: String::new(), members, signed: None, is_task: true });
        start += task.len();
    }
    Assessment::of(&study).verdict
}

fn as_tasks(tasks: Tasks) -> Verdict {
    let each: Vec<_> = tasks.iter().map(|task| Assessment::of(&study(task))).collect();
    Assessment::of_tasks(each.iter().collect()).map_or(Verdict::Inconclusive, |all| all.verdict)
}

fn study(scores: &[Sides<f64>]) -> Study {
    let trial = Trial { population: UNCHANGED, margin: MARGIN, slices: 0, resample: false };
    let passed = trial.signed_pass(&Sides::new(|side| scores.iter().map(|it| it[side]).collect()));
    let metric =
        MetricScores::new("", Loss::Fall, MARGIN, scores.iter().copied().map(Some).collect());
    let signed_verdict = if passed { Verdict::Pass } else { Verdict::Regression };
    Study::new("", metric, Signed { passed, relative_width: None }, signed_verdict)
}

fn rate(runs: u64, verdict: Verdict, run: impl Fn(&mut StdRng) -> Verdict + Sync) -> f64 {
    let gives = |seed: &u64| run(&mut StdRng::seed_from_u64(*seed)) == verdict;
    (0..runs).into_par_iter().filter(gives).count() as f64 / runs as f64
}
