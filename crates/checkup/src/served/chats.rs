//! The chats on which a server's distance from the baseline is measured.

use pairproof_abi::{Message, Prompt};
use pairproof_canon::json::{self, Value};
use pairproof_canon::{Result, error};
use pairproof_evidence::checkup::{GROUP, LONG_TEXT};
use pairproof_evidence::differences::CheckupPlan;
use pairproof_measure::measure::Question;

use crate::chats::Chat;
use crate::document::Document;
use crate::question::question;

/// The chats. The suite `serving` takes all of them.
pub const CHAT_FILE: &str = include_str!("../../material/serving.jsonl");
/// How many chats are enough for a divergence. Agreement takes them all.
const FOR_DIVERGENCE: usize = 104;
/// What is asked after the long document.
const ABOUT_DOCUMENT: [&str; 8] = [
    "How does the story above begin? Retell its opening.",
    "Describe the main people in the text above.",
    "Summarize the text above in a paragraph.",
    "Name the places that the text above mentions, and say what happens at each.",
    "Quote the first two sentences of the text above.",
    "List the locks that the text above mentions, with their codes.",
    "What happens in the middle of the text above? Give some details.",
    "Write a short letter from one of the people in the text above.",
];

/// The questions that a plan stands for.
pub fn questions(plan: &CheckupPlan) -> Result<Vec<Question>> {
    let served = plan.served.ok_or_else(|| error!("it is no check-up of a server"))?;
    let has = |kind: &str| plan.chats.iter().any(|it| it == kind);
    let mut chats = CHAT_FILE
        .lines()
        .map(|it| json::from_slice(it.as_bytes()))
        .collect::<Result<Vec<Chat>, _>>()?;
    chats.retain(|chat| match &*chat.kind {
        "system" => has("system"),
        "turns" => has("history"),
        // An answer of a word or two says little about a divergence.
        "short" => !served.has_probabilities,
        _ => true,
    });
    let count = if served.has_probabilities { FOR_DIVERGENCE } else { chats.len() };
    let open = |id: &str, turns: Vec<Message>, group: &str| {
        let mut question = question(id, Prompt::Chat(turns), "", &[(GROUP, group)])?;
        question.case.expected = Value::Null;
        question.request.is_long = group == LONG_TEXT;
        Ok(question)
    };
    let short = (0..count)
        .map(|at| &chats[at * chats.len() / count])
        .map(|it| open(&it.id, it.messages.clone(), &it.kind));
    let text = Document::of(plan.pieces)?.text;
    let long = (1..).zip(ABOUT_DOCUMENT).filter(|_| plan.tokens > 0).map(|(number, asked)| {
        open(
            &format!("long-{number}"),
            vec![Message::new("user", &format!("{text}\n\n{asked}"))],
            LONG_TEXT,
        )
    });
    short.chain(long).collect()
}
