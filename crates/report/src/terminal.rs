//! The report as terminal text. Its colours are ANSI codes, for the caller to keep or strip.

use anstyle::{AnsiColor, Style};
use pairproof_canon::text::printable;
use pairproof_evidence::Side;
use pairproof_evidence::assessment::Verdict;

use crate::Report;
use crate::wording::{COLUMNS, FIGURES, cells};

const DIM: Style = Style::new().dimmed();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();

impl Report {
    /// The verdict, its rows and its caveats. `explain` adds the settings and the bindings.
    pub fn terminal(&self, explain: bool) -> String {
        let (verdict, style) = (self.assessment.verdict, colour(self.assessment.verdict));
        let word = verdict.to_string().to_uppercase();
        let mut lines =
            vec![format!("{style}{word}{style:#}  {}", printable(&self.headline())), String::new()];
        lines.extend(
            Side::BOTH
                .map(|side| format!("  {DIM}{side:8}{DIM:#}  {}", printable(&self.models[side]))),
        );
        lines.push(String::new());
        lines.extend(self.table());
        for caveat in &self.caveats {
            lines.extend([
                String::new(),
                format!("{WARNING}warning:{WARNING:#} {}", printable(caveat)),
            ]);
        }
        if explain {
            lines.extend(self.explanation());
        }
        lines.join("\n") + "\n"
    }

    fn table(&self) -> Vec<String> {
        let rows = self.assessment.rows.iter();
        let rows =
            rows.map(|row| (cells(row).map(|it| printable(&it).into_owned()), Some(row.verdict)));
        let rows: Vec<_> = [(COLUMNS.map(str::to_owned), None)].into_iter().chain(rows).collect();
        let width =
            |column: usize| rows.iter().map(|row| row.0[column].chars().count()).max().unwrap_or(0);
        let line = |([cells @ .., last], verdict): &([String; 9], Option<Verdict>)| {
            let pad = |(column, cell): (usize, &String)| match FIGURES.contains(&column) {
                true => format!("  {cell:>0$}", width(column)),
                false => format!("  {cell:0$}", width(column)),
            };
            let cells: String = cells.iter().enumerate().map(pad).collect();
            match verdict.map(colour) {
                Some(style) => format!("{cells}  {style}{last}{style:#}"),
                None => format!("{DIM}{cells}  {last}{DIM:#}"),
            }
        };
        rows.iter().map(line).collect()
    }

    fn explanation(&self) -> Vec<String> {
        let mut facts =
            vec![("signer".to_owned(), self.signer.clone().unwrap_or("none".to_owned()))];
        facts.extend(self.bindings.iter().cloned());
        for crate::Setting { name, values } in &self.settings {
            match values.baseline == values.subject {
                true => facts.push((name.clone(), values.baseline.clone())),
                false => facts.extend(
                    Side::BOTH.map(|side| (format!("{side} {name}"), values[side].clone())),
                ),
            }
        }
        let width = facts.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let fact = |(name, value): &(String, String)| {
            format!("  {DIM}{:width$}{DIM:#}  {}", printable(name), printable(value))
        };
        let notes = self.limitations.iter().map(|note| printable(note).into_owned());
        let blank = || [String::new()].into_iter();
        blank()
            .chain(facts.iter().map(fact))
            .chain(blank())
            .chain([self.standing()])
            .chain(notes)
            .collect()
    }
}

fn colour(verdict: Verdict) -> Style {
    let colour = match verdict {
        Verdict::Pass => AnsiColor::Green,
        Verdict::Inconclusive => AnsiColor::Yellow,
        Verdict::Regression => AnsiColor::Red,
    };
    colour.on_default().bold()
}
