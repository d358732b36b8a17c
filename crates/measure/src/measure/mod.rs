//! What is measured of a model. Each measure is one file, and one variant of [`Measurement`].

mod agreement;
mod checkup;
mod choice;
mod constrained;
mod divergence;
mod findings;
mod finishing;
mod generation;
mod interface;
mod likelihood;
mod listed;
mod own_tokens;
mod rating;
mod twice;

use serde::{Deserialize, Serialize};

pub use self::agreement::Agreement;
pub use self::checkup::{Checkup, Companions, Scoring};
pub use self::choice::Choice;
pub use self::constrained::Constrained;
pub use self::divergence::Divergence;
pub use self::findings::Findings;
pub use self::finishing::Finishing;
pub use self::generation::{Generation, Sampling};
pub use self::interface::{Conditions, Measure, Question};
pub use self::likelihood::Likelihood;
pub use self::own_tokens::OwnTokens;
pub use self::rating::Rating;
pub use self::twice::Twice;

/// A measure as a task stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Measurement {
    /// The likelihood of the expected text.
    Likelihood(Likelihood),
    /// A generated answer.
    Generation(Generation),
    /// The likelihood of each choice.
    Choice(Choice),
    /// The distance between the sides' predictions.
    Divergence(Divergence),
    /// The baseline's reading of the subject's answer.
    Agreement(Agreement),
    /// The likelihood of the expected text in each side's own tokens.
    OwnTokens(OwnTokens),
    /// The check-up's passages, chats and long document.
    Checkup(Checkup),
    /// Answers that should finish.
    Finishing(Finishing),
    /// What the exact checks found.
    Findings(Findings),
    /// The baseline's rating of a server's likeliest tokens.
    Rating(Rating),
    /// Two servers' answers, beside a second one of the baseline's.
    Twice(Twice),
    /// A server's answer under a schema.
    Constrained(Constrained),
}

impl std::ops::Deref for Measurement {
    type Target = dyn Measure;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Likelihood(measure) => measure,
            Self::Generation(measure) => measure,
            Self::Choice(measure) => measure,
            Self::Divergence(measure) => measure,
            Self::Agreement(measure) => measure,
            Self::OwnTokens(measure) => measure,
            Self::Checkup(measure) => measure,
            Self::Finishing(measure) => measure,
            Self::Findings(measure) => measure,
            Self::Rating(measure) => measure,
            Self::Twice(measure) => measure,
            Self::Constrained(measure) => measure,
        }
    }
}
