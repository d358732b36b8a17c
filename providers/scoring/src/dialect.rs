//! The ways in which models mark their reasoning. Each is rewritten to a `<think>` block.

use pairproof_abi::Completion;
use pairproof_abi::agreement::GivenAnswer;

use crate::Tokenizer;

const OPEN: &str = Completion::TAGS[0];
const CLOSE: &str = Completion::TAGS[1];

#[derive(PartialEq)]
pub(crate) struct Dialect {
    /// The tokens that mark reasoning in this dialect, which are kept when text is decoded.
    markers: &'static [&'static str],
    /// What comes before reasoning.
    start: &'static str,
    /// What comes between reasoning and the answer.
    end: &'static str,
    /// What begins a reply that has no reasoning.
    direct: &'static str,
}

/// The dialect of Qwen3 and DeepSeek-R1, and of any model without markers.
static THINK: Dialect =
    Dialect { markers: &Completion::TAGS, start: "<think>\n", end: "\n</think>\n\n", direct: "" };
static MISTRAL: Dialect =
    Dialect { markers: &["[THINK]", "[/THINK]"], start: "[THINK]", end: "[/THINK]", direct: "" };
static GEMMA: Dialect = Dialect {
    markers: &["<|channel>", "<channel|>"],
    start: "<|channel>thought\n",
    end: "\n<channel|>",
    direct: "",
};
/// The dialect of gpt-oss: messages that each name a channel.
static HARMONY: Dialect = Dialect {
    markers: &["<|channel|>", "<|message|>", "<|end|>"],
    start: "<|channel|>analysis<|message|>",
    end: "<|end|><|start|>assistant<|channel|>final<|message|>",
    direct: "<|channel|>final<|message|>",
};

impl Dialect {
    pub(crate) fn of(tokenizer: &dyn Tokenizer) -> &'static Self {
        let is_spoken = |it: &&Self| it.markers.iter().all(|name| tokenizer.id(name).is_some());
        [&THINK, &MISTRAL, &GEMMA, &HARMONY].into_iter().find(is_spoken).unwrap_or(&THINK)
    }

    pub(crate) fn has_marker(&self, name: &str) -> bool {
        self.markers.contains(&name)
    }

    /// Whether a rendered prompt leaves the model reasoning.
    pub(crate) fn opens(&self, prompt: &str) -> bool {
        Completion::opens_thinking(prompt) || prompt.trim_end().ends_with(self.start.trim_end())
    }

    /// What must come between a chat's prompt and an answer, unless one of them has it.
    pub(crate) fn lead_in(&self, prompt: &str, answer: &str) -> &'static str {
        let has_it = self.markers.iter().any(|marker| prompt.ends_with(marker))
            || answer.starts_with(self.markers[0]);
        if has_it { "" } else { self.direct }
    }

    /// Generated text, with its reasoning in a `<think>` block, which the prompt may have `opened`.
    pub(crate) fn tagged(&self, text: &str, opened: bool) -> String {
        if *self == HARMONY {
            return from_channels(text, opened);
        }
        let text = text.replace(self.start.trim_end(), OPEN);
        text.replace(self.markers[0], OPEN).replace(self.markers[1], CLOSE)
    }

    /// All that a model generated for this answer. Servers trim the white space around reasoning, so it
    /// is laid out as the model's chat template would.
    pub(crate) fn written_out(&self, answer: &GivenAnswer, opened: bool, is_chat: bool) -> String {
        let Some(thinking) = answer.thinking.as_deref().map(str::trim) else {
            return format!("{}{}", if is_chat { self.direct } else { "" }, answer.text);
        };
        let start = if opened { "" } else { self.start };
        match answer.is_thinking {
            true => format!("{start}{thinking}"),
            false => format!("{start}{thinking}{}{}", self.end, answer.text.trim_start()),
        }
    }
}

/// The final channel is the answer, and all before it is reasoning.
fn from_channels(text: &str, opened: bool) -> String {
    if !opened && !text.contains("<|channel|>") {
        return text.replace("<|message|>", "").replace("<|end|>", "");
    }
    let (mut thoughts, mut answer) = (Vec::new(), None);
    for (number, message) in text.split("<|end|>").enumerate() {
        match message.split_once("<|message|>") {
            Some((header, body)) if header.contains("<|channel|>final") => {
                answer = Some(body);
                break;
            }
            Some((_, body)) => thoughts.push(body),
            None => thoughts.extend((opened && number == 0).then_some(message)),
        }
    }
    let (start, thinking) = (if opened { "" } else { OPEN }, thoughts.join("\n\n"));
    match answer {
        Some(answer) if thoughts.is_empty() && !opened => answer.to_owned(),
        Some(answer) => format!("{start}{thinking}{CLOSE}{answer}"),
        None => format!("{start}{thinking}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_that_is_written_out_splits_into_itself() {
        for dialect in [&THINK, &MISTRAL, &GEMMA, &HARMONY] {
            for (thinking, text, opened) in [
                (None, "4", false),
                (Some("a\nb"), "4", false),
                (Some("a"), "4", true),
                (Some("a"), "", false),
            ] {
                let mut answer = GivenAnswer::default();
                (answer.thinking, answer.text) = (thinking.map(str::to_owned), text.to_owned());
                answer.is_thinking = text.is_empty();
                let tagged = dialect.tagged(&dialect.written_out(&answer, opened, true), opened);
                let found = Completion::split(&tagged, opened, &[]);
                assert_eq!(
                    (found.thinking.map(str::trim), found.answer),
                    (thinking, text),
                    "{tagged}"
                );
            }
        }
    }

    #[test]
    fn only_the_final_channel_is_an_answer() {
        let call = "<|channel|>analysis<|message|>Look.<|end|>assistant<|channel|>commentary to=f<|message|>{}";
        assert_eq!(HARMONY.tagged(call, false), "<think>Look.\n\n{}");
        assert_eq!(HARMONY.tagged("<|channel|>fin", false), "<think>");
    }
}
