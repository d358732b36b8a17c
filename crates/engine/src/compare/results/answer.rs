//! The answer in an output that Pairproof scores itself.

use pairproof_abi::Completion;
use pairproof_canon::text::quoted;
use pairproof_canon::{Error, Result, ensure};
use regex_lite::Regex;

/// A rule that takes the answer from an output.
pub(in crate::compare) struct Extract {
    pub(super) name: String,
    pattern: Regex,
}

impl Extract {
    pub(in crate::compare) fn named(rule: &str) -> Result<Self> {
        ensure!(rule == "last_number", "there is no rule {}", quoted(rule); hint: "`--extract` takes last_number");
        // A minus after a digit or a letter is a hyphen, as in `3-4`.
        let number = r"(?:\B-)?(?:\d{1,3}(?:,\d{3})+\b|\d+|\B\.\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?";
        Ok(Self { name: rule.to_owned(), pattern: Regex::new(number).map_err(Error::new)? })
    }

    /// It is empty if the rule finds nothing.
    fn apply(&self, text: &str) -> String {
        let text = text.replace('−', "-").replace("-$", "-");
        self.pattern
            .find_iter(&text)
            .last()
            .map_or(String::new(), |it| it.as_str().replace(',', ""))
    }
}

/// What follows an output's reasoning, or what the rule finds there.
pub(super) fn of(output: &str, expected: Option<&str>, extract: Option<&Extract>) -> String {
    let [open, close] = Completion::TAGS;
    // Some chat templates open the block in the prompt.
    let is_opened = output.contains(close) && !output.contains(open);
    let answer = match expected.is_some_and(|expected| expected.contains(close)) {
        true => output,
        false => Completion::split(output, is_opened, &[]).answer,
    };
    extract.map_or_else(|| answer.to_owned(), |rule| rule.apply(answer))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_number_is_found_after_the_reasoning() {
        let rule = Extract::named("last_number").unwrap();
        for (output, answer) in [
            ("<think>1 + 1</think>\nIt costs $1,200.", "1200"),
            ("so 7</think>3-4", "4"),
            ("x = -0.5, or −.25", "-.25"),
            ("a debt of -$30", "-30"),
            ("1,2345", "2345"),
            ("1.2e3", "1.2e3"),
            ("<think>maybe 12", ""),
        ] {
            assert_eq!(of(output, None, Some(&rule)), answer, "{output}");
        }
    }
}
