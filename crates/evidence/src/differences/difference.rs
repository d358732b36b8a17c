//! One difference between the sides.

use serde::Serialize;

use super::kind::DifferenceKind;

/// One finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The kind of difference, as `--allow` names it.
    pub kind: DifferenceKind,
    /// What was found.
    pub summary: String,
    /// Whether the signer accepted the difference, so that it does not block a pass.
    pub allowed: bool,
}
