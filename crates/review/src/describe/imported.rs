//! What a report says about how imported results were prepared, and about their tool's own figures.

use pairproof_canon::text::{counted, grouped, listed, quoted};
use pairproof_evidence::assessment::{AssessedRow, Study};
use pairproof_evidence::captured::{ImportContext, OnError};
use pairproof_evidence::{Side, Sides};

use super::failures::{self, named};

/// Warnings about imported results: obstacles, omissions, unpaired records and errors.
pub(super) fn caveats(contexts: &Sides<ImportContext>) -> Vec<String> {
    let obstacles = contexts.baseline.obstacles.iter().map(|obstacle| obstacle.finding.clone());
    let mut caveats: Vec<String> = obstacles.chain(contexts.baseline.omissions.clone()).collect();
    for side in Side::BOTH {
        let unpaired = &contexts[side].unpaired;
        caveats.extend((unpaired.count > 0).then(|| {
            format!("`--intersect` left out {} that only the {side} has.", named(unpaired))
        }));
    }
    caveats.extend(failures::caveats(Sides::new(|side| &contexts[side].failures)));
    caveats
}

/// Warns about each margin in the scores' own unit that is so wide that points may have been meant.
pub(super) fn doubts_on_margins(study: &Study, rows: &[AssessedRow]) -> Vec<String> {
    let mut doubts = Vec::new();
    for row in &rows[..study.metrics.len()] {
        let name = quoted(&row.metric);
        let is_own_unit = row.unit == "units" && row.margin_per_cent.is_none();
        let share =
            row.baseline_mean.map(|mean| row.margin / mean.abs()).filter(|it| it.is_finite());
        doubts.extend(share.filter(|share| is_own_unit && *share >= 0.2 && row.margin >= 1.0).map(|share| format!(
            "The margin of {name} is {} in its own unit, which is {:.0}% of the baseline's mean.", digits(row.margin), share * 100.0
        )));
    }
    doubts
}

/// Notes on the import, including the tool's own totals and why they differ from Pairproof's means.
pub(super) fn notes(
    contexts: &Sides<ImportContext>,
    tool: &str,
    rows: &[AssessedRow],
) -> Vec<String> {
    let mut notes = Vec::from_iter(
        contexts
            .baseline
            .limit
            .map(|limit| format!("`--limit` took the first {}.", counted(limit, "record"))),
    );
    notes.extend(contexts.baseline.notes.iter().cloned());
    let is_open =
        |row: &&AssessedRow| row.direction_assumed && row.required && row.scope() == "overall";
    notes.extend(rows.iter().filter(is_open).map(|row| {
        format!(
            "Nothing says which way {} is better, so the verdict must hold both ways.",
            quoted(&row.metric)
        )
    }));
    let metrics = &contexts.baseline.metrics;
    let weighted: Vec<_> =
        metrics.iter().filter(|(_, it)| it.is_weighted).map(|(name, _)| name).collect();
    notes.extend(
        (!weighted.is_empty()).then(|| {
            format!("In {}, records are weighted as {tool} weighs them.", listed(weighted))
        }),
    );
    let (mut equal, mut different) = (Vec::new(), Vec::new());
    for row in rows.iter().filter(|row| row.scope() == "overall") {
        let Some(totals) = Sides::new(|side| contexts[side].metrics.get(&row.metric)).both() else {
            continue;
        };
        if let Some(per_cent) = totals.baseline.margin_per_cent.filter(|_| !totals.baseline.is_loss)
        {
            notes.push(format!(
                "The margin of {} is {}% of the baseline's mean.",
                quoted(&row.metric),
                digits(per_cent)
            ));
        }
        let both = totals.baseline.reported.iter().zip(&totals.subject.reported);
        let figures: Vec<_> = both.map(|((name, old), (_, new))| (name, *old, *new)).collect();
        let shown = figures.iter().map(|(name, old, new)| {
            format!("{} {} → {}", quoted(name), digits(*old), digits(*new))
        });
        let shown = shown.collect::<Vec<_>>().join(", ");
        let is_equal = |ours: Option<f64>, theirs: f64| {
            ours.is_some_and(|ours| (ours - theirs).abs() <= 1e-9 * theirs.abs().max(1.0))
        };
        match figures[..] {
            _ if totals.baseline.is_loss => {
                let corpus = if shown.is_empty() {
                    String::new()
                } else {
                    format!(" For the corpus as a whole, {tool} reported {shown}.")
                };
                notes.push(format!(
                    "{} is the mean of each document's loss.{corpus}",
                    quoted(&row.metric)
                ));
            }
            [(_, old, new)]
                if is_equal(row.baseline_mean, old) && is_equal(row.subject_mean, new) =>
            {
                equal.push(&row.metric)
            }
            [] => {}
            _ => different.push((
                shown,
                row.missing,
                totals.baseline.reducer.as_ref().or(totals.subject.reducer.as_ref()),
            )),
        }
    }
    notes.extend((!equal.is_empty()).then(|| match different.is_empty() {
        true => format!("The means equal those that {tool} reported."),
        false => format!("The means of {} equal those that {tool} reported.", listed(equal)),
    }));
    if let Some(missing) = different.iter().map(|(_, missing, _)| *missing).max() {
        let shown: Vec<_> = different.iter().map(|(shown, ..)| shown.as_str()).collect();
        let reasons = match rows.iter().any(|row| row.cut_off > 0) {
            true => "they leave out what was cut off and wrong on both sides".to_owned(),
            false => {
                reasons(contexts, missing, different.iter().find_map(|(.., reducer)| *reducer))
            }
        };
        notes.push(format!(
            "{tool} reported {}. The means here differ, because {reasons}.",
            shown.join(", ")
        ));
    }
    notes
}

fn reasons(contexts: &Sides<ImportContext>, missing: usize, reducer: Option<&String>) -> String {
    let any = |count: fn(&ImportContext) -> usize| {
        count(&contexts.baseline) + count(&contexts.subject) > 0
    };
    let ImportContext { failures, limit, omissions, .. } = &contexts.baseline;
    let reasons = [
        (missing > 0).then(|| {
            format!(
                "they leave out the {} with an error on either side",
                counted(missing, "record")
            )
        }),
        (any(|it| it.failures.errored.count) && failures.on_error == OnError::Drop).then(|| {
            "they leave out errors, and a record that one side lacks counts on neither".to_owned()
        }),
        (any(|it| it.failures.errored.count) && failures.on_error == OnError::Zero)
            .then(|| "they count an error as 0".to_owned()),
        any(|it| it.unpaired.count)
            .then(|| "they cover only the records that both sides have".to_owned()),
        limit.map(|limit| format!("they cover only the first {}", grouped(limit))),
        reducer.map(|reducer| format!("the tool's figure is no mean, but {}", quoted(reducer))),
    ];
    let reasons: Vec<_> = reasons.into_iter().flatten().collect();
    match (reasons.is_empty(), omissions.is_empty()) {
        (false, _) => reasons.join(", and "),
        (true, false) => {
            "of what is left out, or because the tool weighs records differently".to_owned()
        }
        (true, true) => {
            "each record counts once here, and the tool's totals are not that mean of its own log"
                .to_owned()
        }
    }
}

/// Six decimals, as the tools print them, without trailing zeros.
pub fn digits(figure: f64) -> String {
    let text =
        if figure.abs() < 1e9 { format!("{figure:.6}") } else { return format!("{figure:.6e}") };
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
