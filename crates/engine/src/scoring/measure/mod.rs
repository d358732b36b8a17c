//! What is measured of a model. Each measure is one file, and one variant of [`Measurement`].

mod agreement;
mod choice;
mod divergence;
mod generation;
mod interface;
mod likelihood;
mod own_tokens;

use serde::{Deserialize, Serialize};

pub(crate) use self::agreement::Agreement;
pub(crate) use self::choice::Choice;
pub(crate) use self::divergence::Divergence;
pub(crate) use self::generation::{Generation, Sampling};
pub(crate) use self::interface::{Conditions, Measure, Question};
pub(crate) use self::likelihood::Likelihood;
pub(crate) use self::own_tokens::OwnTokens;

/// A measure as a task stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Measurement {
    Likelihood(Likelihood),
    Generation(Generation),
    Choice(Choice),
    Divergence(Divergence),
    Agreement(Agreement),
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
