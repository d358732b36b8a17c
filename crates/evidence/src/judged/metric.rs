//! The metrics that a judge scores.

/// A metric that a judge scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JudgedMetric {
    /// Which side's answer is better.
    Preference,
    /// Whether an answer refuses. Without a judge, a rule says.
    Refusal,
}

impl JudgedMetric {
    /// The metric's name, and the key of a record's context that holds its ballot.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Preference => "judge",
            Self::Refusal => "refusal",
        }
    }
}
