//! Intervals and tests against values from the literature: Newcombe (1998, Table III), Tango (1998),
//! Fagerland and others (2014), and the R packages `ratesci` and `contingencytables`.
#![cfg(test)]

use pairproof_stats::{Bounds, Newcombe, PairedCounts, tango};

/// The first side is the subject, since the format's interval is of subject minus baseline.
fn counts([both, gained, lost, neither]: [u32; 4]) -> PairedCounts {
    PairedCounts { both, lost, gained, neither }
}

fn newcombe(cells: [u32; 4]) -> Bounds {
    let points = counts(cells).newcombe(Newcombe::V2).unwrap();
    Bounds { lower: points.lower / 100.0, upper: points.upper / 100.0 }
}

#[track_caller]
fn assert_rounds_to(bounds: Bounds, published: &str) {
    let digits = published.rsplit('.').next().unwrap().len();
    assert_eq!(format!("{:.digits$} {:.digits$}", bounds.lower, bounds.upper), published);
}

#[test]
fn tangos_interval() {
    for (cells, published) in [
        ([1, 1, 7, 12], "-0.517 -0.026"),
        ([4, 9, 3, 16], "-0.027 0.390"),
        ([59, 6, 16, 80], "-0.1240 -0.0054"),
    ] {
        let [both, first, second, neither] = cells.map(f64::from);
        assert_rounds_to(
            tango(
                first,
                second,
                both + first + second + neither,
                0.0,
                pairproof_stats::Level::USUAL,
            ),
            published,
        );
    }
}

#[test]
fn newcombes_method_10() {
    for (cells, published) in [
        ([20, 12, 2, 16], "0.0562 0.3292"),
        ([54, 0, 0, 0], "-0.0664 0.0664"),
        ([1, 1, 7, 12], "-0.507 -0.026"),
        ([59, 6, 16, 80], "-0.1186 -0.0046"),
    ] {
        assert_rounds_to(newcombe(cells), published);
    }
}

/// Method 10 leaves a negative correlation as it is. The format shrinks it, here to 0.
#[test]
fn the_format_is_narrower_than_method_10_where_the_sides_disagree() {
    for (cells, lower, upper) in [([36, 12, 2, 0], 0.0569, 0.3404), ([2, 97, 1, 0], 0.8721, 0.9854)]
    {
        let bounds = newcombe(cells);
        assert!((0.0001..0.025).contains(&(bounds.lower - lower)), "{bounds:?}");
        assert!((0.0001..0.025).contains(&(upper - bounds.upper)), "{bounds:?}");
    }
}

#[test]
fn mcnemars_exact_test() {
    let counts = counts([59, 6, 16, 80]);
    assert_eq!(format!("{:.6}", counts.mcnemar()), "0.052479");
    assert_eq!(format!("{:.6}", counts.mcnemar_worse() * 2.0), "0.052479");
}
