//! The report as Markdown.

use pairproof_canon::text::printable;
use pairproof_evidence::Side;

use crate::Report;
use crate::wording::{COLUMNS, FIGURES, cells};

impl Report {
    /// The verdict, its rows and its caveats, short enough for a pull-request comment.
    pub fn markdown(&self) -> String {
        let row = |cells: [String; 9]| format!("| {} |", cells.join(" | "));
        let rule =
            std::array::from_fn(|at| if FIGURES.contains(&at) { "--:" } else { "---" }.to_owned());
        let mut lines = vec![
            format!("## Pairproof: {}\n", self.assessment.verdict),
            format!("{}\n", escape(&self.headline())),
        ];
        lines
            .extend(Side::BOTH.map(|side| format!("- **{side}**: {}", escape(&self.models[side]))));
        lines.extend([String::new(), row(COLUMNS.map(str::to_owned)), row(rule)]);
        lines
            .extend(self.assessment.rows.iter().map(|it| row(cells(it).map(|cell| escape(&cell)))));
        lines.extend(
            self.caveats.iter().map(|caveat| format!("\n> **Warning:** {}", escape(caveat))),
        );
        lines.extend(self.signer.iter().map(|signer| format!("\nSigner: `{signer}`")));
        lines.push(format!("\n{}\n", self.standing()));
        lines.join("\n")
    }
}

/// Text for the middle of a line. Forges turn addresses, mentions, references and emoji codes into
/// markup even when they are escaped, so an invisible word joiner breaks those up.
fn escape(text: &str) -> String {
    const JOINER: &str = "&#8288;";
    let mut escaped = String::new();
    let text = printable(text);
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        if "\\`*_[]<>|~&$!".contains(letter) {
            escaped.push('\\');
        }
        let ends_www = letter == '.'
            && escaped
                .get(escaped.len().saturating_sub(3)..)
                .is_some_and(|it| it.eq_ignore_ascii_case("www"));
        escaped.push_str(if ends_www { JOINER } else { "" });
        escaped.push(letter);
        if "@#:".contains(letter) && letters.peek().is_some_and(|next| *next != ' ') {
            escaped.push_str(JOINER);
        }
    }
    escaped
}
