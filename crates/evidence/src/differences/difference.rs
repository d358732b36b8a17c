//! One difference between the sides, and its cause as a user is told it.

use serde::Serialize;

use super::kind::CauseKind;

/// What is wrong with a subject, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// The part of the model that is at fault.
    pub kind: CauseKind,
    /// What is wrong.
    pub summary: String,
    /// One case of it.
    pub example: String,
    /// What to do, in the words of the subject's own format.
    pub fix: String,
}

/// One finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What was found.
    #[serde(flatten)]
    pub cause: Cause,
    /// Whether the difference is a fault for certain, and so a regression. Any other only blocks a pass.
    pub fault: bool,
    /// Whether the signer accepted the difference, so that it does not affect the verdict.
    pub allowed: bool,
}

impl Cause {
    pub(crate) fn new(kind: CauseKind, summary: String, example: String, fix: String) -> Self {
        Self { kind, summary, example, fix }
    }

    /// This cause as a difference that is a fault if `is_fault`, and otherwise only blocks a pass.
    pub(crate) fn found(self, is_fault: bool) -> Difference {
        Difference { cause: self, fault: is_fault, allowed: false }
    }
}

impl Difference {
    /// The finding, and what it does to the verdict.
    pub fn warning(&self) -> String {
        let Cause { kind, summary, .. } = &self.cause;
        match (self.allowed, self.fault) {
            (true, _) => format!("{summary} The signer accepted that with `--allow {kind}`."),
            (_, true) => {
                format!("{summary} That is a regression, unless `--allow {kind}` accepts it.")
            }
            _ => format!("{summary} That blocks a pass, unless `--allow {kind}` accepts it."),
        }
    }

    /// Whether the difference makes the comparison a regression.
    pub fn is_regression(&self) -> bool {
        self.fault && !self.allowed
    }
}
