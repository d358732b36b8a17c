//! From each side's answers to the files of a captured request.

use pairproof_canon::{Context, Digest, Result, files, json};
use pairproof_evidence::captured::{HostContext, PAYLOAD_LIMIT, Policy, Run, Source};
use pairproof_evidence::derived::{self, Extract};

use super::drive::Driver;
use super::measure::Conditions;
use super::session::{Answered, Described, ModelName};
use super::task::Task;
use crate::captured_request::{self, RunOrigin};
use crate::folder::Written;
use crate::{Side, Sides, describe};

/// The bytes of a record's keys, apart from those of its case.
const RECORD_KEYS: usize = 80;

/// What is doubtful about such runs. Fails now if they could not be published.
pub(super) fn foresee(
    task: &Task,
    models: &Sides<ModelName>,
    described: Sides<&Described>,
) -> Result<Vec<String>> {
    policy(task, described)?;
    let contexts = contexts(task, models, described);
    check_size(task, &contexts)?;
    Ok(describe::host::caveats(Sides::new(|side| &contexts[side])))
}

/// Each task's name, and the files of its request.
pub(super) fn requests<'t>(
    tasks: impl Iterator<Item = &'t Task>,
    models: &Sides<ModelName>,
    answers: &Sides<Vec<Answered>>,
) -> Result<Vec<(String, Written)>> {
    let named = |(index, task): (usize, &Task)| {
        Ok((task.name.clone(), request(task, models, Sides::new(|side| &answers[side][index]))?))
    };
    tasks.enumerate().map(named).collect()
}

fn request(task: &Task, models: &Sides<ModelName>, answers: Sides<&Answered>) -> Result<Written> {
    let described = Sides::new(|side| &answers[side].described);
    let policy = policy(task, described)?;
    let contexts = contexts(task, models, described);
    let runs = Sides::try_parallel(|side| {
        run(task, &policy, side, &models[side], &contexts[side], answers[side])
    })?;
    captured_request::files(&runs, &policy)
}

/// The task's policy for these sides, unless they cannot be compared.
fn policy(task: &Task, described: Sides<&Described>) -> Result<Policy> {
    let has_same_tokens = described.baseline.tokens == described.subject.tokens;
    for measure in &task.measures {
        measure.check_sides(described.map(|it| &it.settings), has_same_tokens)?;
    }
    task.bound_policy(described.map(|it| it.tokenizer))
}

fn contexts(
    task: &Task,
    models: &Sides<ModelName>,
    described: Sides<&Described>,
) -> Sides<HostContext> {
    let mut contexts = Sides::new(|side| HostContext {
        task: task.name.clone(),
        model: models[side].label.clone(),
        provider: described[side].provider.clone(),
        provider_version: described[side].provider_version.clone(),
        configuration: task.configuration.clone(),
        settings: described[side].settings.clone(),
        isolation: described[side].isolation,
        warnings: described[side].warnings.clone(),
        doubts: described[side].doubts.clone(),
    });
    contexts.baseline.doubts.extend(task.doubts.iter().cloned());
    contexts.subject.warnings.extend(task.tokenization_warning(described.map(|it| &*it.tokens)));
    contexts
}

/// Fails now if the results, even without any output, could not be stored after the run.
fn check_size(task: &Task, contexts: &Sides<HostContext>) -> Result<()> {
    let context = Sides::try_new(|side| json::to_vec(&contexts[side]).map(|bytes| bytes.len()))?;
    let measured: usize = task.measures.iter().map(|measure| measure.fixed_size()).sum();
    let each = context.baseline.max(context.subject) + RECORD_KEYS + measured;
    let mut size = task.questions.len() * each;
    size += json::to_vec(&task.raw_expected)?.len();
    for case in task.cases() {
        size += json::to_vec(case)?.len();
    }
    let fits = files::check_size(size as u64, PAYLOAD_LIMIT).within("each side's results would be");
    fits.hint("use `--limit`, or fewer `--shots`")
}

fn origin(side: Side, model: &ModelName) -> Result<RunOrigin> {
    let source = Source { name: "pairproof".parse()?, version: env!("CARGO_PKG_VERSION").parse()? };
    Ok(RunOrigin { name: side.name().parse()?, source, model: model.digest, file: None })
}

fn run(
    task: &Task,
    policy: &Policy,
    side: Side,
    model: &ModelName,
    context: &HostContext,
    answered: &Answered,
) -> Result<Run> {
    let origin = origin(side, model)?;
    let conditions = Conditions {
        side,
        origin: &origin,
        configuration: Digest::of_json(&task.configuration)?,
        tokenizer: answered.described.tokenizer,
    };
    let answers = Driver::of(task).by_question(0..task.questions.len(), answered);
    let rule = task.data.as_ref().and_then(|data| data.extract.as_deref());
    let rule = rule.map(Extract::new).transpose()?;
    let mut records = Vec::new();
    for (index, case) in task.cases().enumerate() {
        let is_reused = answers.iter().flat_map(|of_measure| of_measure[index]).any(|it| it.reused);
        let mut record = captured_request::record(case, context.to_context(is_reused)?);
        for (measure, answers) in task.measures.iter().zip(&answers) {
            measure.record(answers[index], &conditions, &mut record)?;
        }
        if let Some(rule) = &rule {
            derived::extract_into(&mut record, rule, task.raw_expected.get(index));
        }
        derived::score_into(&mut record, &policy.metrics)?;
        records.push(record);
    }
    for (measure, answers) in task.measures.iter().zip(&answers) {
        measure.conclude(answers, side, &mut records)?;
    }
    let mut run = captured_request::run(origin, records, policy)?;
    task.data.iter().try_for_each(|data| data.record_in(&mut run)).map(|()| run)
}
