//! Whether a server would sample from the subject as from the baseline. Scoring never samples.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{quoted, shortened};

use super::difference::{Cause, Difference};
use super::facts::is_same;
use super::kind::CauseKind;
use super::models::Models;
use crate::Sides;

const MOST_SHOWN: usize = 4;
/// A tuned model may bring defaults of its own. Outside these ranges, they more likely come from a test.
const PLAUSIBLE: [(&str, RangeInclusive<f64>); 3] = [
    ("temperature", 0.0..=1.5),
    ("repetition_penalty", 1.0..=1.5),
    ("max_new_tokens", 128.0..=f64::MAX),
];

pub(super) fn other_defaults(models: Models<'_>) -> Option<Difference> {
    let Sides { baseline, subject } = models.both(|it| it.sampling.as_ref())?;
    let show = |value: Option<&Value>| match value {
        None => "unset".to_owned(),
        Some(Value::Number(number)) => format!("{}", number.to_f64() as f32),
        Some(other) => shortened(&json::to_string(other).unwrap_or_default(), 40).into_owned(),
    };
    // A conversion carries only some of a folder's defaults into a GGUF file.
    let counts = |key: &&str| match (models.baseline.is_gguf, models.subject.is_gguf) {
        _ if models.is_tuned() => is_implausible(key, subject.get(key)),
        (true, false) => baseline.get(key).is_some(),
        (false, true) => subject.get(key).is_some(),
        _ => true,
    };
    let keys = BTreeSet::from_iter(baseline.keys().chain(subject.keys()).filter(counts));
    let changed = keys.into_iter().filter(|key| !is_same(baseline.get(key), subject.get(key)));
    let changes = Vec::from_iter(changed.take(MOST_SHOWN).map(|key| {
        format!("{} is {} and was {}", quoted(key), show(subject.get(key)), show(baseline.get(key)))
    }));
    (!changes.is_empty() && !models.became_chat_model()).then(|| {
        let summary =
            format!("The subject has other defaults for sampling: {}.", changes.join("; "));
        let example = "A request that names no sampling of its own gets these from the server.";
        let fix = models.in_format(
            "Set the keys under `general.sampling` as the baseline has them.",
            "Restore the baseline's `generation_config.json`.",
        );
        Cause::new(CauseKind::Sampling, summary, example.to_owned(), fix.to_owned()).found(true)
    })
}

fn is_implausible(key: &str, value: Option<&Value>) -> bool {
    let Some(Value::Number(number)) = value else { return false };
    PLAUSIBLE.iter().any(|(name, range)| *name == key && !range.contains(&number.to_f64()))
}
