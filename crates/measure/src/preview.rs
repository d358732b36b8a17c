//! Showing a task's first record before anything is scored, so that a wrong layout is seen at once.

use pairproof_abi::Prompt;
use pairproof_canon::text::{counted, listed, quoted};
use pairproof_canon::{Event, Observer, json};
use pairproof_evidence::Side;

use crate::measure::Measurement;
use crate::task::Task;

/// How many characters of a long text are shown from its start, and from its end.
const ENDS: (usize, usize) = (120, 360);

/// Shows a task's first record. `rendered` is its prompt after the baseline's chat template, if known.
pub fn show(task: &Task, rendered: Option<&str>, observer: &dyn Observer) {
    let Some(first) = task.questions.first() else { return };
    if task.facts.checkup.is_some() {
        let text = format!(
            "The check-up has {} of {}.",
            counted(task.questions.len(), "record"),
            task.shape
        );
        return observer.event(Event::Note(&text));
    }
    let first = first.of_sides.as_ref().map_or(first, |own| &own.baseline);
    let mut asked = task.measures[0].asks(first, None);
    asked.extend(asked.is_empty().then(|| first.record.clone()));
    let metrics = listed(task.policy.unbound.metrics.iter().map(|metric| &metric.name));
    let (name, count) = (quoted(&task.name), counted(task.questions.len(), "record"));
    let mut lines =
        vec![format!("{name} has {count} of {}, scored by {metrics}. The first:", task.shape)];
    match (rendered, &asked[0].prompt) {
        (Some(text), _) => lines.push(line("prompt", text)),
        (None, Prompt::Text(text)) => lines.push(line("prompt", text)),
        (None, Prompt::Chat(turns)) => {
            lines.extend(turns.iter().map(|turn| line(&turn.role, &turn.spelled())))
        }
    }
    for choice in asked.iter().filter(|_| asked.len() > 1) {
        if let (Prompt::Text(text), true) = (&choice.prompt, choice.prompt != asked[0].prompt) {
            lines.push(line("prompt", text));
        }
        lines.push(line("choice", choice.target.as_deref().unwrap_or_default()));
    }
    lines.push(match first.case.expected.as_str() {
        _ if asked.iter().any(|it| it.prompt != asked[0].prompt) => match &first.record.prompt {
            Prompt::Text(text) => line("right", text),
            Prompt::Chat(turns) => line("right", turns.last().map_or("", |turn| &turn.content)),
        },
        Some(text) => line("expected", text),
        None if matches!(task.measures[0], Measurement::Twice(_)) => {
            "  The baseline answers twice, and the subject once.".to_owned()
        }
        None if first.case.expected == json::Value::Null
            && matches!(task.measures[0], Measurement::Generation(_)) =>
        {
            "  Each side writes its own answer.".to_owned()
        }
        None if first.case.expected == json::Value::Null => {
            format!(
                "  The {} writes the answer.",
                task.measures[0].leader().unwrap_or(Side::Baseline)
            )
        }
        None => {
            format!("  any of     {}", json::to_string(&first.case.expected).unwrap_or_default())
        }
    });
    lines.iter().for_each(|line| observer.event(Event::Note(line)));
}

/// A labelled line of text, quoted so that a space at either end is visible.
fn line(label: &str, text: &str) -> String {
    let (count, (start, end)) = (text.chars().count(), ENDS);
    let part = |skip, take| text.chars().skip(skip).take(take).collect::<String>();
    match count > start + end {
        true => format!("  {label:9}  \"{}\" … \"{}\"", part(0, start), part(count - end, end)),
        false => format!("  {label:9}  \"{text}\""),
    }
}
