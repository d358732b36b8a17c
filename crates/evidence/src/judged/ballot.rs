//! One question to a judge, asked in both orders, and the score that follows.

use pairproof_canon::json;
use serde::{Deserialize, Serialize};

use super::controls::Control;
use super::reply::Vote;
use crate::captured::Record;

/// The key of a baseline record's context that holds its control, if it has one.
pub const CONTROL: &str = "judge_control";
/// The two orders must together lean this far to one option. Less is what rounding does to a liking for a position.
const LEAST_LEAN: f64 = 0.002;

/// The votes on one option: a side's answer, a control's right option, or that an answer refuses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ballot {
    /// The option has the first letter in the first vote, and the second in the second. Equal answers have no votes.
    pub votes: Vec<Vote>,
    /// For a control, what it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control: Option<Control>,
    /// The score if a reply cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_unread: Option<f64>,
}

impl Ballot {
    /// The ballot under this key of a record's context.
    pub fn of(record: &Record, key: &str) -> Option<Self> {
        json::convert(record.context.get(key)?).ok()
    }

    /// How far both orders lean to the option, from -1 to 1. A liking for a position cancels out.
    pub fn lean(&self) -> Option<f64> {
        match &self.votes[..] {
            [] => Some(0.0),
            [first, second] => Some(first.for_first? - second.for_first?),
            _ => None,
        }
    }

    /// 1 if the option wins, 0 if it loses, and ½ for a tie.
    pub fn score(&self) -> Option<f64> {
        self.lean().map(Self::score_of).or(self.if_unread)
    }

    /// The score of an option with this [`Self::lean`].
    pub fn score_of(lean: f64) -> f64 {
        if lean.abs() < LEAST_LEAN { 0.5 } else { (lean > 0.0).into() }
    }
}
