//! What the exact checks found, as records. No model is asked anything.

use std::collections::BTreeSet;

use pairproof_abi::{self as abi, Mode};
use pairproof_canon::Result;
use pairproof_evidence::captured::Record;
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Answer;
use serde::{Deserialize, Serialize};

use super::interface::{Conditions, Measure, Question};

/// Each record's output says whether a side has a fault of the kind that is the record's id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    /// The kinds of fault that the subject has.
    pub faulty: BTreeSet<String>,
}

impl Findings {
    /// The output for a side without the fault.
    pub const SOUND: &str = "no";
}

impl Measure for Findings {
    fn mode(&self) -> Mode {
        Mode::Likelihood
    }

    fn asks(&self, _: &Question, _: Option<&[Answer]>) -> Vec<abi::Record> {
        Vec::new()
    }

    fn record(&self, _: Sides<&[Answer]>, bound: &Conditions<'_>, into: &mut Record) -> Result<()> {
        let is_faulty = bound.side == Side::Subject && self.faulty.contains(&*into.id);
        into.output = if is_faulty { "yes" } else { Self::SOUND }.into();
        Ok(())
    }
}
