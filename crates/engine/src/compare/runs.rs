//! From a worker's outcomes to a captured run.

use pairproof_abi::{Mode, Outcome};
use pairproof_canon::json::{Map, Value};
use pairproof_canon::{Digest, Result};
use pairproof_evidence::captured::{Case, HostContext, Likelihood, Record, Run, Source};

use super::plan::Plan;
use crate::Side;

/// `outcomes` holds, for each mode, one outcome for each of the plan's cases.
pub(super) fn build(
    plan: &Plan,
    context: &HostContext,
    side: Side,
    artifact: Digest,
    tokenizer: Digest,
    outcomes: &[(Mode, Vec<Outcome>)],
) -> Result<Run> {
    let source = Source { name: "pairproof".parse()?, version: env!("CARGO_PKG_VERSION").parse()? };
    let configuration_digest = plan.configuration_digest()?;
    let of_mode = |likelihood: bool, index: usize| {
        outcomes.iter().find(|(mode, _)| (*mode == Mode::Likelihood) == likelihood)?.1.get(index)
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
            tokenizer_digest: tokenizer,
            utf8_byte_count: (case.expected.as_str().map_or(0, str::len) as u64).into(),
        })
    };
    let record = |(index, (case, _)): (usize, &(Case, _))| {
        let scored = of_mode(true, index).and_then(|it| it.logprob_sum.zip(it.token_count));
        let generated = of_mode(false, index).cloned().unwrap_or_default();
        Ok(Record {
            context: context.to_context(generated.thinking.as_deref(), generated.cut_off)?,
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
