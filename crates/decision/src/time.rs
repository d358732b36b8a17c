//! Moments in time. Only [`Time::now`] reads the clock.

use std::time::{Duration, SystemTime};
use std::{fmt, str::FromStr};

use chrono::{DateTime, Datelike, SecondsFormat, SubsecRound, TimeDelta, Utc};
use pairproof_canon::{Context, Error, Result, ensure, error, text::quoted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far ahead an expiry may lie.
const LONGEST_LIFE: TimeDelta = TimeDelta::days(30);

/// A moment, read as RFC 3339 with any offset and written in UTC.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline, extend("format" = "date-time"))]
pub struct Time(pub(crate) DateTime<Utc>);

impl Time {
    /// The system's clock, to the millisecond.
    pub fn now() -> Self {
        Self(DateTime::<Utc>::from(SystemTime::now()).trunc_subsecs(3))
    }

    /// Reads an expiry: a moment, or a span after this one such as `90m` or `7d`.
    pub fn expiry(self, text: &str) -> Result<Self> {
        match humantime::parse_duration(text) {
            Ok(span) => Ok(self.after(span)),
            Err(_) => text.parse().map_err(|_| {
                error!("{} is not an expiry", quoted(text); hint: "write a span such as `30m`, `2h` or `7d`, or a time such as `2026-01-31T17:00:00Z`")
            }),
        }
    }

    /// Reads a moment, or a span before this one such as `90m` or `7d`.
    pub fn since(self, text: &str) -> Result<Self> {
        let span = humantime::parse_duration(text).ok().and_then(|it| TimeDelta::from_std(it).ok());
        match span.and_then(|span| self.0.checked_sub_signed(span)) {
            Some(moment) => Ok(Self(moment)),
            None => text.parse().hint("a span such as `30m`, `2h` or `7d` counts back from now"),
        }
    }

    /// The time `span` later, or the latest representable time on overflow.
    #[must_use]
    pub fn after(self, span: Duration) -> Self {
        let later = TimeDelta::from_std(span).ok().and_then(|span| self.0.checked_add_signed(span));
        Self(later.unwrap_or(DateTime::<Utc>::MAX_UTC))
    }

    /// Fails unless `expiry` is after this time, by at most 30 days.
    pub(crate) fn check_expiry(self, expiry: Self) -> Result<()> {
        ensure!(expiry > self, "the expiry {expiry} is not after {self}");
        ensure!(expiry.0 - self.0 <= LONGEST_LIFE, "an expiry may be at most 30 days ahead");
        Ok(())
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let time = DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc());
        time.filter(|time| (1970..=9999).contains(&time.year())).map(Self).ok_or_else(|| {
            error!("{} is not a time with its zone, such as `2026-01-31T17:00:00Z`", quoted(text))
        })
    }
}

impl TryFrom<String> for Time {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.0.to_rfc3339_opts(SecondsFormat::AutoSi, true)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}
