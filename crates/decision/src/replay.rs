//! Making a decision again from its IR alone.

use pairproof_canon::json::{self, Value};
use pairproof_canon::{Context, Result, bail};

use crate::ir::Builder;
use crate::{Envelope, Form, Ir, Projection, Record, Rules, ToolResult, Verdict};
use crate::{journal::Journal, pipeline::Pipeline, rules::Facts};

/// Reruns the recorded rules on the recorded facts, time and memory, and returns what follows from
/// them. It reads nothing else and runs no tool: results are copied.
pub fn run_from_ir(ir: &Ir) -> Result<Envelope> {
    rerun(ir, None)
}

/// Fails, naming the first field that differs, unless a rerun gives every byte of the record's IR.
/// With `demanded`, the recorded rules must be those.
pub fn replay(record: &Record, demanded: Option<&Rules>) -> Result<Envelope> {
    let envelope = rerun(record.ir(), demanded)?;
    let ours: Value = json::from_slice(envelope.serialized().as_bytes())?;
    // A bare IR may be in any order, and leave defaults out.
    let theirs = match record.form() {
        Form::Bare => {
            json::from_slice(Builder::new(record.ir().clone()).seal()?.serialized().as_bytes())?
        }
        _ => record.whole().clone(),
    };
    // The verdict says more than the fields that follow from it, so it is looked at first.
    let part = |ir: &Value, key| {
        Value::object([(
            "gate",
            Value::object(ir.get("gate").and_then(|it| it.get(key)).map(|it| (key, it.clone()))),
        )])
    };
    let telling = ["verdict", "reason_codes"]
        .into_iter()
        .find_map(|key| json::first_difference(&part(&ours, key), &part(&theirs, key)));
    if let Some(difference) = telling.or_else(|| json::first_difference(&ours, &theirs)) {
        bail!("it does not follow from its own rules and facts: {difference}");
    }
    Ok(envelope)
}

fn rerun(ir: &Ir, demanded: Option<&Rules>) -> Result<Envelope> {
    let journal = Journal::of(ir)?;
    let compiled;
    let rules = match demanded {
        Some(rules) => json::demand_same(&rules.set, &journal.rules)
            .map(|()| rules)
            .within("it was made under other rules")?,
        None => {
            compiled =
                Rules::new(journal.rules, |_, error| error).within("`input.metadata.rules`")?;
            &compiled
        }
    };
    let memory = Projection::journaled(&ir.context).within("`context.long_memory_constraints`")?;
    let pipeline = Pipeline { rules, memory: &memory, facts: Facts::Journaled(&journal.facts) };
    let envelope = pipeline.run(&journal.case, journal.confirmation)?.envelope;
    match &ir.tools {
        Some(tools) if envelope.ir().gate.verdict == Verdict::Allow => {
            envelope.with_results(&json::convert::<Vec<ToolResult>>(tools).within("`tools`")?)
        }
        _ => Ok(envelope),
    }
}
