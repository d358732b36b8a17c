//! The rules of an IR that its types do not express.

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Result, ensure};

use super::{Ir, ToolResult, Verdict};
use crate::codes;

/// Reason codes that forbid `allow`, unless the IR records a confirmation.
const VETOES: [&str; 3] = ["adaptive_instability_veto", "kappa_violation", "projection_invalid"];

pub(super) fn check(ir: &Ir) -> Result<()> {
    let gate = &ir.gate;
    ensure!(
        !gate.reason_codes.is_empty(),
        "`gate.reason_codes` is empty, and a verdict needs a reason"
    );
    let is_space = |letter: char| letter.is_whitespace() || ('\x1c'..='\x1f').contains(&letter);
    ensure!(
        !gate.reason_codes.iter().any(|code| code.chars().all(is_space)),
        "`gate.reason_codes` holds a blank code"
    );
    for (at, step) in gate.decision_trace.iter().flatten().enumerate() {
        ensure!(!step.stage.is_empty(), "`gate.decision_trace[{at}].stage` is empty");
        ensure!(step.severity.to_f64() >= 0.0, "`gate.decision_trace[{at}].severity` is below 0");
    }
    if let Some(veto) = gate.reason_codes.iter().find(|code| VETOES.contains(&code.as_str())) {
        ensure!(
            gate.verdict != Verdict::Allow || is_confirmed(ir),
            "`gate.verdict` is `allow` in spite of `{veto}`, with no `confirmation_override`"
        );
    }
    ensure!(
        ir.context.memory_constraint_count.is_integer(),
        "`context.memory_constraint_count` is not an integer"
    );
    for (at, tool) in ir.tools.iter().flatten().enumerate() {
        json::convert::<ToolResult>(tool).within(format_args!("`tools[{at}]`"))?;
    }
    Ok(())
}

/// Warnings about an IR that is valid, but against the format's intent. Pairproof writes no such IR.
pub(super) fn doubts(ir: &Ir) -> Vec<String> {
    let (gate, mut doubts) = (&ir.gate, Vec::new());
    if gate.verdict == Verdict::Allow {
        let graver = gate.reason_codes.iter().find(|code| codes::floor(code) == Verdict::Abstain);
        doubts
            .extend(graver.map(|code| format!("It allows in spite of the code {}.", quoted(code))));
        if ir.validity.as_ref().and_then(|it| it.get("valid")) == Some(&Value::Bool(false)) {
            doubts.push("It allows although `validity.valid` is false.".to_owned());
        }
    }
    let is_traced = gate.decision_trace.iter().flatten().any(|step| step.stage.contains("confirm"));
    if is_confirmed(ir) && !is_traced {
        doubts.push("It claims a confirmation that its trace does not show.".to_owned());
    }
    if !ir.context.long_memory_constraints.is_sorted() {
        doubts.push(
            "Its constraints are unsorted, so an equal decision may have another hash.".to_owned(),
        );
    }
    doubts
}

fn is_confirmed(ir: &Ir) -> bool {
    match ir.context.extra.get("confirmation_override") {
        None | Some(Value::Null) => false,
        Some(Value::Bool(flag)) => *flag,
        Some(Value::Number(number)) => number.clone().rounded().to_f64() != 0.0,
        Some(Value::String(text)) => !text.is_empty(),
        Some(Value::Array(items)) => !items.is_empty(),
        Some(Value::Object(map)) => !map.is_empty(),
    }
}
