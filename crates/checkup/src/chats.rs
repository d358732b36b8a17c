//! Chats of one and many turns, with system prompts, tools, reasoning, code and other scripts.

use pairproof_abi::{Message, Prompt};
use pairproof_canon::{Result, error, json};
use pairproof_evidence::checkup::{CHATS, GROUP};
use pairproof_evidence::differences::probes::Part;
use pairproof_measure::measure::Question;
use serde::Deserialize;

use crate::question::question;

const FILE: &str = include_str!("../material/chats.jsonl");

/// The kind of chat whose questions ask for so little that an answer to them should finish.
pub(crate) const BRIEF: &str = "brief";
/// Each kind of chat, with what a template must render for it, and the context that it is sure to fit.
pub(crate) const KINDS: [(&str, &[Part], u64); 5] = [
    (BRIEF, &[Part::Question], 1024),
    ("plain", &[Part::Question], 1024),
    ("system", &[Part::System], 1024),
    ("history", &[Part::History], 1024),
    ("tools", &[Part::Tools, Part::Call, Part::Result], 2048),
];

#[derive(Deserialize)]
pub(crate) struct Chat {
    pub(crate) id: String,
    pub(crate) kind: String,
    pub(crate) messages: Vec<Message>,
}

/// The chats of these kinds, each with its kind. A chat's last turn is what is scored.
pub(crate) fn questions(kinds: &[String]) -> Result<Vec<(String, Question)>> {
    let mut all = Vec::new();
    for line in FILE.lines() {
        let Chat { id, kind, mut messages } = json::from_slice(line.as_bytes())?;
        let expected = messages.last().ok_or_else(|| error!("a chat is empty"))?.spelled();
        messages.pop_if(|reply| reply.tool_calls.is_empty());
        if kinds.contains(&kind) {
            all.push((kind, question(&id, Prompt::Chat(messages), &expected, &[(GROUP, CHATS)])?));
        }
    }
    Ok(all)
}
