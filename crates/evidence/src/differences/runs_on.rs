//! Whether the subject writes past the end of its turn, which an extracted answer does not show.

use pairproof_canon::text::{counted, grouped, quoted};

use super::{Runs, whole_answer};
use crate::Sides;
use crate::captured::Record;

/// What the usual templates end a turn with.
const ENDS: [&str; 8] = [
    "</s>",
    "<end_of_turn>",
    "<|end|>",
    "<|endoftext|>",
    "<|eot_id|>",
    "<|im_end|>",
    "<|im_start|>",
    "<｜end▁of▁sentence｜>",
];
const MARGIN: f64 = 0.02;

pub(super) fn past_its_turn(Runs { pairs, .. }: &Runs<'_>) -> Option<String> {
    let end = |record: &Record| {
        let answer = whole_answer(record)?;
        ENDS.into_iter().find(|end| answer.contains(end))
    };
    let counts = Sides::new(|side| pairs.iter().filter_map(|pair| end(pair[side])).count());
    let rise = (counts.subject as f64 - counts.baseline as f64) / pairs.len() as f64;
    let example = pairs.iter().find_map(|pair| end(pair.subject)).filter(|_| rise > MARGIN)?;
    Some(format!(
        "The subject does not stop where its turn ends: a marker such as {} is in {} of {}, and in {} of the baseline's.",
        quoted(example),
        grouped(counts.subject),
        counted(pairs.len(), "answer"),
        grouped(counts.baseline)
    ))
}
