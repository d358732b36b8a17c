//! Scores that a judge gives. The evidence holds each reply, and a verifier derives again what the judge was asked,
//! the scores and the controls. `docs/judges.md` gives the method.

mod ballot;
mod controls;
mod inquiry;
mod judge;
mod metric;
mod misreading;
pub mod prompts;
mod reply;
mod standing;

pub use self::ballot::{Ballot, CONTROL};
pub use self::controls::{Control, ControlKind, control_count};
pub use self::inquiry::Inquiries;
pub(crate) use self::inquiry::replay;
pub use self::judge::Judge;
pub use self::metric::JudgedMetric;
pub(crate) use self::misreading::is_empty;
pub use self::misreading::{Misreading, MisreadingKind};
pub use self::reply::{JudgeReply, LETTERS, Vote};
pub(crate) use self::standing::best_shrinkage;
pub use self::standing::{LEAST_RATE, Oversight, Standing, records_for_an_equal};
