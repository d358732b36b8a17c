//! The report as Markdown, short enough for a pull-request comment.

use pairproof_canon::json;
use pairproof_canon::text::{counted, printable, shortened};
use pairproof_evidence::Side;
use pairproof_evidence::assessment::{AssessedRow, Verdict};

use crate::changes::{Change, Kind, from_where_they_part};
use crate::overview::{COLUMNS, Line};
use crate::{
    Report, Reports, Setting, diagnosis::Findings, figures::Cells, wording::OPTIONAL_SLICES,
};

// Even if every character needs escaping, this much stays under a forge's 65,536 characters.
const ROWS: usize = 20;
const RECORDS: usize = 10;
const TEXT_LENGTH: usize = 50;
/// The characters that warnings may take, once they are escaped.
const CAVEATS_LENGTH: usize = 12_000;
const NOTES: usize = 10;

impl Reports<'_> {
    /// The verdict, its rows, the next step and the worst records.
    pub fn markdown(&self) -> String {
        let (verdict, worst, caveats) =
            (self.assessment.verdict, self.worst(), self.further_caveats());
        let model =
            |side: Side| format!("- **{side}**: {}", escape(&shortened(&worst.models[side], 200)));
        let mut blocks = vec![
            title(verdict, &verdict.to_string()),
            prose(&self.headline()),
            Side::BOTH.map(model).join("\n")
                + &format!("\n- **data**: {}", escape(&shortened(&self.data(), 200))),
        ];
        // A setting may quote a prompt, so each is a block that the action can leave out.
        let changed = worst.own_settings.iter().take(NOTES).map(|Setting { name, values }| {
            let [old, new] = from_where_they_part(&values.baseline, &values.subject, 15);
            let [name, old, new] = [name, &old, &new].map(|it| escape(&shortened(it, TEXT_LENGTH)));
            format!("**Changed:** {name}, from {old} to {new}")
        });
        blocks.splice(2..2, changed);
        match &self.assessment.checkup {
            Some(_) => blocks.push(self.overview_table()),
            None => blocks.extend(self.rows_table()),
        }
        for cause in &self.assessment.causes {
            let [summary, example, fix] =
                [&cause.summary, &cause.example, &cause.fix].map(|it| prose(&shortened(it, 300)));
            blocks.push(format!("**Cause ({}):** {summary}", cause.kind));
            // An example may quote a record, so it is a block that the action can leave out.
            blocks.extend((!example.is_empty()).then(|| format!("**Example:** {example}")));
            blocks.push(format!("**Fix:** {fix}"));
        }
        for (label, text) in self.assessment.checkup.iter().flat_map(crate::checkup::remarks) {
            blocks.push(format!(
                "**{}{}:** {}",
                label[..1].to_uppercase(),
                &label[1..],
                prose(&shortened(&text, 600))
            ));
        }
        blocks.push(format!("**Next:** {}", prose(&self.next_step())));
        let warning =
            |caveat: &String| format!("> **Warning:** {}", prose(&shortened(caveat, 400)));
        let mut length = 0;
        let fits = |warning: &String| {
            length += warning.len();
            length <= CAVEATS_LENGTH
        };
        let warnings: Vec<_> = caveats.iter().map(warning).take_while(fits).collect();
        let more = caveats.len() - warnings.len();
        blocks.extend(warnings);
        blocks.extend(
            (more > 0).then(|| format!("The full report has {}.", counted(more, "more warning"))),
        );
        blocks.extend(
            worst
                .answer_figures()
                .filter(|_| self.is_one())
                .map(|figures| format!("**Answers:** {figures}")),
        );
        blocks
            .extend(self.notes(false).iter().take(NOTES).map(|note| prose(&shortened(note, 300))));
        blocks.extend(
            worst
                .by_token
                .iter()
                .filter(|_| self.is_one())
                .map(|it| format!("**{}:** {}", it.heading, it.in_words())),
        );
        blocks.extend(worst.diagnosis.iter().map(|it| prose(&Findings::new(it, 0).summary)));
        blocks.extend(worst.worst_records().filter(|_| !worst.has_no_scores()));
        let signer =
            worst.signer.as_ref().map_or(String::new(), |signer| format!(" Signer: `{signer}`"));
        blocks.push(format!("<sub>{}{signer}</sub>", worst.standing()));
        blocks.extend(self.reasons_comment());
        blocks.join("\n\n") + "\n"
    }

    /// Why there is no pass, for a script that has only this file.
    fn reasons_comment(&self) -> Option<String> {
        let rows = self.assessment.rows.iter().filter(|row| row.counts());
        let names =
            rows.flat_map(|row| &row.reasons).filter_map(|it| json::convert::<String>(it).ok());
        let names = Vec::from_iter(std::collections::BTreeSet::from_iter(names));
        (!names.is_empty()).then(|| format!("<!-- pairproof reasons: {} -->", names.join(" ")))
    }

    fn overview_table(&self) -> String {
        let line = |line: &Line| {
            let bold = if line.verdict == Some(Verdict::Regression) { "**" } else { "" };
            let texts = line.cells.iter().map(|it| escape(&shortened(it, TEXT_LENGTH)));
            cells(texts.chain([format!("{bold}{}{bold}", line.outcome)]))
        };
        let heading = cells(COLUMNS.into_iter().chain(["result"]).map(str::to_owned));
        let lines: String = self.overview(false).iter().take(2 * ROWS).map(line).collect();
        format!("{}\n|---|---|--:|--:|--:|--:|---|{lines}", heading.trim_start())
    }

    fn rows_table(&self) -> Vec<String> {
        let of_task = |task| Report::rows_by_metric(task, ROWS / self.tasks.len()).0.concat();
        let rows: Vec<_> = self.tasks.iter().flat_map(of_task).take(ROWS).collect();
        let left_out = self.assessment.rows.len() - rows.len();
        let line = |row: &&AssessedRow| {
            let it = Cells::of(row);
            let task = row.group.as_ref().unwrap_or(&row.task);
            let task = (!self.is_one()).then(|| escape(&shortened(task, TEXT_LENGTH)));
            let outcome = it.outcome();
            let names = task.into_iter().chain([
                escape(&it.metric),
                escape(&it.slice) + if row.required { "" } else { " †" },
            ]);
            let figures = [
                it.records,
                it.baseline,
                it.subject,
                it.change,
                it.interval,
                it.margin,
                it.lost,
                it.gained,
            ];
            let bold = if row.verdict == Verdict::Regression { "**" } else { "" };
            cells(names.chain(figures).chain([format!("{bold}{outcome}{bold}")]))
        };
        let (name, rule) = if self.is_one() { ("", "") } else { ("| task ", "|---") };
        let interval = crate::looks::interval_name(rows.iter().copied());
        let heading = format!(
            "{name}| metric | slice | records | baseline | subject | change | {interval} | margin | lost | gained | verdict |\n\
             {rule}|---|---|--:|--:|--:|--:|--:|--:|--:|--:|---|"
        );
        let optional = rows.iter().any(|row| !row.required);
        [heading + &rows.iter().map(line).collect::<String>()]
            .into_iter()
            .chain(optional.then(|| format!("† These slices {OPTIONAL_SLICES}.")))
            .chain(
                (left_out > 0)
                    .then(|| format!("The full report has {}.", counted(left_out, "more row"))),
            )
            .collect()
    }
}

