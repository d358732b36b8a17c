//! The report as terminal text. Its colours are ANSI codes, for the caller to keep or strip.

use anstyle::{AnsiColor, Style};
use pairproof_canon::text::{counted, printable, shortened};
use pairproof_evidence::Side;
use pairproof_evidence::assessment::{AssessedRow, Verdict};
use unicode_width::UnicodeWidthStr;

use crate::changes::{Change, Kind, from_where_they_part};
use crate::columns::{DIM, aligned};
use crate::figures::shown_range;
use crate::overview::{COLUMNS, Line};
use crate::wording::{OPTIONAL_SLICES, tally};
use crate::{Report, Reports, Setting, axis::Axis, diagnosis::Findings, figures::Cells};

pub(crate) const BOLD: Style = Style::new().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// What fits one screen beside the rest.
const ROWS: usize = 8;
const TASKS: usize = 6;
const PLOT_WIDTH: usize = 17;

impl Reports<'_> {
    /// The verdict, its rows, the worst records and the next step. `explain` adds every task and row,
    /// the settings and the bindings.
    pub fn terminal(&self, explain: bool) -> String {
        let (verdict, style, worst) =
            (self.assessment.verdict, colour(self.assessment.verdict), self.worst());
        let word = verdict.to_string().to_uppercase();
        let headline = self.headline();
        let mut lines = vec![format!("{style}{word}{style:#}  {}", printable(&headline))];
        for (at, cause) in self.assessment.causes.iter().enumerate() {
            let label = if at == 0 { "cause" } else { "also" };
            lines.extend((!headline.contains(&cause.summary)).then(|| fact(label, &cause.summary)));
            lines.extend((!cause.example.is_empty()).then(|| fact("example", &cause.example)));
            lines.push(fact("fix", &cause.fix));
        }
        lines.push(String::new());
        for Setting { name, values } in &worst.own_settings {
            let [old, new] = from_where_they_part(&values.baseline, &values.subject, 15);
            lines.push(fact(
                "changed",
                &format!("{name}: \"{}\" → \"{}\"", shortened(&old, 60), shortened(&new, 60)),
            ));
        }
        lines
            .extend(Side::BOTH.map(|side| fact(side.name(), &shortened(&worst.models[side], 200))));
        lines.push(String::new());
        let tasks =
            &self.tasks[..if explain { self.tasks.len() } else { self.tasks.len().min(TASKS) }];
        let mut row_count = 0;
        for task in tasks {
            let (metrics, left_out) =
                task.rows_by_metric(if explain { usize::MAX } else { ROWS / tasks.len() });
            let (name, own) = (printable(&task.study.task), task.assessment.verdict);
            lines.extend(
                (!self.is_one()).then(|| {
                    format!("{BOLD}{name}{BOLD:#}  {}{own}{:#}", colour(own), colour(own))
                }),
            );
            if task.assessment.checkup.is_some() {
                lines.extend(overview(&task.overview(explain)));
                row_count += ROWS;
                continue;
            }
            lines.extend(table(&metrics));
            lines.extend(more(left_out, "more row"));
            if metrics.iter().flatten().any(|row| !row.required) {
                lines.push(format!("  {DIM}* These slices {OPTIONAL_SLICES}.{DIM:#}"));
            }
            row_count += metrics.iter().flatten().count();
        }
        lines.extend(more(self.tasks.len() - tasks.len(), "more task"));
        lines.push(String::new());

        let of_task = if self.is_one() { String::new() } else { format!("{}, ", worst.study.task) };
        let changes = worst.changes().into_iter().filter(|change| change.kind != Kind::Gained);
        // A check-up's cause has its own example.
        let changes = changes.filter(|_| worst.assessment.checkup.is_none());
        for (at, change) in changes.take(if row_count > 3 { 1 } else { 3 }).enumerate() {
            lines.push(fact(
                if at == 0 { "worst" } else { "" },
                &format!("{of_task}{}", example(&change)),
            ));
            lines.extend(
                change
                    .record
                    .reason
                    .map(|it| fact("", &format!("  the judge: {}", shortened(it, 200)))),
            );
        }
        lines.extend(
            worst.answer_figures().map(|figures| fact("answers", &format!("{of_task}{figures}"))),
        );
        lines.extend(
            worst.by_token.iter().map(|it| fact(it.metric, &format!("{of_task}{}", it.in_words()))),
        );
        lines.extend(
            worst.diagnosis.iter().map(|it| fact("weights", &Findings::new(it, 0).summary)),
        );
        let remarks = self.assessment.checkup.iter().flat_map(crate::checkup::remarks);
        lines.extend(remarks.map(|(label, text)| fact(label, &text)));
        let notes = self.notes(explain);
        let shown = if explain || self.is_one() { notes.len() } else { notes.len().min(2 * TASKS) };
        lines.extend(notes[..shown].iter().map(|note| fact("note", note)));
        lines.extend(more(notes.len() - shown, "more note"));
        lines.extend(self.further_caveats().iter().map(|it| warning(it)));
        lines.push(fact("next", &self.next_step()));
        for task in self.tasks.iter().filter(|_| explain) {
            lines.extend(
                (!self.is_one())
                    .then(|| format!("\n{BOLD}{}{BOLD:#}", printable(&task.study.task))),
            );
            lines.extend(task.explanation());
        }
        lines.join("\n") + "\n"
    }
}

