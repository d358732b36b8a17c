//! The check-up's measured checks, as a verifier derives them from a pack. Its exact checks are in
//! [`crate::differences`].
//!
//! A check is one file, and one line of [`CHECKS`]. Only `weights` must pass. Each of the others can show
//! a regression.

mod cache;
pub(crate) mod causes;
mod context;
mod ending;
mod figures;
mod long_prompts;
mod recall;
mod records;
mod summarize;
mod summary;
mod tokenizer;
mod weights;

use self::records::Records;
use crate::assessment::{Check, Study};
use crate::captured::Pairing;
use crate::differences::ComparisonFacts;

pub use self::figures::{CHATS, CheckupFigures, GROUP, LONG_TEXT, POSITION, WrittenAnswer};
pub use self::summary::{CheckupSummary, ExactCheck, ExactResult, Stretch};

/// Each check gives nothing if the run has no records for it.
const CHECKS: [fn(&Records<'_>) -> Option<Check>; 7] = [
    weights::check,
    tokenizer::on_text,
    tokenizer::on_chats,
    context::check,
    long_prompts::check,
    recall::check,
    ending::check,
];

/// Adds the checks and their summary to the study of a check-up.
pub(crate) fn add_to(study: &mut Study, pairing: &Pairing<'_>, facts: &ComparisonFacts) {
    let Some(plan) = &facts.checkup else { return };
    let records = Records::new(pairing, study, facts);
    let checks = Vec::from_iter(CHECKS.iter().filter_map(|check| check(&records)));
    let summary = summarize::summarize(&records, (plan, facts), &checks, &study.differences);
    (study.checks, study.checkup) = (checks, Some(summary));
}
