//! The rates that have to be simulated.

use pairproof_evidence::Sides;
use pairproof_evidence::assessment::{Assessment, Verdict};
use rand::{Rng, SeedableRng, rngs::StdRng};

use crate::trial::{Population, Shape, Size, Trial};
use crate::{Finding, Table, per_cent};

/// Nothing has changed but luck, and the policy names 8 slices.
pub(crate) fn false_regressions(quick: bool) -> Table {
    let flips = |rate| Population::Flips { lost: rate, gained: rate };
    let sparse = Population::Sparse { loss: 0.0, size: Size::Uniform, gain_rate: 0.2 };
    let cases = [
        ("2,000 records, 6% flip, margin 3 pt", flips(0.03), 2000, 0.03),
        ("4,000 records, 40% flip, margin 0", flips(0.2), 4000, 0.0),
        ("400 scores from 0 to 1, margin 0", sparse, 400, 0.0),
    ];
    let finding = |(case, population, records, margin): (&str, _, _, _)| {
        let trial = Trial { population, margin, slices: 8, resample: !quick };
        let runs = fresh(trial, records, if quick { 2000 } else { 4000 });
        let beside = signed_share(trial, &runs, Verdict::Regression);
        Finding {
            case: case.to_owned(),
            rate: share(&runs, |it| it.verdict == Verdict::Regression),
            beside,
        }
    };
    let heading = ["False regressions, 8 slices", "Assessment", "Signed decision"];
    Table { heading, allowed: 0.0..=0.03, findings: cases.map(finding).into() }
}

/// The true loss is the margin. Each line is the worst of several sizes and margins. A pass needs
/// the signed decision too, so leaving that out gives a ceiling.
pub(crate) fn false_passes(quick: bool) -> Table {
    let sparse = |size, gain_rate| move |loss| Population::Sparse { loss, size, gain_rate };
    let nll = |shape| move |rise| Population::Nll(rise, shape);
    let cases: [(&str, &dyn Fn(f64) -> Population); 10] = [
        ("NLL, normal changes", &nll(Shape::Normal)),
        ("NLL, exponential changes", &nll(Shape::Exponential)),
        ("NLL, lognormal changes", &nll(Shape::Lognormal)),
        ("NLL, 5% of the records take the loss", &nll(Shape::Spikes)),
        ("Sparse, losses of any size", &sparse(Size::Uniform, 0.0)),
        ("Sparse, and 3% gains", &sparse(Size::Uniform, 0.03)),
        ("Sparse, losses of 0.2", &sparse(Size::Fixed(0.2), 0.0)),
        ("Sparse, losses of 0.95", &sparse(Size::Fixed(0.95), 0.0)),
        ("The same, with noise of 0.001 in every score", &sparse(Size::Noisy, 0.0)),
        ("Sparse, losses of 0.1 and a few of 0.95", &sparse(Size::Mixed, 0.0)),
    ];
    let sizes: &[usize] = if quick { &[100, 200] } else { &[100, 200, 400, 1000] };
    let finding = |(case, population): (&str, &dyn Fn(f64) -> Population)| {
        let is_nll = matches!(population(0.0), Population::Nll(..));
        let (mut rate, mut signed) = (0.0_f64, 0.0_f64);
        for margin in if is_nll { &[0.02][..] } else { &[0.01, 0.02, 0.05] } {
            let trial = Trial {
                population: population(*margin),
                margin: *margin,
                slices: 0,
                resample: false,
            };
            for records in sizes {
                let runs = fresh(trial, *records, if quick { 2000 } else { 4000 });
                rate = rate.max(share(&runs, |it| it.verdict == Verdict::Pass));
            }
            if !quick {
                let runs = fresh(Trial { resample: true, ..trial }, sizes[0], 2000);
                signed = signed.max(share(&runs, |it| it.signed_decision == "pass"));
            }
        }
        Finding {
            case: case.to_owned(),
            rate,
            beside: if quick { "–".to_owned() } else { per_cent(signed) },
        }
    };
    let heading = ["False passes, continuous scores", "Assessment", "Signed decision, 100 records"];
    Table { heading, allowed: 0.0..=0.04, findings: cases.map(finding).into() }
}

