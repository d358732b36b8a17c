//! From each side's results to the files of a captured request.

use pairproof_abi::Mode;
use pairproof_canon::json::{Map, Value};
use pairproof_canon::{Digest, Result};
use pairproof_evidence::captured::{Case, HostContext, Likelihood, Policy, Record, Run, Source};
use pairproof_runner::{Event, Model, Observer};
use serde::{Deserialize, Serialize};

use super::folder::{Written, captured_request};
use super::plan::Plan;
use super::side::{Described, Results};
use crate::{Side, Sides};

/// What evidence says of a model.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Named {
    pub(super) label: String,
    pub(super) digest: Digest,
}

impl Named {
    pub(super) fn of(model: &Model) -> Self {
        Self { label: model.label.clone(), digest: model.digest }
    }
}

/// Says now what is doubtful about such runs, and fails if they could not be published.
pub(super) fn preview(
    plan: &Plan,
    models: &Sides<Named>,
    described: Sides<&Described>,
    observer: &dyn Observer,
) -> Result<()> {
    let (_, contexts) = settle(plan, models, described)?;
    let contexts = Sides::new(|side| &contexts[side]);
    plan.check_size(contexts)?;
    HostContext::caveats(contexts).iter().for_each(|caveat| observer.event(Event::Warning(caveat)));
    Ok(())
}

pub(super) fn request(
    plan: &Plan,
    models: &Sides<Named>,
    results: &Sides<Results>,
) -> Result<Written> {
    let (policy, contexts) = settle(plan, models, Sides::new(|side| &results[side].described))?;
    let runs = Sides::try_parallel(|side| {
        build(plan, &contexts[side], side, models[side].digest, &results[side])
    })?;
    captured_request(&runs, &policy)
}

fn settle(
    plan: &Plan,
    models: &Sides<Named>,
    described: Sides<&Described>,
) -> Result<(Policy, Sides<HostContext>)> {
    let mut contexts = Sides::new(|side| HostContext {
        task: plan.task.clone(),
        model: models[side].label.clone(),
        provider: described[side].provider.clone(),
        provider_version: described[side].provider_version.clone(),
        configuration: plan.configuration.clone(),
        settings: described[side].settings.clone(),
        isolation: described[side].isolation,
        warnings: described[side].warnings.clone(),
        doubts: described[side].doubts.clone(),
    });
    contexts.baseline.doubts.extend(plan.doubts.iter().cloned());
    contexts.subject.warnings.extend(plan.tokenization_warning(described.map(|it| &*it.tokens)));
    let binding = plan.binding(described.map(|it| it.tokenizer))?;
    Ok((plan.policy.complete(Some(binding))?, contexts))
}

fn build(
    plan: &Plan,
    context: &HostContext,
    side: Side,
    artifact: Digest,
    results: &Results,
) -> Result<Run> {
    let source = Source { name: "pairproof".parse()?, version: env!("CARGO_PKG_VERSION").parse()? };
    let configuration_digest = plan.configuration_digest()?;
    let of_mode = |likelihood: bool, index: usize| {
        let mode = plan.modes.iter().position(|mode| (*mode == Mode::Likelihood) == likelihood)?;
        Some(&results.scored[mode][index].outcome)
    };
    let likelihood = |case: &Case, (logprob_sum, token_count): (f64, u64)| -> Result<_> {
        Ok(Likelihood {
            artifact_digest: Some(artifact),
            basis: Default::default(),
            configuration_digest,
            input_digest: Digest::of_json(&case.input)?,
            logprob_sum: logprob_sum.into(),
            reference_digest: Digest::of_json(&case.expected)?,
            service_identity_digest: None,
            source: source.clone(),
            token_count: token_count.into(),
            tokenizer_digest: results.described.tokenizer,
            utf8_byte_count: (case.expected.as_str().map_or(0, str::len) as u64).into(),
        })
    };
    let record = |(index, (case, _)): (usize, &(Case, _))| {
        let scored = of_mode(true, index).and_then(|it| it.logprob_sum.zip(it.token_count));
        let generated = of_mode(false, index).cloned().unwrap_or_default();
        let reused = results.scored.iter().any(|of_mode| of_mode[index].reused);
        Ok(Record {
            context: context.to_context(
                generated.thinking.as_deref(),
                generated.cut_off,
                reused,
            )?,
            error: None,
            expected: case.expected.clone(),
            id: case.id.clone(),
            input: case.input.clone(),
            likelihood: scored.map(|scored| likelihood(case, scored)).transpose()?,
            metadata: case.metadata.clone(),
            output: generated.output.map_or(Value::Null, Value::String),
            scores: Map::default(),
        })
    };
    Ok(Run {
        artifact_digest: Some(artifact),
        format: Default::default(),
        records: plan.cases.iter().enumerate().map(record).collect::<Result<_>>()?,
        run_id: side.name().parse()?,
        score_provenance: Map::default(),
        service_identity: None,
        source,
        source_digest: None,
    })
}
