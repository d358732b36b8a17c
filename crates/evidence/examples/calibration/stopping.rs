//! The rates of runs with `--stop-early`, beside those of the same records in one look.

use pairproof_evidence::assessment::{Assessment, Verdict};
use rand::{SeedableRng, rngs::StdRng};
use rayon::prelude::*;

use crate::simulate::{fresh, share};
use crate::trial::{Population, Shape, Size, Trial};
use crate::{Finding, Table, per_cent};

const MARGIN: f64 = 0.02;

/// The true loss is the margin. Each line is the worst of several sizes.
pub(crate) fn false_passes(quick: bool) -> Table {
    let sparse = Population::Sparse { loss: MARGIN, size: Size::Mixed, gain_rate: 0.0 };
    let cases = [
        ("NLL, normal changes", Population::Nll(MARGIN, Shape::Normal)),
        ("NLL, lognormal changes", Population::Nll(MARGIN, Shape::Lognormal)),
        ("NLL, 5% of the records take the loss", Population::Nll(MARGIN, Shape::Spikes)),
        ("`kl`, normal", Population::Divergence(MARGIN, Shape::Normal)),
        ("`kl`, lognormal", Population::Divergence(MARGIN, Shape::Lognormal)),
        ("`kl`, 5% of the records take half", Population::Divergence(MARGIN, Shape::Spikes)),
        ("Sparse, losses of 0.1 and a few of 0.95", sparse),
    ];
    let finding = |(case, population): (&str, _)| {
        // Rare losses are what an early look can miss.
        let is_rare = matches!(
            population,
            Population::Nll(_, Shape::Spikes) | Population::Divergence(_, Shape::Spikes)
        );
        let sizes: &[usize] = if quick && !is_rare { &[200] } else { &[100, 200, 600] };
        let runs = if quick { 1000 } else { 4000 };
        let trial = Trial { population, margin: MARGIN, slices: 0, resample: false };
        let rates = sizes.iter().map(|records| both_rates(trial, *records, runs, Verdict::Pass));
        let (stopping, fixed) =
            rates.fold((0.0_f64, 0.0_f64), |worst, it| (worst.0.max(it.0), worst.1.max(it.1)));
        Finding { case: case.to_owned(), rate: stopping, beside: per_cent(fixed) }
    };
    let heading = ["False passes", "With `--stop-early`", "Without"];
    Table { heading, allowed: 0.0..=0.04, findings: cases.map(finding).into() }
}

/// Nothing has changed but luck, or a divergence is at its margin.
pub(crate) fn false_regressions(quick: bool) -> Table {
    let flips = Population::Flips { lost: 0.2, gained: 0.2 };
    let cases = [
        ("1,000 records, 40% flip, margin 0", flips, 1000, 0.0, 0),
        ("The same in 8 slices", flips, 1000, 0.0, 8),
        ("NLL, 256 records, margin 0", Population::NllNoise, 256, 0.0, 0),
        (
            "`kl` at its margin, 256 records, normal",
            Population::Divergence(MARGIN, Shape::Normal),
            256,
            MARGIN,
            0,
        ),
        ("The same, lognormal", Population::Divergence(MARGIN, Shape::Lognormal), 256, MARGIN, 0),
    ];
    let finding = |(case, population, records, margin, slices): (&str, _, _, _, _)| {
        let trial = Trial { population, margin, slices, resample: false };
        let (stopping, fixed) =
            both_rates(trial, records, if quick { 1000 } else { 4000 }, Verdict::Regression);
        Finding { case: case.to_owned(), rate: stopping, beside: per_cent(fixed) }
    };
    let heading = ["False regressions", "With `--stop-early`", "Without"];
    Table { heading, allowed: 0.0..=0.03, findings: cases.map(finding).into() }
}

/// How much less often the right verdict comes, in cases that one look does not always settle.
pub(crate) fn lost_power(quick: bool) -> Table {
    let flips = |lost, gained| Population::Flips { lost, gained };
    let cases = [
        ("2,000 records, 8% flip, no true change", flips(0.04, 0.04), 2000, Verdict::Pass),
        ("1,000 records, 8% flip, no true change", flips(0.04, 0.04), 1000, Verdict::Pass),
        ("500 records, a loss of 4 points", flips(0.06, 0.02), 500, Verdict::Regression),
        ("NLL, 256 records, 1.1% worse", Population::Nll(0.011, Shape::Normal), 256, Verdict::Pass),
        (
            "NLL, 100 records, 10% worse",
            Population::Nll(0.1, Shape::Normal),
            100,
            Verdict::Regression,
        ),
        (
            "`kl`, 256 records, 0.016",
            Population::Divergence(0.016, Shape::Exponential),
            256,
            Verdict::Pass,
        ),
        (
            "`kl`, 256 records, 0.024",
            Population::Divergence(0.024, Shape::Exponential),
            256,
            Verdict::Regression,
        ),
    ];
    let finding = |(case, population, records, verdict): (&str, _, _, _)| {
        let trial = Trial { population, margin: MARGIN, slices: 0, resample: false };
        let (stopping, fixed) =
            both_rates(trial, records, if quick { 1000 } else { 4000 }, verdict);
        Finding {
            case: format!("{case}: {verdict}"),
            rate: fixed - stopping,
            beside: per_cent(fixed),
        }
    };
    let heading = ["The right verdict", "Lost by `--stop-early`", "Without"];
    Table { heading, allowed: -1.0..=0.04, findings: cases.map(finding).into() }
}

/// How often a verdict comes with `--stop-early`, and on the same records without.
fn both_rates(trial: Trial, records: usize, runs: u64, verdict: Verdict) -> (f64, f64) {
    let run = |seed| {
        let rng = &mut StdRng::seed_from_u64(seed);
        trial.assess_in_looks(&Vec::from_iter((0..records).map(|_| trial.population.draw(rng))))
    };
    let stopped: Vec<Assessment> = (0..runs).into_par_iter().filter_map(run).collect();
    let rate = |all: &[Assessment]| share(all, |it| it.verdict == verdict);
    (rate(&stopped), rate(&fresh(trial, records, runs)))
}
