//! Finding the answer in generated text, the same way in every provider.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// Generated text, split into reasoning and answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion<'a> {
    /// The inside of a `<think>` block that came before the answer.
    pub thinking: Option<&'a str>,
    /// The rest, up to the first stop string that is not inside a `<think>` block.
    pub answer: &'a str,
    /// Whether a stop string ended the answer.
    pub stopped: bool,
}

impl<'a> Completion<'a> {
    /// The tags around reasoning. The tags must survive when special tokens are dropped from the text.
    pub const TAGS: [&'static str; 2] = [OPEN, CLOSE];

    /// Whether a rendered prompt leaves the model inside a `<think>` block.
    pub fn opens_thinking(prompt: &str) -> bool {
        prompt.trim_end().ends_with(OPEN)
    }

    /// Splits `text`, which starts inside a `<think>` block if `opened`.
    pub fn split(text: &'a str, opened: bool, stops: &[String]) -> Self {
        let block = if opened { Some(text) } else { text.trim_start().strip_prefix(OPEN) };
        let (thinking, rest) =
            match block.map(|block| block.split_once(CLOSE).unwrap_or((block, ""))) {
                // The blank line after the block belongs to it, so a stop at "\n" does not fire there.
                Some((thinking, rest)) => (Some(thinking), rest.trim_start()),
                None => (None, text),
            };
        let end = first_stop(rest, stops);
        Self { thinking, answer: &rest[..end.unwrap_or(rest.len())], stopped: end.is_some() }
    }
}

fn first_stop(text: &str, stops: &[String]) -> Option<usize> {
    let mut start = 0;
    loop {
        let rest = &text[start..];
        let stop = stops.iter().filter_map(|stop| rest.find(stop.as_str())).min()?;
        match rest.find(OPEN).filter(|open| *open <= stop) {
            Some(open) => start += open + rest[open..].find(CLOSE)? + CLOSE.len(),
            None => return Some(start + stop),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_string_inside_reasoning_does_not_end_the_answer() {
        let stops = ["\n".to_owned(), "Q:".to_owned()];
        for (text, opened, thinking, answer, stopped) in [
            (" 4 Q: next\n", false, None, " 4 ", true),
            ("<think>a\nb", false, Some("a\nb"), "", false),
            ("<think>a\nb</think>\n\n4\nmore", false, Some("a\nb"), "4", true),
            ("a\nb</think>\n\n4", true, Some("a\nb"), "4", false),
            ("so <think>\n</think>4\n", false, None, "so <think>\n</think>4", true),
        ] {
            assert_eq!(
                Completion::split(text, opened, &stops),
                Completion { thinking, answer, stopped }
            );
        }
    }
}