fn more(count: usize, noun: &str) -> Option<String> {
    (count > 0)
        .then(|| format!("  {DIM}and {}, which --explain shows{DIM:#}", counted(count, noun)))
}

impl Report<'_> {
    fn explanation(&self) -> Vec<String> {
        let mut facts = vec![
            ("signed decision".to_owned(), self.assessment.signed_decision.clone()),
            ("signer".to_owned(), self.signer.clone().unwrap_or("none".to_owned())),
        ];
        facts.extend(self.bindings.iter().cloned());
        for Setting { name, values } in &self.settings {
            match values.baseline == values.subject {
                true => facts.push((name.clone(), values.baseline.clone())),
                false => facts.extend(
                    Side::BOTH.map(|side| (format!("{side} {name}"), values[side].clone())),
                ),
            }
        }
        let width = facts.iter().map(|(name, _)| name.chars().count().min(40)).max().unwrap_or(0);
        let fact = |(name, value): &(String, String)| {
            format!("  {DIM}{:width$}{DIM:#}  {}", printable(name), printable(value))
        };
        let notes = self.limitations.iter().map(|note| printable(note).into_owned());
        let blank = || [String::new()].into_iter();
        blank()
            .chain(facts.iter().map(fact))
            .chain(blank())
            .chain([self.standing().to_owned()])
            .chain(notes)
            .collect()
    }
}

pub(crate) fn warning(caveat: &str) -> String {
    format!("  {WARNING}warning{WARNING:#}    {}", printable(caveat))
}

pub(crate) fn fact(name: &str, value: &str) -> String {
    format!("  {DIM}{name:9}{DIM:#}  {}", printable(value))
}

/// A check-up's lines, aligned under their headings.
fn overview(lines: &[Line]) -> Vec<String> {
    // The exact checks have no figures.
    let heading = std::array::from_fn(|at| {
        if lines.iter().all(|it| it.cells[at].is_empty()) { "" } else { COLUMNS[at] }
    });
    let table = aligned(heading, lines.iter().map(|it| it.cells.clone()).collect(), 2);
    let outcomes = lines.iter().map(|line| {
        let style = line.verdict.map_or(DIM, colour);
        format!("  {style}{}{style:#}", line.outcome)
    });
    table
        .lines()
        .zip([String::new()].into_iter().chain(outcomes))
        .map(|(cells, outcome)| format!("{cells}{outcome}"))
        .collect()
}

