//! Renders an assessment for people and for CI. Text from the evidence stays text in every format.

mod html;
mod junit;
mod markdown;
mod terminal;
mod wording;

use pairproof_evidence::Sides;
use pairproof_evidence::assessment::Assessment;
use serde::Serialize;

/// Everything that a report shows, whichever family the evidence is of.
#[derive(Clone, Debug)]
pub struct Report {
    /// The verdict and its rows.
    pub assessment: Assessment,
    /// What each side is called.
    pub models: Sides<String>,
    /// Reasons to doubt the verdict.
    pub caveats: Vec<String>,
    /// The signer's fingerprint, unless the pack is unsigned.
    pub signer: Option<String>,
    /// How each side was run.
    pub settings: Vec<Setting>,
    /// The digests that the pack binds, by name.
    pub bindings: Vec<(String, String)>,
    /// What the evidence says that it does not show.
    pub limitations: Vec<String>,
}

/// One fact about each side.
#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    /// Its name.
    pub name: String,
    /// Its values.
    pub values: Sides<String>,
}
