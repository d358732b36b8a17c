//! How much a subject's predictions changed, and where.

use pairproof_evidence::Sides;
use pairproof_evidence::metrics::kl::{Quantiles, TokenDistance};

use crate::figures::figure;

/// The figures of all positions, in nats a token.
#[derive(Clone, Debug)]
pub struct Divergence<'a> {
    /// The mean in which every record counts the same, which the verdict is about.
    pub by_record: f64,
    /// The mean in which every token does.
    pub by_token: f64,
    /// Those of the tokens.
    pub quantiles: Option<Quantiles>,
    /// The share of positions at which both sides have the same first choice.
    pub same_top: f64,
    /// Each side's negative log-likelihood of the baseline's tokens.
    pub nll: Sides<f64>,
    /// The worst records, the worst first.
    pub passages: Vec<Passage<'a>>,
}

/// One record, token by token.
#[derive(Clone, Debug)]
pub struct Passage<'a> {
    /// Its id.
    pub id: &'a str,
    /// Its divergence.
    pub score: f64,
    /// Its positions.
    pub tokens: Vec<TokenDistance>,
}

impl Divergence<'_> {
    /// Each figure with its name.
    pub(crate) fn figures(&self) -> Vec<(&'static str, String)> {
        let mut nats = vec![("mean by record", self.by_record), ("mean by token", self.by_token)];
        nats.extend(
            self.quantiles
                .iter()
                .flat_map(|it| [("median", it.median), ("99th percentile", it.p99)]),
        );
        let nll = self.nll.map(|it| figure(it, 4));
        let others = [
            ("same top token", format!("{:.1}%", 100.0 * self.same_top)),
            ("NLL a token", format!("{} → {}", nll.baseline, nll.subject)),
        ];
        nats.into_iter().map(|(name, it)| (name, figure(it, 3))).chain(others).collect()
    }

    pub(crate) fn in_words(&self) -> String {
        Vec::from_iter(self.figures().iter().map(|(name, it)| format!("{name} {it}"))).join("; ")
    }
}
