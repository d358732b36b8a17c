//! Scores and answers that the format has no kind for. They are signed as `recorded` scores and as
//! plain outputs, beside all that they follow from, so that Pairproof's verifier derives them again.

mod choices;
mod extract;
mod keys;
mod numbers;
mod position;
mod replay;
mod score;
mod unspaced;

use pairproof_canon::json::Value;

use crate::captured::Record;

pub use self::choices::{ChoiceScores, Choices, Ranking};
pub use self::extract::{Edition, Extract};
pub use self::keys::{RAW_EXPECTED, RAW_OUTPUT, RAW_SAMPLES, SAMPLES, SAMPLES_CUT_OFF};
pub use self::position::TokenDistance;
pub(crate) use self::replay::replay;
pub use self::replay::rule_of;
pub use self::score::{Derived, score_into, usual_configuration};
pub use self::unspaced::has_unspaced;

/// Makes a record's output the answer in it, and keeps the texts that both answers were taken from.
pub fn extract_into(record: &mut Record, rule: &Extract, raw_expected: Option<&Value>) {
    let is_cut_off = record.is_cut_off();
    let Value::Object(context) = &mut record.context else { return };
    if let Some(raw) = raw_expected.filter(|raw| **raw != record.expected) {
        context.insert(RAW_EXPECTED, raw.clone());
    }
    if let Some(raw) = context.remove(SAMPLES) {
        let cut_off = context.get(SAMPLES_CUT_OFF);
        context.insert(SAMPLES, replay::answers_in(&raw, cut_off, rule));
        context.insert(RAW_SAMPLES, raw);
    }
    let is_cut_off =
        replay::is_sample_cut_off(context.get(SAMPLES_CUT_OFF), 0).unwrap_or(is_cut_off);
    if let Some(answer) = record.output.as_str().map(|raw| rule.answer(raw, is_cut_off)) {
        context.insert(RAW_OUTPUT, std::mem::replace(&mut record.output, Value::String(answer)));
    }
}

/// An output that ends in a line break only if the expected text does. No other white space is ignored.
pub fn with_expected_line_break(output: &str, expected: &Value) -> String {
    let split =
        |text: &str| text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text).len();
    let line_break = expected.as_str().map_or("", |text| &text[split(text)..]);
    match &output[..split(output)] {
        "" => output.to_owned(),
        text => format!("{text}{line_break}"),
    }
}
