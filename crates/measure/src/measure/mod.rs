//! What is measured of a model. Each measure is one file, and one variant of [`Measurement`].

mod agreement;
mod choice;
mod divergence;
mod generation;
mod interface;
mod likelihood;
mod own_tokens;

use serde::{Deserialize, Serialize};

pub use self::agreement::Agreement;
pub use self::choice::Choice;
pub use self::divergence::Divergence;
pub use self::generation::{Generation, Sampling};
pub use self::interface::{Conditions, Measure, Question};
pub use self::likelihood::Likelihood;
pub use self::own_tokens::OwnTokens;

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
        }
    }
}
