//! Exact rates of false passes for right-or-wrong scores, summed over every table of outcomes.

use pairproof_evidence::assessment::Look;
use pairproof_stats::{CORRECTION, Level, Newcombe, PairedCounts, tango};
use rayon::prelude::*;

use crate::{Finding, Table, per_cent};

const RECORDS: [u32; 12] = [30, 40, 50, 75, 100, 150, 200, 300, 400, 500, 750, 1000];
const MARGINS: [f64; 7] = [0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1];
const GAIN_RATES: [f64; 8] = [0.0, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15];
/// Outcomes less likely than this are left out. Together they weigh less than one in a million.
const NEGLIGIBLE: f64 = 1e-10;

/// The true loss is the margin, and the baseline is right half of the time.
#[derive(Clone, Copy)]
struct Point {
    records: u32,
    margin: f64,
    gain_rate: f64,
}

pub(crate) fn false_passes(quick: bool) -> Table {
    let point = |records, margin, gain_rate| Point { records, margin, gain_rate };
    let grid = RECORDS.into_iter().flat_map(|records| {
        MARGINS.into_iter().flat_map(move |margin| GAIN_RATES.map(|it| point(records, margin, it)))
    });
    let grid: Vec<_> = grid.collect();
    let worst =
        |rate: fn(Point) -> f64| grid.par_iter().map(|it| rate(*it)).reduce(|| 0.0, f64::max);
    let mut findings = Vec::from([(100, 0.02), (200, 0.01), (400, 0.01), (1000, 0.005)].map(
        |(records, margin)| Finding {
            case: format!("{records} records, margin {} pt, no gains", margin * 100.0),
            rate: calibrated(point(records, margin, 0.0)),
            beside: per_cent(signed(point(records, margin, 0.0))),
        },
    ));
    findings.push(Finding {
        case: format!("The worst of all {} points", grid.len()),
        rate: worst(calibrated),
        beside: if quick { "–".to_owned() } else { per_cent(worst(signed)) },
    });
    findings.push(Finding {
        case: "The same with `--stop-early`".to_owned(),
        rate: worst(over_looks),
        beside: "–".to_owned(),
    });
    let heading = ["False passes, scores of 0 or 1", "Assessment", "Signed decision"];
    Table { heading, allowed: 0.0..=0.025, findings }
}

/// A pass needs the signed decision too, so this is a ceiling, whatever the baseline's accuracy.
fn calibrated(point: Point) -> f64 {
    at_level(point, Level::USUAL)
}

/// The sum over all looks, which is a ceiling for passing at any of them.
fn over_looks(point: Point) -> f64 {
    let sizes = Look::sizes(point.records as usize);
    let at_look = |(size, number): (&usize, usize)| {
        let level = Level::new(Look::new(number, sizes.len(), 0).level);
        at_level(Point { records: *size as u32, ..point }, level)
    };
    sizes.iter().zip(1..).map(at_look).sum()
}

fn at_level(point: Point, level: Level) -> f64 {
    let passes = |lost: u32, gained: u32| {
        tango(lost.into(), gained.into(), point.records.into(), CORRECTION, level).upper
            <= point.margin
    };
    flips(point).filter(|(lost, gained, _)| passes(*lost, *gained)).fold(0.0, |sum, it| sum + it.2)
}

fn signed(point: Point) -> f64 {
    let loss_rate = point.gain_rate + point.margin;
    let both_rate = (0.5 - loss_rate) / (1.0 - loss_rate - point.gain_rate);
    let given_flips = |(lost, gained, chance): (u32, u32, f64)| {
        let rest = point.records - lost - gained;
        let passes = |(both, _): &(u32, f64)| {
            let counts = PairedCounts { both: *both, lost, gained, neither: rest - both };
            counts.newcombe(Newcombe::V2).is_ok_and(|it| -it.lower / 100.0 <= point.margin)
        };
        chance * binomial(rest, both_rate).filter(passes).map(|it| it.1).sum::<f64>()
    };
    flips(point).map(given_flips).sum()
}

/// Each number of losses and gains, with its probability.
fn flips(Point { records, margin, gain_rate }: Point) -> impl Iterator<Item = (u32, u32, f64)> {
    let outcomes = binomial(records, gain_rate).flat_map(move |(gained, first)| {
        let losses = binomial(records - gained, (gain_rate + margin) / (1.0 - gain_rate));
        losses.map(move |(lost, second)| (lost, gained, first * second))
    });
    outcomes.filter(|(.., chance)| *chance > NEGLIGIBLE)
}

fn binomial(trials: u32, rate: f64) -> impl Iterator<Item = (u32, f64)> {
    let first = f64::from(trials) * (-rate).ln_1p();
    let logs = (0..=trials).scan(first, move |log, count| {
        let this = *log;
        *log += (f64::from(trials - count) / f64::from(count + 1) * rate / (1.0 - rate)).ln();
        Some((count, this.exp()))
    });
    logs.filter(|(_, chance)| *chance > NEGLIGIBLE)
}
