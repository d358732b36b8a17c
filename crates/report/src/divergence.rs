//! How much a subject's predictions changed, and where.

use pairproof_evidence::Sides;
use pairproof_evidence::derived::{DivergedToken, Quantiles};

use crate::figures::figure;

pub(crate) const CHANGE_NOT_HARM: &str = "Divergence is change, not harm. It suits a quantization or a conversion, and is the wrong measure for a fine-tune.";
pub(crate) const FOR_SCALE: &str = "For scale, llama.cpp publishes these for Llama 3 8B on WikiText-2: Q8_0 0.0014, Q6_K 0.0055, Q5_K_M 0.011, Q4_K_M 0.031, Q3_K_M 0.10, Q2_K 0.45.";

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
    pub tokens: Vec<DivergedToken>,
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
