//! One difference between the sides.

use serde::Serialize;

use super::kind::DifferenceKind;

/// One finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What `--allow` calls it.
    pub kind: DifferenceKind,
    /// What was found.
    pub summary: String,
    /// Whether the signer accepted it, so that it does not block a pass.
    pub allowed: bool,
}
