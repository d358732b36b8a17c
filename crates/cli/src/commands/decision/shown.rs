//! How the commands on decisions show one.

use pairproof_canon::Digest;
use pairproof_canon::text::printable;
use pairproof_engine::decision::{Explanation, Verdict};

use crate::console::{self, Tone};

/// The exit code for a decision that fails an integrity check.
pub(super) const ALTERED: u8 = 6;

pub(crate) fn explained(explanation: &Explanation) -> String {
    let (tone, word) = match explanation.verdict {
        Verdict::Allow => (Tone::Good, "ALLOW"),
        Verdict::RequireConfirmation => (Tone::Unsure, "CONFIRMATION REQUIRED"),
        Verdict::Abstain => (Tone::Bad, "REFUSED"),
    };
    console::toned_headline(tone, word, &explanation.summary) + &grounds(explanation)
}

/// An explanation's reasons and details.
pub(crate) fn grounds(explanation: &Explanation) -> String {
    let reasons: String =
        explanation.reasons.iter().map(|reason| format!("  - {}\n", printable(reason))).collect();
    let approvers = (!explanation.approvers.is_empty())
        .then(|| ("approvers".to_owned(), explanation.approvers.join(", ")));
    let details: Vec<_> =
        approvers.into_iter().chain(briefing(explanation.details.clone())).collect();
    reasons + &console::facts(&details)
}

pub(crate) fn signer_shown(signer: Digest, was_demanded: bool) -> String {
    match was_demanded {
        true => signer.to_string(),
        false => format!("{signer}, which only `--signer` checks against a key that you know"),
    }
}

/// Puts first what a gate recorded for an approver, under plain names.
pub(crate) fn briefing(details: Vec<(String, String)>) -> Vec<(String, String)> {
    const PARTS: [&str; 3] = ["model", "finding", "warning"];
    let rename = |(name, value): (String, String)| {
        let binding = value.split_once(" = ").filter(|_| name == "bound");
        match binding.and_then(|(key, text)| Some((key.split_once('.')?.0, text))) {
            Some((part, text)) if PARTS.contains(&part) => (part.to_owned(), text.to_owned()),
            _ => (name, value),
        }
    };
    let mut details: Vec<_> = details.into_iter().map(rename).collect();
    details
        .sort_by_key(|(name, _)| PARTS.iter().position(|part| part == name).unwrap_or(PARTS.len()));
    details
}
