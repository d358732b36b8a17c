//! Whether a command that checks evidence exits by the verdict, or by the signed decision.

use pairproof_engine::{Assessment, Json};

#[derive(Clone, Copy, Debug, clap::Args)]
pub(super) struct StrictFlags {
    /// Exit by the signed decision (0 or 7), as the reference does, and not by the verdict (0, 7 or 8)
    #[arg(long, overrides_with = "strict")]
    no_strict: bool,
    /// Exit by the verdict, which is the default
    #[arg(long, overrides_with = "no_strict", hide_short_help = true)]
    strict: bool,
}

impl StrictFlags {
    pub(super) fn is_strict(&self) -> bool {
        !self.no_strict
    }

    /// The exit code and the JSON, which are the format's own unless the verdict decides.
    pub(super) fn apply(
        &self,
        status: u8,
        json: Json,
        assessment: Option<&Assessment>,
    ) -> (u8, Json) {
        let Some(assessment) = assessment.filter(|_| self.is_strict()) else {
            return (status, json);
        };
        let status = super::compare::status(assessment.verdict);
        let json = json.with("ok", status == 0).with("verdict", assessment.verdict);
        (status, json.with("assessment", assessment))
    }
}
