//! Whether a server would sample from the subject as from the baseline. Scoring never samples.

use std::collections::BTreeSet;

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{quoted, shortened};

use super::ModelFacts;
use super::facts::became_chat_model;
use crate::Sides;

const MOST_SHOWN: usize = 4;

pub(super) fn other_defaults(models: Sides<&ModelFacts>) -> Option<String> {
    let Sides { baseline, subject } = models.map(|it| it.sampling.as_ref()).both()?;
    let show = |value: Option<&Value>| {
        let text = value.and_then(|it| json::to_string(it).ok());
        text.map_or("unset".to_owned(), |it| shortened(&it, 40).into_owned())
    };
    let keys = BTreeSet::from_iter(baseline.keys().chain(subject.keys()));
    let changes = keys.into_iter().filter_map(|key| {
        let (old, new) = (baseline.get(key), subject.get(key));
        (!is_same(old, new))
            .then(|| format!("{} is {} and was {}", quoted(key), show(new), show(old)))
    });
    let changes = Vec::from_iter(changes.take(MOST_SHOWN));
    (!changes.is_empty() && !became_chat_model(models))
        .then(|| format!("The subject has other defaults for sampling: {}.", changes.join("; ")))
}

fn is_same(old: Option<&Value>, new: Option<&Value>) -> bool {
    match (old, new) {
        (Some(Value::Number(old)), Some(Value::Number(new))) => {
            old.to_f64() as f32 == new.to_f64() as f32
        }
        _ => old == new,
    }
}
