//! The names and tags of an input.

use pairproof_canon::text::quoted;
use pairproof_canon::{Error, Result, checked_string, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

checked_string!(
    /// The name of an actor, an action or the like.
    Label,
    "a name (1 to 256 characters, with no control character and no space at either end)",
    |text| (1..=256).contains(&text.chars().count()) && text.trim() == text && !text.contains(char::is_control)
);

/// A key in memory. Case is ignored, and all punctuation reads as `_`, so that
/// no spelling slips past a constraint.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Tag(String);

impl Tag {
    pub(crate) fn spell(text: &str) -> String {
        let words =
            text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        let lower = words.collect::<Vec<_>>().join("_").to_lowercase();
        // Lower case can bring combining marks, which a second reading would take for punctuation.
        lower.chars().filter(|letter| letter.is_alphanumeric() || *letter == '_').collect()
    }
}

impl TryFrom<String> for Tag {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl std::str::FromStr for Tag {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let tag = Self::spell(text);
        ensure!(
            (1..=256).contains(&tag.chars().count()),
            "{} is not a tag (1 to 256 letters, digits and `_`)",
            quoted(text)
        );
        Ok(Self(tag))
    }
}

impl std::ops::Deref for Tag {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
