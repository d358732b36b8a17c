//! How long a server took over one answer.

use std::time::Duration;

use pairproof_canon::json;
use serde::{Deserialize, Serialize};

use crate::captured::Record;

/// Milliseconds from sending a request, as its client saw them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timing {
    /// Until the end of the reply.
    pub whole: u64,
    /// For a stream, until the first piece of the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<u64>,
    /// The answer's tokens, if the server counts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
}

impl Timing {
    /// The key of a record's context that holds its timing.
    pub const KEY: &str = "timing";

    /// The times of a reply whose tokens are not yet known.
    pub fn new(whole: Duration, first: Option<Duration>) -> Self {
        let millis = |time: Duration| time.as_millis() as u64;
        Self { whole: millis(whole), first: first.map(millis), tokens: None }
    }

    /// A record's timing, if it has one.
    pub fn of(record: &Record) -> Option<Self> {
        json::convert(record.context.get(Self::KEY)?).ok()
    }

    /// The milliseconds of each token after a stream's first, or else of each token of the whole reply.
    pub fn per_token(&self) -> Option<f64> {
        let tokens = self.tokens?.checked_sub(self.first.is_some().into()).filter(|it| *it > 0)?;
        Some(self.whole.saturating_sub(self.first.unwrap_or(0)) as f64 / tokens as f64)
    }
}
