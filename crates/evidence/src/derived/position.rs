//! One position of a text, with how far the sides are apart there.

use serde::{Deserialize, Serialize};

/// One position.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TokenDistance {
    /// The position's distance.
    pub nats: f64,
    /// The position's text.
    pub text: String,
    /// The baseline's first choice.
    pub baseline: String,
    /// The subject's first choice, unless it is the baseline's too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}
