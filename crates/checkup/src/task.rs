//! The check-up as a task.

use pairproof_abi::Prompt;
use pairproof_canon::Result;
use pairproof_evidence::captured::{DataContext, Policy};
use pairproof_evidence::differences::{CauseKind, ComparisonFacts, Difference};
use pairproof_evidence::metrics::{Descriptor, USUAL_MARGIN};
use pairproof_measure::measure::{Findings, Measurement, Question};
use pairproof_measure::task::{Task, TaskPolicy, configuration};

use crate::question::question;

/// The task's name, which `--suite` takes too.
pub const NAME: &str = "checkup";

/// A task on these questions, judged by one metric.
pub(crate) fn task(
    questions: Vec<Question>,
    measures: Vec<Measurement>,
    (metric, margin): (&Descriptor, f64),
    facts: ComparisonFacts,
) -> Result<Task> {
    let is_chat = questions.iter().any(|it| matches!(it.record.prompt, Prompt::Chat(_)));
    let shape = match facts.probes.is_empty() {
        true => "model-written passages, chats and stretches of a long text",
        false => "model-written chats",
    };
    let data = DataContext {
        source: Some(format!("pairproof://{NAME}")),
        recipe: [("name", NAME.into())].into_iter().collect(),
        tasks: 1,
        ..DataContext::default()
    };
    Ok(Task {
        name: NAME.to_owned(),
        configuration: configuration(is_chat, 0, &measures)?,
        policy: TaskPolicy::pinned(Policy::new(vec![metric.entry(margin, false)?])?, &questions)?,
        questions,
        measures,
        doubts: Vec::new(),
        data: Some(data),
        raw_expected: Vec::new(),
        facts,
        looks: None,
        shape: shape.to_owned(),
    })
}

/// The task of a check-up that ends with its exact checks. A pack needs records, and the format's own
/// decision should not be a pass, so each kind of exact check is a record that is right or wrong.
pub(crate) fn of_findings(differences: &[Difference], facts: ComparisonFacts) -> Result<Task> {
    use CauseKind::{Config, Context, Ending, Reasoning, Sampling, Template, Tokenizer};
    let record = |kind: CauseKind| {
        let prompt = Prompt::Text(format!("Do the exact checks of `{kind}` find a fault?"));
        question(&kind.to_string(), prompt, Findings::SOUND, &[])
    };
    let of_servers = CauseKind::ALLOWABLE
        .map(|it| it.0)
        .into_iter()
        .filter(|it| ![Config, Reasoning].contains(it));
    let kinds = match facts.probes.is_empty() {
        true => vec![Config, Context, Ending, Sampling, Template, Tokenizer],
        false => of_servers.collect(),
    };
    let questions = kinds.into_iter().map(record);
    let faults = differences.iter().filter(|it| it.is_regression());
    let findings = Findings { faulty: faults.map(|it| it.cause.kind.to_string()).collect() };
    let metric = (Descriptor::demand("exact_match")?, USUAL_MARGIN);
    task(questions.collect::<Result<_>>()?, vec![Measurement::Findings(findings)], metric, facts)
}
