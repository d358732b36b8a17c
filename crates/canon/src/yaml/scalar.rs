//! Unquoted scalars. YAML 1.1 decides their type, and they must then be spelled as in JSON, so that
//! no two YAML readers can take one document differently.

use std::sync::LazyLock;

use crate::json::{self, Value};
use crate::{Error, Result, error, text::quoted};
use regex_lite::Regex;

/// Everything that YAML 1.1 takes for something other than a string.
static NOT_A_STRING: LazyLock<Result<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?x)^(?:
            | ~ | null|Null|NULL | << | =
            | true|True|TRUE | false|False|FALSE | yes|Yes|YES | no|No|NO | on|On|ON | off|Off|OFF
            | [-+]? (?: 0b[01_]+ | 0x[0-9a-fA-F_]+ | 0[0-7_]* | [1-9][0-9_]* (?::[0-5]?[0-9])* )
            | (?: [-+]?[0-9][0-9_]*\.[0-9_]* | \.[0-9][0-9_]* ) (?:[eE][-+][0-9]+)?
            | [-+]?[0-9][0-9_]* (?::[0-5]?[0-9])+ \.[0-9_]*
            | [-+]?\.(?:inf|Inf|INF) | \.(?:nan|NaN|NAN)
            | [0-9]{4}-[0-9]{2}-[0-9]{2}
            | [0-9]{4}-[0-9]{1,2}-[0-9]{1,2} (?:[Tt]|[\x20\t]+) [0-9]{1,2}:[0-9]{2}:[0-9]{2}
              (?:\.[0-9]*)? (?:[\x20\t]*(?:Z|[-+][0-9]{1,2}(?::[0-9]{2})?))?
        )$",
    )
    .map_err(Error::new)
});

pub(super) fn plain(text: &str) -> Result<Value> {
    if !NOT_A_STRING.as_ref().map_err(Error::clone)?.is_match(text) {
        return Ok(text.into());
    }
    json::from_slice(text.as_bytes()).map_err(|_| match text {
        "" | "~" => error!("the value is empty"; hint: "write `null` if that is what you mean"),
        _ => error!(
            "{} has a special meaning in YAML", quoted(text);
            hint: "put text in quotes; spell numbers, `true`, `false` and `null` as in JSON"
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unambiguous_spellings_pass() {
        for text in
            ["", "~", "yes", "Off", "True", "010", "1_000", ".5", "1.", "+1", "1:30", "0x1f"]
        {
            assert!(plain(text).is_err(), "{text}");
        }
        assert!(plain("2025-01-31").is_err() && plain("2025-01-31T10:00:00Z").is_err());
        for text in ["1e-5", "1.0e5", "09", "1.2.3", "n", "yesterday", "a/b.json"] {
            assert_eq!(plain(text), Ok(text.into()));
        }
        assert_eq!(plain("1.5e+3"), Ok(Value::Number(1500.0.into())));
    }
}
