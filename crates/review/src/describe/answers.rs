//! What the answers show that their scores may not: that they are empty, cut off, or all alike.

use std::collections::{HashMap, HashSet};

use pairproof_canon::text::{counted, grouped, quoted};
use pairproof_evidence::assessment::{AssessedRow, Reason, Study};
use pairproof_evidence::{Side, Sides};
use pairproof_report::{Answers, Record};

/// With fewer prompts than this, identical answers are no sign of collapse.
const FEWEST_PROMPTS: usize = 20;
/// The share of answers from which a warning is given.
const NOTABLE: f64 = 0.05;

/// Counts each side's empty, unextracted and cut-off answers, if both sides have answers.
pub(super) fn figures(records: &[Record<'_>]) -> Option<Sides<Answers>> {
    let of_side = |side: Side| {
        let answered = || records.iter().filter(move |record| record.outputs[side].is_some());
        let count = answered().count();
        (count > 0).then(|| Answers {
            count,
            empty: answered()
                .filter_map(|record| record.text(side))
                .filter(|text| text.trim().is_empty())
                .count(),
            not_found: answered()
                .any(|record| record.raw_outputs[side].is_some())
                .then(|| answered().filter(|record| record.lacks_answer(side)).count()),
            cut_off: answered().filter(|record| record.is_cut_off[side]).count(),
            mean_length: answered().map(|record| record.output_lengths[side]).sum::<usize>()
                / count,
        })
    };
    Sides::new(of_side).both()
}

/// Reasons to doubt scores that come from these answers.
pub(super) fn warnings(records: &[Record<'_>], rows: &[AssessedRow], study: &Study) -> Vec<String> {
    let figures = figures(records);
    let floored = rows.iter().filter(|row| row.required && row.slice == "overall");
    let floored = floored.filter(|row| row.reasons.contains(&Reason::NothingToLose));
    let explain = |row: &AssessedRow| match study
        .metrics
        .iter()
        .find(|it| it.name == row.metric)
        .and_then(|it| it.chance)
    {
        Some(chance) => format!(
            "On {}, neither side is clear of the {:.0}% that guessing gets. Choose easier questions, or check their layout.",
            quoted(&row.metric),
            100.0 * chance
        ),
        None => floor(row, records, figures),
    };
    let mut warnings: Vec<String> = floored.map(explain).collect();
    let Some(figures) = figures else { return warnings };
    for side in Side::BOTH {
        let Answers { count, empty, not_found, .. } = figures[side];
        warnings.extend((empty as f64 >= NOTABLE * count as f64).then(|| {
            format!(
                "The {side} gave an empty answer in {} of {}.",
                grouped(empty),
                counted(count, "record")
            )
        }));
        let not_found =
            not_found.filter(|some| some.saturating_sub(empty) as f64 >= NOTABLE * count as f64);
        warnings.extend(not_found.map(|some| {
            format!(
                "The rule found no answer in {} of the {side}'s {}, and each scores 0.",
                grouped(some),
                counted(count, "output")
            )
        }));
        warnings.extend(collapse(records, side));
    }
    warnings
}

/// The warning that the baseline's scores are too poor for a loss to show, with the likely cause.
fn floor(row: &AssessedRow, records: &[Record<'_>], figures: Option<Sides<Answers>>) -> String {
    let metric = quoted(&row.metric);
    let finding = match (row.baseline_mean, row.lost) {
        (Some(0.0), _) => {
            format!("The baseline scores 0 on every record of {metric}, so nothing could be lost.")
        }
        _ => format!(
            "The baseline's scores of {metric} are about the worst possible, so no loss could show."
        ),
    };
    let Some(Answers { count, empty, cut_off, not_found, .. }) = figures.map(|it| it.baseline)
    else {
        return finding;
    };
    let most = |some: usize| 2 * some >= count;
    let count_where = |holds: fn(&str, &str) -> bool| {
        let texts = records
            .iter()
            .filter_map(|it| it.outputs.baseline.as_deref().zip(it.expected.as_deref()));
        texts.filter(|(output, expected)| holds(output, expected)).count()
    };
    let cause = if most(cut_off) {
        "Its answers were cut off, so allow more tokens."
    } else if most(empty) {
        "Its answers are empty, as when a stop string matches at once or reasoning never ends."
    } else if not_found.is_some_and(most) {
        "The rule finds no answer in its outputs."
    } else if most(count_where(|output, _| output.contains("think>"))) {
        "Its answers hold reasoning, which was scored with them."
    } else if count_where(|output, expected| output.trim().eq_ignore_ascii_case(expected.trim()))
        > 0
    {
        "Its answers differ from the expected text in a stray space, or in case."
    } else if count_where(|_, _| true) > 0 {
        "Check that the outputs have the form of the expected text."
    } else {
        return finding;
    };
    format!("{finding} {cause}")
}

/// Warns if a side gives the same answer to far more prompts than expected.
fn collapse(records: &[Record<'_>], side: Side) -> Option<String> {
    let (answer, times, prompts) = commonest(records, side)?;
    let share = times as f64 / prompts as f64;
    let expected = records.iter().filter_map(|record| record.expected.as_deref());
    let due = expected.filter(|it| it.trim().eq_ignore_ascii_case(answer)).count();
    let others = commonest(records, side.other()).map(|(_, times, all)| times as f64 / all as f64);
    let is_far_above = |usual: f64| share >= usual + 0.25;
    // An answer that is never the expected text may still be a proper one, as a refusal is.
    let is_unusual = due > 0 || share >= 0.9 || others.is_some_and(is_far_above);
    let is_collapsed =
        share >= 0.5 && is_far_above(due as f64 / records.len() as f64) && is_unusual;
    (is_collapsed && !answer.is_empty()).then(|| {
        format!(
            "The {side} gave one answer, {}, to {} of {}.",
            quoted(answer),
            grouped(times),
            counted(prompts, "different prompt")
        )
    })
}

/// A side's commonest answer, how many distinct prompts got it, and how many were answered at all.
fn commonest<'a>(records: &'a [Record<'a>], side: Side) -> Option<(&'a str, usize, usize)> {
    let (mut seen, mut counts) = (HashSet::new(), HashMap::new());
    for record in records {
        if let Some(text) = record.outputs[side].as_deref()
            && seen.insert(record.prompt.as_deref().unwrap_or(record.id))
        {
            *counts.entry(text.trim()).or_insert(0) += 1;
        }
    }
    let (text, times) = counts.into_iter().max_by_key(|(text, times)| (*times, *text))?;
    (seen.len() >= FEWEST_PROMPTS).then_some((text, times, seen.len()))
}
