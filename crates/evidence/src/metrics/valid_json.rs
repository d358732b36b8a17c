//! Whether an answer is JSON that fits its record's schema.

use pairproof_canon::json::Value;
use pairproof_canon::{Result, ensure};

use super::{Derivation, Descriptor, Figures};
use crate::Sides;
use crate::captured::{Record, Run};
use crate::served::schema;

/// The metric's name.
pub const NAME: &str = "valid_json";
/// The key of a baseline record's context that says that it was not asked, and stands for a valid answer.
pub const UNASKED: &str = "unasked";

pub(super) const METRICS: &[Descriptor] = &[Descriptor {
    usual_margin: 5.0,
    ..Descriptor::right_or_wrong(
        NAME,
        Derivation::Figures(&Figures { key: NAME, unjudged: 1.0, score, check_runs }),
    )
}];

/// The schema in a case's input: that of its request's `response_format`, or else its own.
pub fn schema_of(input: &Value) -> Option<Value> {
    let demanded =
        input.get("request").and_then(|it| schema::demanded_by(it.get("response_format")?));
    demanded.or_else(|| input.get("schema").cloned())
}

/// Without a schema of the record's or of the run's requests, any JSON is valid.
fn score(record: &Record) -> Result<f64> {
    if record.context.get(UNASKED).is_some() {
        return Ok(1.0);
    }
    let of_run = || {
        schema::demanded_by(
            record.context.get("pairproof")?.get("settings")?.get("response_format")?,
        )
    };
    let schema = schema_of(&record.input).or_else(of_run).unwrap_or(Value::Bool(true));
    Ok(schema::misfit_of_text(&schema, record.output.as_str().unwrap_or_default())?
        .is_none()
        .into())
}

fn check_runs(runs: &Sides<Run>) -> Result<()> {
    let unasked = runs.subject.records.iter().find(|it| it.context.get(UNASKED).is_some());
    ensure!(
        unasked.is_none(),
        "subject record `{}`: it was not asked",
        unasked.map_or("", |it| &it.id)
    );
    Ok(())
}
