//! `evaluate`: from a request to published evidence.

mod captured;
mod containers;
mod native;
mod options;
mod outcome;
mod rehost;
mod support;

use pairproof_canon::{Error, Observer, Result};
use pairproof_evidence::Request;
use pairproof_evidence::pack::Family;
use pairproof_review::Json;

pub use self::options::{EvaluateOptions, Signing};
pub use self::outcome::{Evaluated, Preflight};

/// Carries out a request, and publishes the evidence whatever the decision.
pub fn evaluate(options: &EvaluateOptions, observer: &dyn Observer) -> Result<Evaluated> {
    match options.load()? {
        Request::Captured(request) => captured::evaluate(options, *request, observer),
        Request::Native(request) => native::evaluate(options, &request, observer),
    }
}

/// Checks a request, its inputs, the images, the key and the destination, without scoring or
/// writing. The error holds every problem that was found.
pub fn preflight(options: &EvaluateOptions, observer: &dyn Observer) -> Result<Preflight> {
    match options.load()? {
        Request::Captured(request) => captured::preflight(options, *request),
        Request::Native(request) => native::preflight(options, &request, observer),
    }
}

impl EvaluateOptions {
    /// What `--json` prints when [`evaluate`], or with `is_preflight` [`preflight`], has failed.
    pub fn failure_json(&self, error: &Error, is_preflight: bool) -> Json {
        match (Request::family_of(&self.request), is_preflight) {
            (Some(Family::Captured), true) => {
                captured::preflight_json(self, Json::failure(captured::PREFLIGHT, error))
            }
            (Some(Family::Captured), false) => Json::failure(captured::RESULT, error).captured(),
            (_, true) => Json::failure(native::PREFLIGHT, error),
            (_, false) => Json::failure(native::RESULT, error),
        }
    }
}
