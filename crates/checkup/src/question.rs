//! One question of the check-up, as the evidence holds it and as a provider is given it.

use pairproof_abi::{Prompt, Record};
use pairproof_canon::Result;
use pairproof_canon::json::{self, Map};
use pairproof_evidence::captured::Case;
use pairproof_measure::measure::Question;

/// A question whose `expected` text should follow its prompt.
pub(crate) fn question(
    id: &str,
    prompt: Prompt,
    expected: &str,
    metadata: &[(&str, &str)],
) -> Result<Question> {
    let metadata: Map<String> =
        metadata.iter().map(|(key, value)| (*key, (*value).to_owned())).collect();
    let case = Case {
        expected: expected.into(),
        id: id.parse()?,
        input: json::convert(&prompt)?,
        metadata: metadata.try_into()?,
    };
    Ok(Question::new(case, Record { id: id.to_owned(), prompt, target: None, image: None }))
}
