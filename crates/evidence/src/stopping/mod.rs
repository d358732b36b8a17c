//! Runs that end once their verdict is settled. `docs/stopping-early.md` gives the method.
//!
//! A [`LookPlan`] follows from the cases alone. The run carries it, and a verifier replays each look.

mod order;
mod plan;
mod replay;

pub(crate) use self::plan::mark;
pub use self::plan::{LookPlan, PlannedLook};
pub use self::replay::{Replay, could_have_stopped, ends_run};