/// For each metric a line of its means, and beneath it a line for each slice.
fn table(metrics: &[Vec<&AssessedRow>]) -> Vec<String> {
    let texts = |row: &&AssessedRow| {
        let Cells { slice, records, change, interval, .. } = Cells::of(row);
        let star = if row.required { "" } else { "*" };
        [format!("{}{star}", printable(&shortened(&slice, 24))), records, change, interval]
    };
    let interval = crate::looks::interval_name(metrics.iter().flatten().copied());
    let heading = ["", "records", "change", &interval].map(str::to_owned);
    let all: Vec<_> = metrics.iter().flatten().map(texts).chain([heading.clone()]).collect();
    let widths: [usize; 4] =
        std::array::from_fn(|at| all.iter().map(|it| it[at].width()).max().unwrap_or(0));
    let aligned = |texts: [String; 4]| {
        let [slice, records, change, interval] = texts;
        let gap = " ".repeat(widths[0] - slice.width());
        format!(
            "  {slice}{gap}  {records:>0$}  {change:>1$}  {interval:>2$}  ",
            widths[1], widths[2], widths[3]
        )
    };
    let mut lines = Vec::new();
    for rows in metrics {
        let (axis, Cells { metric, baseline, subject, margin, .. }) =
            (Axis::new(rows), Cells::of(rows[0]));
        lines.push(format!(
            "  {BOLD}{}{BOLD:#}  {baseline} → {subject}, margin {margin} (┆); {}",
            printable(&metric),
            tally(rows[0])
        ));
        if lines.len() == 1 {
            lines.push(format!("{DIM}{}{}{DIM:#}", aligned(heading.clone()), plot_heading()));
        }
        for row in rows {
            let is_moot = !row.counts() && row.verdict == Verdict::Inconclusive;
            let style = if is_moot { DIM } else { colour(row.verdict) };
            lines.push(format!(
                "{}{style}{}  {}{style:#}",
                aligned(texts(row)),
                plot(&axis, row),
                Cells::of(row).outcome()
            ));
        }
    }
    lines
}

pub(crate) fn plot_heading() -> String {
    format!("← worse{:>1$}", "better →", PLOT_WIDTH - "← worse".width())
}

/// A row's interval against its margin. No rounding puts a mark on the wrong side of that.
pub(crate) fn plot(axis: &Axis, row: &AssessedRow) -> String {
    let cell = |loss: f64| (axis.place(loss) * (PLOT_WIDTH - 1) as f64).round() as usize;
    let margin = cell(row.margin).clamp(1, PLOT_WIDTH - 2);
    let beside = |loss: f64| match row.is_past_margin(loss) {
        true => cell(loss).min(margin - 1),
        false => cell(loss).max(margin + 1),
    };
    let mut cells = [' '; PLOT_WIDTH];
    cells[cell(0.0)] = '·';
    if let Some(loss) = row.loss().filter(|_| row.method.is_some()) {
        let (least, most) = shown_range(row).unwrap_or((loss, loss));
        (beside(most)..=beside(least)).for_each(|at| cells[at] = '━');
        cells[beside(loss)] = '●';
    }
    cells[margin] = if cells[margin] == '━' { '┿' } else { '┆' };
    cells.iter().collect()
}

fn example(change: &Change<'_>) -> String {
    let (record, short) =
        (change.record, |text: &str, length| format!("\"{}\"", shortened(text, length)));
    let answers = change.answers();
    let detail = match (answers.baseline, answers.subject, &record.expected) {
        (Some(old), Some(new), _) if old != new => {
            let [old, new] = from_where_they_part(old, new, 8);
            format!(", was {}, now {}", short(&old, 24), short(&new, 24))
        }
        (None, None, Some(expected)) => format!(", expected {}", short(expected, 32)),
        _ => String::new(),
    };
    format!("id {}: {}{detail}", shortened(record.id, 32), shortened(&change.scores(), 60))
}

pub(crate) fn colour(verdict: Verdict) -> Style {
    let colour = match verdict {
        Verdict::Pass => AnsiColor::Green,
        Verdict::Inconclusive => AnsiColor::Yellow,
        Verdict::Regression => AnsiColor::Red,
    };
    colour.on_default().bold()
}
