//! What one check of a server comes to.

use crate::differences::Difference;

/// One check's result.
pub(crate) enum Finding {
    /// Nothing is wrong with what this phrase names.
    Sound(String),
    /// What could not be tested and why, as a phrase.
    Untested(String),
    /// Something is wrong with what this phrase names.
    Found(String, Difference),
}

impl Finding {
    pub(crate) fn into_difference(self) -> Option<Difference> {
        if let Self::Found(_, difference) = self { Some(difference) } else { None }
    }
}
