//! What is checked of a server beside its scores: the check-up's probes, and the replies of any run.
//!
//! A check is one file in `checks`, and one line of [`CHECKS`]. It reads the pack and nothing else.

mod calls;
pub(crate) mod causes;
mod checks;
mod draws;
mod finding;
mod offer;
mod probe;
mod probes;
pub(crate) mod replies;
pub mod schema;
mod timing;

use self::checks::{
    ending, length, mixing, prompts, sampling, spelling, stop, streaming, structured, tools,
};
use self::probes::Probes;
use crate::differences::{CauseKind, ComparisonFacts};

pub use self::calls::Call;
pub use self::checks::length::is_short_of;
pub use self::draws::{Draws, Tally};
pub(crate) use self::finding::Finding;
pub use self::probe::{Failure, Heard, Probe, ProbeKind, Probed};
pub use self::timing::Timing;

type Check = fn(Probes<'_>) -> Finding;

/// The checks of the probes. An earlier one's fault can cause a later one's, and so is named first.
const CHECKS: [(CauseKind, Check); 18] = [
    (CauseKind::Model, mixing::check),
    (CauseKind::Sampling, sampling::follows_probabilities),
    (CauseKind::Sampling, sampling::takes_temperature),
    (CauseKind::Sampling, sampling::takes_top_p),
    (CauseKind::Template, prompts::system),
    (CauseKind::Template, prompts::default_system),
    (CauseKind::Template, prompts::history),
    (CauseKind::Context, prompts::long),
    (CauseKind::Length, length::check),
    (CauseKind::Ending, ending::check),
    (CauseKind::Tools, prompts::tools),
    (CauseKind::Tools, prompts::results),
    (CauseKind::Tools, tools::calls),
    (CauseKind::Tools, tools::choice),
    (CauseKind::Streaming, streaming::check),
    (CauseKind::StructuredOutput, structured::check),
    (CauseKind::Stop, stop::check),
    (CauseKind::Tokenizer, spelling::check),
];

/// What each check makes of a check-up's probes. There is nothing if the subject is no server.
pub(crate) fn findings(facts: &ComparisonFacts) -> Vec<(CauseKind, Finding)> {
    let checks = CHECKS.iter().filter(|_| !facts.probes.is_empty());
    checks.map(|(kind, check)| (*kind, check(Probes::of(facts, *kind)))).collect()
}
