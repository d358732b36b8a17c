//! A cause that a study holds ready, in case its rows bear it out.

use crate::differences::{Cause, CauseKind};

/// A possible cause.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub(crate) cause: Cause,
    pub(super) trigger: Trigger,
}

/// When a possible cause is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trigger {
    /// It is known without any row.
    Always,
    /// Some row shows the subject to be worse.
    AnyRow,
    /// A row of the check-up's checks of this kind does.
    Check(CauseKind),
    /// Some row does, and no other cause is named.
    NoOther,
}

impl Explanation {
    pub(crate) fn new(cause: Cause, trigger: Trigger) -> Self {
        Self { cause, trigger }
    }
}
