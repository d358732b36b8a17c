//! The probes of a server's features. `material/probes.jsonl` has all but those on the long document.

use std::collections::BTreeMap;

use pairproof_abi::{Message, Prompt};
use pairproof_canon::json::{self, Value};
use pairproof_canon::{Result, error};
use pairproof_evidence::differences::{CheckupPlan, ServedPlan};
use pairproof_evidence::served::{Probe, ProbeKind};
use pairproof_measure::measure::Question;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::document::Document;
use crate::question::question;

const FILE: &str = include_str!("../../material/probes.jsonl");
/// The most tokens of an answer, unless a probe has its own limit.
const ANSWER_TOKENS: usize = 96;
/// The most tokens of a short answer with the reasoning before it.
pub const WITH_REASONING: usize = 1024;
/// How many of the long document's facts are asked for.
const FACTS: usize = 4;
/// How many characters of a probe's last turn an example shows.
const SHOWN: usize = 80;

/// One probe as the file has it.
#[derive(Clone, Deserialize)]
struct Line {
    id: String,
    kind: ProbeKind,
    messages: Vec<Message>,
    #[serde(default)]
    request: BTreeMap<String, Box<RawValue>>,
    #[serde(default)]
    expected: serde_json::Value,
    /// Whether it is also asked as a stream.
    #[serde(default)]
    streamed: bool,
}

/// The most tokens of an answer to a probe that has no limit of its own.
pub(super) fn answer_tokens(served: ServedPlan) -> usize {
    if served.reasons { WITH_REASONING } else { ANSWER_TOKENS }
}

/// Every probe that a plan's sides may be asked, as the evidence holds it and as it is asked.
pub fn probes(plan: &CheckupPlan) -> Result<Vec<(Probe, Question)>> {
    let served = plan.served.ok_or_else(|| error!("it is no check-up of a server"))?;
    let lines = FILE.lines().map(|it| serde_json::from_str(it).map_err(|cause| error!("{cause}")));
    let mut lines: Vec<Line> = lines.collect::<Result<_>>()?;
    lines.extend(on_document(&Document::of(plan.pieces)?));
    lines.retain(|line| match line.kind {
        ProbeKind::Seeds => served.can_sample,
        ProbeKind::TopP => served.can_sample && served.can_narrow,
        ProbeKind::Length => served.can_limit,
        _ => true,
    });
    let mut all = Vec::new();
    for line in lines {
        let (probe, question) = ask(&line, served, false)?;
        let twin = Some(probe.id.clone());
        all.push((probe, question));
        if line.streamed {
            let (probe, question) =
                ask(&Line { id: format!("{}-streamed", line.id), ..line }, served, true)?;
            all.push((Probe { kind: ProbeKind::Stream, twin, ..probe }, question));
        }
    }
    Ok(all)
}

fn ask(line: &Line, served: ServedPlan, is_streamed: bool) -> Result<(Probe, Question)> {
    let mut question = question(&line.id, Prompt::Chat(line.messages.clone()), "", &[])?;
    let usual =
        [("temperature", "0".to_owned()), ("max_tokens", answer_tokens(served).to_string())];
    let usual = usual.into_iter().chain(is_streamed.then(|| ("stream", "true".to_owned())));
    let own = line.request.iter().map(|(name, it)| (&**name, it.get().to_owned()));
    question.request.parameters =
        usual.chain(own).map(|(name, it)| (name.to_owned(), it)).collect();
    question.request.is_long = line.kind == ProbeKind::Long;

    let tools = line.messages[0].tools.as_deref();
    let parameters = question
        .request
        .parameters
        .iter()
        .map(|(name, it)| (&**name, &**it))
        .chain(tools.map(|it| ("tools", it)));
    let request =
        parameters.map(|(name, it)| Ok((name, json::from_slice::<Value>(it.as_bytes())?)));
    let texts = line.messages.iter().map(|turn| &*turn.content).chain(tools);
    let asked =
        line.messages.iter().rfind(|turn| turn.role == "user").map_or("", |turn| &turn.content);
    let probe = Probe {
        id: line.id.clone(),
        kind: line.kind,
        question: asked.rsplit("\n\n").next().unwrap_or(asked).chars().take(SHOWN).collect(),
        request: request.collect::<Result<_>>()?,
        expected: json::convert(&line.expected)?,
        words: texts.flat_map(str::split_whitespace).count(),
        twin: None,
    };
    Ok((probe, question))
}

/// Questions about facts at several depths, and one after the first fact alone.
fn on_document(Document { text, facts, .. }: &Document) -> Vec<Line> {
    let alone = facts.first().map(|fact| (fact.sentence.trim(), fact));
    let spread =
        facts.iter().step_by(facts.len().div_ceil(FACTS).max(1)).map(|fact| (&**text, fact));
    let line = |(number, (text, fact)): (usize, (&str, &crate::document::Fact))| Line {
        id: format!("long-prompt-{number}"),
        kind: ProbeKind::Long,
        messages: vec![Message::new(
            "user",
            &format!("{text}\n\nWhat is the code for the lock on the {}?", fact.thing),
        )],
        request: BTreeMap::new(),
        expected: fact.answer.trim().into(),
        streamed: false,
    };
    alone.into_iter().chain(spread).enumerate().map(line).collect()
}
