//! The rates of wrong verdicts on a divergence whose true mean is the margin.

use pairproof_evidence::assessment::Verdict;

use crate::simulate::{fresh, share};
use crate::trial::{Population, Shape, Trial};
use crate::{Finding, Table};

const MARGIN: f64 = 0.02;

/// Each line is the worst of several sizes.
pub(crate) fn at_the_margin(quick: bool) -> Table {
    let shapes = [
        ("normal", Shape::Normal),
        ("exponential", Shape::Exponential),
        ("lognormal", Shape::Lognormal),
        ("5% of the records take half", Shape::Spikes),
    ];
    let (sizes, runs): (&[usize], _) =
        if quick { (&[256], 1000) } else { (&[100, 256, 1000], 4000) };
    let mut findings = Vec::new();
    for (name, shape) in shapes {
        let population = Population::Divergence(MARGIN, shape);
        let trial = Trial { population, margin: MARGIN, slices: 0, resample: false };
        let all = Vec::from_iter(sizes.iter().map(|records| fresh(trial, *records, runs)));
        for verdict in [Verdict::Pass, Verdict::Regression] {
            let rate =
                all.iter().map(|runs| share(runs, |it| it.verdict == verdict)).fold(0.0, f64::max);
            findings.push(Finding {
                case: format!("`kl`, {name}"),
                rate,
                beside: verdict.to_string(),
            });
        }
    }
    Table {
        heading: ["A divergence at its margin", "Assessment", "Wrong verdict"],
        allowed: 0.0..=0.04,
        findings,
    }
}
