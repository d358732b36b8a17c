//! The outcome of a check on somebody else's file.

use crate::Error;

/// What a check found. A check that could not be made at all is an [`Error`] instead, and says
/// nothing about the file.
#[derive(Clone, Debug)]
#[must_use]
pub enum Checked<T, Reason = Error> {
    /// The file passed. Holds the file's contents.
    Sound(T),
    /// The file failed, for this reason.
    Rejected(Reason),
}

impl<T, Reason> Checked<T, Reason> {
    /// The outcome as a result, for a caller to whom a rejection is a failure like any other.
    pub fn into_result(self) -> Result<T, Reason> {
        match self {
            Self::Sound(value) => Ok(value),
            Self::Rejected(reason) => Err(reason),
        }
    }
}

impl<T, Reason> From<Result<T, Reason>> for Checked<T, Reason> {
    fn from(result: Result<T, Reason>) -> Self {
        result.map_or_else(Self::Rejected, Self::Sound)
    }
}
