//! One reply of a judge, and how it is read.

use std::sync::LazyLock;

use pairproof_canon::Digest;
use regex::Regex;
use serde::{Deserialize, Serialize};

/// What a judge chooses between.
pub const LETTERS: [&str; 2] = ["A", "B"];

/// A line that gives a letter and nothing against it. "A good answer…" and "Answer A is wrong" give none.
static VERDICT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let lead =
        r"(?i:(?:the|my|final|better|best|correct|answer|option|choice|verdict|winner|is)\b[:\s]*)";
    let better = r"\s+is\s+(?:the\s+)?(?:better|best)\b";
    Regex::new(&format!(r"^(?:{lead}*([AB])(?:\.?$|\.\s|{better})|([AB])\s*[:,;–—-]\s|([ab])\.?$)"))
        .ok()
});

/// What a judge made of one prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JudgeReply {
    /// What the judge wrote. A model's files write nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Whether the text ended before the judge had finished.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
    /// The probability of each of the [`LETTERS`], if the judge gives those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probabilities: Option<[f64; 2]>,
    /// Why the request failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// A reply as the evidence holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vote {
    /// The digest of the prompt.
    pub prompt: Digest,
    /// What the judge made of it.
    pub reply: JudgeReply,
    /// What [`JudgeReply::for_first`] gives.
    pub for_first: Option<f64>,
}

impl JudgeReply {
    /// How much of its vote goes to the first letter, from 0 to 1. `None` if the reply cannot be read.
    pub fn for_first(&self) -> Option<f64> {
        let share = |[first, second]: [f64; 2]| {
            (first.min(second) >= 0.0 && first + second > 0.0).then(|| first / (first + second))
        };
        match (&self.error, &self.text, self.probabilities) {
            (Some(_), ..) => None,
            (_, None, probabilities) => share(probabilities?),
            (_, Some(_), None) => self.written(),
            // Probabilities count only if they bear out the letter that was written.
            (_, Some(_), Some(probabilities)) => {
                let written = self.written()?;
                let agrees = |it: &f64| written != 0.5 && (it - written).abs() <= 0.5;
                share(probabilities).filter(agrees).or(Some(written))
            }
        }
    }

    /// What the text says, on its first line or its last: 1 for the first letter, 0 for the second, ½ for a tie.
    pub fn written(&self) -> Option<f64> {
        let plain = self.text.as_ref()?.replace(['*', '`', '"', '\'', '#', '[', ']', '('], "");
        let plain = plain.replace(')', ".");
        let lines = Vec::from_iter(plain.lines().map(str::trim).filter(|it| !it.is_empty()));
        let first = read_line(lines.first()?);
        match (first, lines.last().filter(|_| !self.cut_off).and_then(|it| read_line(it))) {
            (Some(first), Some(last)) if first != last => None,
            (first, last) => first.or(last),
        }
    }
}

fn read_line(line: &str) -> Option<f64> {
    let line = line.trim_end_matches(['.', '!']);
    if line.eq_ignore_ascii_case("tie") {
        return Some(0.5);
    }
    let letter = VERDICT.as_ref()?.captures(line)?.iter().skip(1).flatten().next()?;
    Some(letter.as_str().eq_ignore_ascii_case(LETTERS[0]).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saying(text: &str) -> JudgeReply {
        JudgeReply { text: Some(text.to_owned()), ..JudgeReply::default() }
    }

    #[test]
    fn only_a_plain_verdict_is_read() {
        let first =
            ["A", " **A**.", "[[A]]", "(A)", "a", "A) It is right", "A: Paris", "Answer: A"];
        let second =
            ["The better answer is B.", "Answer B is better than A", "A is wrong.\nVerdict: B"];
        let neither =
            ["", "A good answer is short.", "Answer A is wrong", "Answer A: no", "AB", "A or B"];
        let contrary = ["A\nOn second thought:\nB", "A. No\nB. Yes", "I cannot decide.", "C"];
        for (texts, vote) in [
            (&first[..], Some(1.0)),
            (&second, Some(0.0)),
            (&["Tie."], Some(0.5)),
            (&neither, None),
            (&contrary, None),
        ] {
            texts.iter().for_each(|text| assert_eq!(saying(text).for_first(), vote, "{text}"));
        }
        assert_eq!(JudgeReply { cut_off: true, ..saying("Let me see.\nA") }.for_first(), None);
    }

    #[test]
    fn probabilities_refine_a_letter_and_never_replace_it() {
        let vote =
            |text| JudgeReply { probabilities: Some([0.375, 0.125]), ..saying(text) }.for_first();
        assert_eq!(["A", "B", "Hm"].map(vote), [Some(0.75), Some(0.0), None]);
    }
}
