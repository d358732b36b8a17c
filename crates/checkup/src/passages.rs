//! Short passages of prose, code and other languages.

use pairproof_abi::Prompt;
use pairproof_canon::{Result, json};
use pairproof_evidence::checkup::GROUP;
use pairproof_measure::measure::Question;
use serde::Deserialize;

use crate::question::question;

/// The files of passages, each with its kind of material. The suite `fidelity` takes all of them, whole.
pub const PASSAGE_FILES: [(&str, &str); 3] = [
    ("prose", include_str!("../material/english.jsonl")),
    ("code", include_str!("../material/technical.jsonl")),
    ("languages", include_str!("../material/languages.jsonl")),
];
/// How many passages are taken from each file.
const EACH: usize = 36;
/// About how many of a passage's bytes are the prompt, and how many are taken in all.
const BYTES: (usize, usize) = (16, 300);

#[derive(Deserialize)]
struct Passage {
    id: String,
    text: String,
}

/// The beginnings of passages that are spread evenly over each file.
pub(crate) fn questions() -> Result<Vec<Question>> {
    let mut all = Vec::new();
    for (group, file) in PASSAGE_FILES {
        let lines = Vec::from_iter(file.lines());
        for at in 0..EACH {
            let Passage { id, text } = json::from_slice(lines[at * lines.len() / EACH].as_bytes())?;
            let text = &text[..boundary(&text, BYTES.1)];
            let (prompt, expected) = text.split_at(boundary(text, BYTES.0));
            all.push(question(&id, Prompt::Text(prompt.to_owned()), expected, &[(GROUP, group)])?);
        }
    }
    Ok(all)
}

/// A place near `wanted` at which a text can be cut: before white space, if there is any nearby.
fn boundary(text: &str, wanted: usize) -> usize {
    let start = text.floor_char_boundary(wanted);
    let near = text[start..].char_indices().take(16).find(|(at, letter)| {
        letter.is_whitespace() && !text[..start + at].ends_with(char::is_whitespace)
    });
    near.map_or(start, |(at, _)| start + at)
}
