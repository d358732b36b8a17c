//! What the actions that prepare files print.

use pairproof_engine::{Json, Result};

use crate::console;

const SETUP: &str = "invarlock/evaluation-setup-v1";

/// Prints an action's details or its text, and returns the exit code.
pub(super) fn finish(as_json: bool, action: Option<&str>, outcome: Result<(Json, String)>) -> u8 {
    let json =
        |json: Json, details: Option<Json>| json.with("action", action).with("details", details);
    match outcome {
        Ok((details, text)) => {
            let json = json(Json::new(SETUP, true).with("errors", [(); 0]), Some(details));
            console::finish(as_json, &json, &text, 0)
        }
        Err(error) => console::fail(as_json, &json(Json::failure(SETUP, &error), None), &error),
    }
}
