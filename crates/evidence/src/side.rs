//! The two sides of a comparison.

use std::{fmt, ops::Index};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// The model as it was.
    Baseline,
    /// The changed model.
    Subject,
}

impl Side {
    /// Both sides, the baseline first.
    pub const BOTH: [Self; 2] = [Self::Baseline, Self::Subject];

    /// `baseline` or `subject`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Subject => "subject",
        }
    }

    /// The opposite side.
    pub fn other(self) -> Self {
        match self {
            Self::Baseline => Self::Subject,
            Self::Subject => Self::Baseline,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One `T` for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sides<T> {
    /// The baseline's value.
    pub baseline: T,
    /// The subject's value.
    pub subject: T,
}

impl<T> Sides<T> {
    /// Makes the baseline's value, then the subject's.
    pub fn new(mut make: impl FnMut(Side) -> T) -> Self {
        Self { baseline: make(Side::Baseline), subject: make(Side::Subject) }
    }

    /// Like [`Self::new`], stopping at the first error.
    pub fn try_new<E>(mut make: impl FnMut(Side) -> Result<T, E>) -> Result<Self, E> {
        Ok(Self { baseline: make(Side::Baseline)?, subject: make(Side::Subject)? })
    }

    /// Makes both sides' values in parallel.
    pub fn parallel(make: impl Fn(Side) -> T + Sync) -> Self
    where
        T: Send,
    {
        let (baseline, subject) = rayon::join(|| make(Side::Baseline), || make(Side::Subject));
        Self { baseline, subject }
    }

    /// Makes both sides' values in parallel. If both fail, the error is the baseline's.
    pub fn try_parallel<E: Send>(make: impl Fn(Side) -> Result<T, E> + Sync) -> Result<Self, E>
    where
        T: Send,
    {
        let Sides { baseline, subject } = Sides::parallel(make);
        Ok(Self { baseline: baseline?, subject: subject? })
    }

    /// Converts each side's value.
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Sides<U> {
        Sides { baseline: convert(self.baseline), subject: convert(self.subject) }
    }

    /// One side's value, to change.
    pub fn get_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Baseline => &mut self.baseline,
            Side::Subject => &mut self.subject,
        }
    }
}

impl<T> Sides<Option<T>> {
    /// Both values, if both sides have one.
    pub fn both(self) -> Option<Sides<T>> {
        Some(Sides { baseline: self.baseline?, subject: self.subject? })
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Baseline => &self.baseline,
            Side::Subject => &self.subject,
        }
    }
}
