//! What a metric that is measured at each token shows beyond its rows.

use pairproof_evidence::derived::TokenDistance;

/// A metric's figures over all tokens, and its worst passages.
#[derive(Clone, Debug)]
pub struct TokenFigures<'a> {
    /// The metric's name, which labels the figures in a terminal.
    pub metric: &'static str,
    /// The heading of the figures in Markdown.
    pub heading: &'static str,
    /// Each figure's name and value.
    pub figures: Vec<(&'static str, String)>,
    /// The worst records, the worst first.
    pub passages: Vec<Passage<'a>>,
}

/// One record, token by token.
#[derive(Clone, Debug)]
pub struct Passage<'a> {
    /// The record's id.
    pub id: &'a str,
    /// The record's score.
    pub score: f64,
    /// The record's positions.
    pub tokens: Vec<TokenDistance>,
}

impl TokenFigures<'_> {
    pub(crate) fn in_words(&self) -> String {
        Vec::from_iter(self.figures.iter().map(|(name, it)| format!("{name} {it}"))).join("; ")
    }
}
