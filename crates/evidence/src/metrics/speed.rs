//! How long a server takes to its first token, and over each further one.

use pairproof_canon::error;
use pairproof_stats::Loss;

use super::{Derivation, Descriptor, Figures, MarginUnit};
use crate::served::Timing;

/// The name of the time to the first token.
pub const FIRST: &str = "first_token_ms";
/// The name of the time of each further token.
pub const FURTHER: &str = "token_ms";

pub(super) const METRICS: &[Descriptor] = &[
    time(
        &Figures {
            key: FIRST,
            unjudged: 0.0,
            score: |record| {
                Timing::of(record)
                    .and_then(|it| Some(it.first? as f64))
                    .ok_or_else(|| error!("it has no time"))
            },
            check_runs: |_| Ok(()),
        },
        100.0,
    ),
    time(
        &Figures {
            key: FURTHER,
            unjudged: 0.0,
            score: |record| {
                Timing::of(record)
                    .and_then(|it| it.per_token())
                    .ok_or_else(|| error!("it has no time"))
            },
            check_runs: |_| Ok(()),
        },
        5.0,
    ),
];

const fn time(figures: &'static Figures, usual_margin: f64) -> Descriptor {
    Descriptor {
        unit: "ms",
        loss: Loss::Rise,
        margin_unit: MarginUnit::Own,
        usual_margin,
        ..Descriptor::share(figures.key, Derivation::Figures(figures))
    }
}
