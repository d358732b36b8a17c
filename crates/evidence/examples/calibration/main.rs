//! Measures how often the assessment, and the format's signed decision, are wrong. It prints the
//! tables of `docs/verdicts.md`, and fails if a rate is past its limit.
//!
//! `--quick` simulates fewer runs, and leaves out the signed bootstraps. `--stop-early` prints only
//! the simulated tables of `docs/stopping-early.md`, and `--judge` only those of `docs/judges.md`.

mod divergence;
mod exact;
mod judge;
mod simulate;
mod stopping;
mod structured;
mod trial;

use std::io::{Write, stdout};
use std::ops::RangeInclusive;
use std::process::ExitCode;

/// One line of a table.
struct Finding {
    case: String,
    rate: f64,
    /// The same rate for the signed decision, or another figure to show beside it.
    beside: String,
}

struct Table {
    heading: [&'static str; 3],
    allowed: RangeInclusive<f64>,
    findings: Vec<Finding>,
}

fn main() -> std::io::Result<ExitCode> {
    let has = |flag: &str| std::env::args().any(|argument| argument == flag);
    let quick = has("--quick");
    let fixed: [fn(bool) -> Table; 11] = [
        exact::false_passes,
        simulate::false_regressions,
        simulate::false_passes,
        structured::false_passes,
        structured::dense_passes,
        structured::many_subjects,
        structured::false_regressions,
        structured::group_passes,
        structured::group_regressions,
        divergence::at_the_margin,
        simulate::settled,
    ];
    let stopping = [stopping::false_passes, stopping::false_regressions, stopping::lost_power];
    let judged = [judge::wrong_verdicts, judge::equal_passes];
    let tables = match (has("--stop-early"), has("--judge")) {
        (true, _) => stopping.to_vec(),
        (_, true) => judged.to_vec(),
        _ => [&fixed[..], &stopping, &judged].concat(),
    };
    let mut status = ExitCode::SUCCESS;
    for table in tables {
        let Table { heading, allowed, findings } = table(quick);
        writeln!(stdout(), "\n| {} |\n|---|--:|--:|", heading.join(" | "))?;
        for Finding { case, rate, beside } in findings {
            writeln!(stdout(), "| {case} | {} | {beside} |", per_cent(rate))?;
            if !allowed.contains(&rate) {
                writeln!(stdout(), "That rate is not in {allowed:?}.")?;
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

fn per_cent(rate: f64) -> String {
    format!("{:.1$}%", rate * 100.0, if rate < 0.1 { 2 } else { 1 })
}
