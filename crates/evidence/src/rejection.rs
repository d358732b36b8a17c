//! Why evidence or a receipt was not accepted.

use pairproof_canon::Error;

/// A check that evidence failed.
#[derive(Clone, Debug)]
pub struct Rejection {
    /// What sort of check failed.
    pub fault: Fault,
    /// The cause.
    pub error: Error,
}

/// The two ways in which evidence can be unsound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The evidence does not have the format's shape.
    Malformed,
    /// The evidence has the format's shape, but a signature, digest, anchor or replay does not hold.
    Integrity,
}

impl Fault {
    /// The exit code, which receipts record too.
    pub fn status(self) -> u8 {
        match self {
            Self::Malformed => 4,
            Self::Integrity => 6,
        }
    }
}

/// Says which [`Fault`] an error stands for. There is no default, so every check has to choose.
pub(crate) trait Classify<T> {
    fn or_malformed(self) -> Result<T, Rejection>;
    fn or_tampered(self) -> Result<T, Rejection>;
}

impl<T> Classify<T> for Result<T, Error> {
    fn or_malformed(self) -> Result<T, Rejection> {
        self.map_err(|error| Rejection { fault: Fault::Malformed, error })
    }

    fn or_tampered(self) -> Result<T, Rejection> {
        self.map_err(|error| Rejection { fault: Fault::Integrity, error })
    }
}