/// An inconclusive run is repeated with the records that it asks for, drawn from its own.
pub(crate) fn settled(quick: bool) -> Table {
    let flips = |records: usize, lost: usize, gained: usize, margin: f64| {
        let record = |at| Sides {
            baseline: f64::from(at < records / 2),
            subject: f64::from((lost..records / 2 + gained).contains(&at)),
        };
        let case =
            format!("{lost} lost and {gained} gained of {records}, margin {} pt", margin * 100.0);
        (
            case,
            Population::Flips { lost: 0.0, gained: 0.0 },
            margin,
            (0..records).map(record).collect(),
        )
    };
    let drawn = |case: &str, population: Population, records: usize| {
        let sample = |seed| -> Vec<_> {
            let rng = &mut StdRng::seed_from_u64(seed);
            (0..records).map(|_| population.draw(rng)).collect()
        };
        // The first seed that gives an inconclusive run of a size that is quick to repeat.
        let trial = Trial { population, margin: 0.02, slices: 0, resample: false };
        let is_open =
            |scores: &Vec<_>| trial.assess(scores).records_needed.is_some_and(|it| it <= 1000);
        let scores = (0..100).map(sample).find(is_open).unwrap_or_default();
        (format!("{case}, {records} records"), population, 0.02, scores)
    };
    let sparse = |loss, gain_rate| Population::Sparse { loss, size: Size::Uniform, gain_rate };
    let cases = [
        flips(100, 1, 0, 0.02),
        flips(100, 1, 1, 0.02),
        flips(100, 3, 5, 0.02),
        flips(100, 4, 0, 0.02),
        flips(200, 12, 10, 0.02),
        flips(200, 14, 7, 0.02),
        flips(30, 1, 0, 0.1),
        flips(50, 5, 0, 0.02),
        flips(60, 12, 6, 0.05),
        flips(1000, 40, 35, 0.01),
        drawn("NLL, normal changes", Population::Nll(0.012, Shape::Normal), 60),
        drawn("NLL, lognormal changes", Population::Nll(0.018, Shape::Lognormal), 50),
        drawn("NLL, rare large losses", Population::Nll(0.04, Shape::Spikes), 40),
        drawn("`kl` under the margin", Population::Divergence(0.018, Shape::Exponential), 60),
        drawn("`kl` over the margin", Population::Divergence(0.024, Shape::Exponential), 60),
        drawn("Sparse, no true loss", sparse(0.0, 0.05), 100),
        drawn("Sparse, a large loss", sparse(0.05, 0.05), 60),
    ];
    let finding =
        |((case, population, margin, scores), slices): ((String, _, _, Vec<Sides<f64>>), _)| {
            let case =
                if slices > 0 { format!("{case}, {slices} slices that must pass") } else { case };
            let trial = Trial { population, margin, slices, resample: !quick };
            let needed = trial.assess(&scores).records_needed.unwrap_or(0);
            let again = |rng: &mut StdRng| {
                (0..needed).map(|_| scores[rng.random_range(..scores.len())]).collect()
            };
            let runs = trial.repeat(if quick { 500 } else { 2000 }, again);
            Finding {
                case,
                rate: share(&runs, |it| it.verdict != Verdict::Inconclusive),
                beside: needed.to_string(),
            }
        };
    let heading = ["An inconclusive run", "Settled", "Records suggested"];
    Table {
        heading,
        allowed: 0.7..=0.9,
        findings: cases
            .map(|case| (case, 0))
            .into_iter()
            .chain([(flips(200, 12, 12, 0.05), 4)])
            .map(finding)
            .collect(),
    }
}

pub(crate) fn fresh(trial: Trial, records: usize, runs: u64) -> Vec<Assessment> {
    trial.repeat(runs, |rng| (0..records).map(|_| trial.population.draw(rng)).collect())
}

pub(crate) fn share(runs: &[Assessment], holds: impl Fn(&Assessment) -> bool) -> f64 {
    runs.iter().filter(|run| holds(run)).count() as f64 / runs.len() as f64
}

fn signed_share(trial: Trial, runs: &[Assessment], verdict: Verdict) -> String {
    match trial.resample || matches!(trial.population, Population::Flips { .. }) {
        true => per_cent(share(runs, |run| run.signed_decision == verdict.to_string())),
        false => "–".to_owned(),
    }
}