impl Report<'_> {
    fn worst_records(&self) -> Option<String> {
        let mut changes = self.changes();
        changes.retain(|change| change.kind != Kind::Gained);
        let (total, shown) = (changes.len(), &changes[..changes.len().min(RECORDS)]);
        let texts = |change: &Change<'_>| {
            let (record, answers) = (change.record, change.answers());
            let outputs = match (answers.baseline, answers.subject) {
                (Some(old), Some(new)) if old != new => {
                    from_where_they_part(old, new, 15).map(Some)
                }
                (old, new) => [old, new].map(|text| text.map(str::to_owned)),
            };
            let texts = [
                record.prompt.as_deref(),
                record.expected.as_deref(),
                outputs[0].as_deref(),
                outputs[1].as_deref(),
            ];
            texts.map(|text| text.map(|text| escape(&shortened(text, TEXT_LENGTH))))
        };
        // A column that the evidence has nothing for is left out.
        let columns: Vec<usize> =
            (0..4).filter(|at| shown.iter().any(|it| texts(it)[*at].is_some())).collect();
        let line = |change: &Change<'_>| {
            let [id, scores] =
                [change.record.id, &change.scores()].map(|it| escape(&shortened(it, TEXT_LENGTH)));
            let texts = texts(change);
            cells(
                [id, scores]
                    .into_iter()
                    .chain(columns.iter().map(|at| texts[*at].clone().unwrap_or_default())),
            )
        };
        let names = columns.iter().map(|at| ["prompt", "expected", "baseline", "subject"][*at]);
        (total > 0).then(|| {
            format!(
                "<details><summary>The worst {} of {} lost or missing</summary>\n{}\n|{}{}\n\n</details>",
                shown.len(),
                counted(total, "record"),
                cells(["id", "score"].into_iter().chain(names).map(str::to_owned)),
                "---|".repeat(2 + columns.len()),
                shown.iter().map(line).collect::<String>()
            )
        })
    }
}

pub(crate) fn title(verdict: Verdict, word: &str) -> String {
    let sign = match verdict {
        Verdict::Pass => "✅",
        Verdict::Inconclusive => "⚠️",
        Verdict::Regression => "❌",
    };
    format!("## {sign} Pairproof: {word}")
}

pub(crate) fn cells(cells: impl IntoIterator<Item = String>) -> String {
    format!("\n| {} |", cells.into_iter().collect::<Vec<_>>().join(" | "))
}

/// A sentence whose plain names in backticks are code, and all else text.
pub(crate) fn prose(sentence: &str) -> String {
    let is_plain = |name: &str| {
        !name.is_empty()
            && name.chars().all(|letter| letter.is_alphanumeric() || " _-=.,".contains(letter))
    };
    let parts: Vec<&str> = sentence.split('`').collect();
    let part = |(at, part): (usize, &&str)| match at % 2 == 1 {
        true if is_plain(part) && at + 1 < parts.len() => format!("`{part}`"),
        true => format!("“{}”", escape(part)),
        false => escape(part),
    };
    parts.iter().enumerate().map(part).collect()
}

/// Text for the middle of a line. Forges turn addresses, mentions, references and emoji codes into
/// markup even when they are escaped, so an invisible word joiner breaks those up.
pub(crate) fn escape(text: &str) -> String {
    const JOINER: &str = "&#8288;";
    let mut escaped = String::new();
    let text = printable(text);
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        let follows = |word: &str| {
            escaped
                .get(escaped.len().saturating_sub(word.len())..)
                .is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        let is_link = (letter == '.' && follows("www")) || (letter == '-' && follows("gh"));
        escaped.push_str(if is_link { JOINER } else { "" });
        match letter {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => {
                escaped.extend(['\\', letter])
            }
            _ => escaped.push(letter),
        }
        if "@#:".contains(letter) && letters.peek().is_some_and(|next| *next != ' ') {
            escaped.push_str(JOINER);
        }
    }
    escaped
}
