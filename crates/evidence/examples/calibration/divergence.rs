//! The rates of wrong verdicts on a distance whose true mean is the margin.

use pairproof_evidence::Sides;
use pairproof_evidence::assessment::Verdict;

use crate::simulate::{fresh, share};
use crate::trial::{Population, Shape, Trial, WORDS};
use crate::{Finding, Table};

const NATS: f64 = 0.02;
const POINTS: f64 = 0.05;

/// Each line is the worst of several sizes.
pub(crate) fn at_the_margin(quick: bool) -> Table {
    let shapes = [
        ("normal", Shape::Normal),
        ("exponential", Shape::Exponential),
        ("lognormal", Shape::Lognormal),
        ("5% of the records take half", Shape::Spikes),
    ];
    let (sizes, runs): (&[usize], _) =
        if quick { (&[112, 256], 1000) } else { (&[112, 256, 1000], 4000) };
    let alone =
        shapes.map(|(name, it)| (format!("`kl`, {name}"), Population::Divergence(NATS, it), NATS));
    let excess = [(0.002, shapes[2]), (0.002, shapes[3]), (0.02, shapes[1]), (0.02, shapes[2])];
    let excess = excess.map(|(own, (name, shape))| {
        (
            format!("Two servers' `kl`, {name}, over {own}"),
            Population::Excess { own, excess: NATS, shape },
            NATS,
        )
    });
    let partings = [100, 98, 70].map(|own| {
        let baseline = f64::from(own) / 100.0;
        let chances = Sides { baseline, subject: baseline - POINTS }.map(chance_of_parting);
        (format!("Two servers' `agreement`, under {own}%"), Population::Partings(chances), POINTS)
    });
    let mut findings = Vec::new();
    for (case, population, margin) in alone.into_iter().chain(excess).chain(partings) {
        let trial = Trial { population, margin, slices: 0, resample: false };
        let all = Vec::from_iter(sizes.iter().map(|records| fresh(trial, *records, runs)));
        for verdict in [Verdict::Pass, Verdict::Regression] {
            let rate =
                all.iter().map(|runs| share(runs, |it| it.verdict == verdict)).fold(0.0, f64::max);
            findings.push(Finding { case: case.clone(), rate, beside: verdict.to_string() });
        }
    }
    Table {
        heading: ["A distance at its margin", "Assessment", "Wrong verdict"],
        allowed: 0.0..=0.04,
        findings,
    }
}

/// The chance at each word under which two answers have this mean agreement, by bisection.
fn chance_of_parting(agreement: f64) -> f64 {
    let lost = |chance: f64| -> f64 {
        (0..WORDS).map(|same| (1.0 - chance).powi(same) * chance / f64::from(same + 1)).sum()
    };
    (1..50).fold(0.0, |low, halvings| {
        let middle = low + 0.5_f64.powi(halvings);
        if lost(middle) <= 1.0 - agreement { middle } else { low }
    })
}
