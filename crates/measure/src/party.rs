//! Whose model is asked.

use std::fmt;

use pairproof_evidence::Side;
use serde::{Deserialize, Serialize};

/// The part that a model has in a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Party {
    Judge,
    #[serde(untagged)]
    Side(Side),
}

impl Party {
    /// What messages call the model.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Judge => "judge",
            Self::Side(side) => side.name(),
        }
    }

    /// The side whose settings apply. A judge runs by itself, in the baseline's place.
    pub(crate) fn side(self) -> Side {
        match self {
            Self::Judge => Side::Baseline,
            Self::Side(side) => side,
        }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
