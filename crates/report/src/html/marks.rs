//! Two outputs, cut to fit, with what differs between them marked.

use pairproof_canon::text::shortened;
use pairproof_evidence::{Side, Sides};
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// The characters that are shown of an output, and how many of them precede its first difference.
const LENGTH: usize = 1000;
const LEAD: usize = 200;

/// Runs of text, and whether each is marked.
pub(super) type Runs = Vec<(bool, String)>;

pub(super) fn marked(outputs: Sides<Option<&str>>) -> Sides<Option<Runs>> {
    let Some(texts) = outputs.both() else {
        return Sides::new(|side| Some(vec![(false, shortened(outputs[side]?, LENGTH).into())]));
    };
    let shared =
        texts.baseline.chars().zip(texts.subject.chars()).take_while(|(a, b)| a == b).count();
    let is_far = shared + LEAD > LENGTH && texts.baseline != texts.subject;
    let texts = texts.map(|text| match text.char_indices().nth(shared.saturating_sub(LEAD)) {
        Some((start, _)) if is_far => format!("…{}", shortened(&text[start..], LENGTH)),
        _ => shortened(text, LENGTH).into_owned(),
    });
    let words = Sides::new(|side| words(&texts[side]));
    let steps = capture_diff_slices(Algorithm::Myers, &words.baseline, &words.subject);
    Sides::new(|side| {
        let mut runs = Runs::new();
        for (at, step) in steps.iter().enumerate() {
            let range = if side == Side::Baseline { step.old_range() } else { step.new_range() };
            let text = words[side][range].concat();
            // A space that two different phrases happen to share would only chop them up.
            let is_marked =
                step.tag() != DiffTag::Equal || (text == " " && at > 0 && at + 1 < steps.len());
            match runs.last_mut() {
                Some((was_marked, run)) if *was_marked == is_marked => run.push_str(&text),
                _ if text.is_empty() => {}
                _ => runs.push((is_marked, text)),
            }
        }
        Some(runs)
    })
}

/// Two texts that part after so many bytes, with all that follows marked.
pub(super) fn marked_from(texts: Sides<&str>, at: usize) -> Sides<Option<Runs>> {
    texts.map(|text| {
        let (before, after) = text.split_at_checked(at)?;
        Some(vec![(false, ending(before, LENGTH - LEAD)), (true, shortened(after, LEAD).into())])
    })
}

/// The text's last so many characters: a prompt's own question comes after its worked examples.
pub(super) fn ending(text: &str, length: usize) -> String {
    match text.char_indices().nth_back(length) {
        Some((at, letter)) => format!("…{}", &text[at + letter.len_utf8()..]),
        None => text.to_owned(),
    }
}

/// Words, and each other character by itself. From U+0E00 on, most scripts have no spaces.
fn words(text: &str) -> Vec<&str> {
    let joins = |letter: char| letter.is_alphanumeric() && letter < '\u{e00}';
    let (mut words, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let end = rest.find(|letter| !joins(letter)).unwrap_or(rest.len()).max(first.len_utf8());
        let word;
        (word, rest) = rest.split_at(end);
        words.push(word);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(baseline: &str, subject: &str) -> Sides<String> {
        let run =
            |(is_marked, text): (bool, String)| if is_marked { format!("[{text}]") } else { text };
        let outputs = Sides { baseline, subject }.map(Some);
        marked(outputs).map(|runs| runs.unwrap().into_iter().map(run).collect())
    }

    #[test]
    fn whole_words_and_lone_spaces_are_marked() {
        let Sides { baseline, subject } = shown("It is 42 red apples.", " It is 41 green apples");
        assert_eq!([baseline, subject], ["It is [42 red] apples[.]", "[ ]It is [41 green] apples"]);
        assert_eq!(shown("答案是四", "答案是五").subject, "答案是[五]");
    }

    #[test]
    fn a_late_difference_is_still_in_view() {
        let start = "é same".repeat(1000);
        let subject = shown(&format!("{start} yes"), &format!("{start} no")).subject;
        assert!(subject.starts_with('…') && subject.ends_with("same [no]"), "{subject}");
    }
}
