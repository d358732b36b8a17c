//! The table of subjects for a terminal, as Markdown and as JUnit XML.

use pairproof_canon::text::{printable, shortened};
use pairproof_evidence::assessment::Verdict;
use unicode_width::UnicodeWidthStr;

use super::{Line, Lineup};
use crate::columns::DIM;
use crate::figures::NAME_LENGTH;
use crate::markdown::{self, prose};
use crate::terminal::{colour, fact, plot, plot_heading, warning};
use crate::{axis::Axis, junit};

const MARKDOWN_CAVEATS: usize = 10;

impl Lineup {
    /// With ANSI colours.
    pub fn terminal(&self) -> String {
        let (style, all) = (colour(self.outcome()), self.lines());
        let mut lines = vec![
            format!(
                "{style}{}{style:#}  {}\n",
                self.word().to_uppercase(),
                printable(&self.headline())
            ),
            fact("baseline", &self.baseline) + "\n",
            format!("  {} (┆)", printable(&self.subject_matter())),
        ];
        let texts = |line: &Line<'_>| {
            line.cells.each_ref().map(|it| printable(&shortened(it, NAME_LENGTH)).into_owned())
        };
        let table = Vec::from_iter([self.heading()].into_iter().chain(all.iter().map(texts)));
        let aligned = |cells: &[String; 4]| {
            let gap = |at: usize| {
                " ".repeat(
                    table.iter().map(|it| it[at].width()).max().unwrap_or(0) - cells[at].width(),
                )
            };
            let figures: String = (1..4).map(|at| format!("{}{}  ", gap(at), cells[at])).collect();
            format!("  {}{}  {figures}", cells[0], gap(0))
        };
        lines.push(format!("{DIM}{}{}{DIM:#}", aligned(&table[0]), plot_heading()));
        let axis = Axis::new(&Vec::from_iter(all.iter().filter_map(|line| line.row)));
        for (line, cells) in all.iter().zip(&table[1..]) {
            let (style, marks) =
                (colour(line.subject.assessment.verdict), line.row.map(|row| plot(&axis, row)));
            lines.push(format!(
                "{}{style}{}  {}{style:#}",
                aligned(cells),
                marks.unwrap_or_default(),
                printable(&line.outcome)
            ));
        }
        lines.push(String::new());
        lines.extend(self.notes().iter().map(|note| fact("note", note)));
        lines.extend(self.caveats().iter().map(|caveat| warning(caveat)));
        lines.join("\n") + "\n"
    }

    fn heading(&self) -> [String; 4] {
        ["subject", "size", "change", &self.interval_name()].map(str::to_owned)
    }

    /// Short enough for a pull-request comment.
    pub fn markdown(&self) -> String {
        let line = |line: &Line<'_>| {
            let cells = line.cells.iter().map(|it| markdown::escape(&shortened(it, NAME_LENGTH)));
            markdown::cells(cells.chain([prose(&line.outcome)]))
        };
        let rows: String = self.lines().iter().map(line).collect();
        let mut blocks = vec![
            markdown::title(self.outcome(), &self.word()),
            prose(&self.headline()),
            format!(
                "Against {}: {}.",
                markdown::escape(&self.baseline),
                prose(&self.subject_matter())
            ),
            format!("| {} | verdict |\n|---|--:|--:|--:|---|{rows}", self.heading().join(" | ")),
        ];
        let caveats = self.caveats().into_iter().take(MARKDOWN_CAVEATS);
        blocks.extend(caveats.map(|it| format!("> **Warning:** {}", prose(&shortened(&it, 400)))));
        blocks.extend(self.notes().iter().map(|note| prose(note)));
        blocks.join("\n\n") + "\n"
    }

    /// One test case for each subject. Once one is picked, those that do not pass are skipped.
    pub fn junit(&self) -> String {
        let case = |Line { subject, cells: [name, _, change, interval], outcome, .. }: Line<'_>| {
            let element = match subject.assessment.verdict {
                Verdict::Pass => None,
                _ if self.picked().is_some() => Some("skipped"),
                Verdict::Regression if self.verdict() == Verdict::Regression => Some("failure"),
                _ => Some("error"),
            };
            let [name, outcome] = [name, outcome].map(|it| junit::escape(&it));
            let why =
                element.map_or(String::new(), |it| format!("    <{it} message=\"{outcome}\"/>\n"));
            let figures = format!("    <system-out>{change} ({interval})</system-out>\n");
            (
                element,
                format!(
                    "  <testcase name=\"{name}\" classname=\"subjects\">\n{why}{figures}  </testcase>\n"
                ),
            )
        };
        junit::suite(&Vec::from_iter(self.lines().into_iter().map(case)))
    }
}
