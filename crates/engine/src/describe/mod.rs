//! What a report says about a pack.

mod captured;
mod native;

use pairproof_canon::json::{self, Map, Value};
use pairproof_evidence::Rejection;
use pairproof_evidence::pack::{Family, UntrustedPack};
use pairproof_report::{Report, Setting};

pub(crate) use self::captured::{host_caveats, label};
pub(crate) use self::native::setting_differences;
use crate::Sides;

/// How many of a side's settings are shown.
const SHOWN: usize = 50;

/// Checks that a pack is whole, and describes it.
pub(crate) fn describe(pack: &UntrustedPack) -> Result<Report, Rejection> {
    let mut report = match pack.family()? {
        Family::Captured => {
            captured::describe(&pairproof_evidence::captured::AuthenticatedPack::new(pack)?)
        }
        Family::Native => {
            native::describe(&pairproof_evidence::native::AuthenticatedPack::new(pack)?)
        }
    };
    let overall =
        report.assessment.rows.iter().filter(|row| row.slice == "overall" && row.higher_is_better);
    report.caveats.extend(overall.filter(|row| row.baseline_mean == Some(0.0) && row.unit == "score").map(|row| {
        format!(
            "The baseline scores 0 on every record of `{}`, so nothing could be lost. Check that \
             the outputs have the form of the expected text.",
            row.metric
        )
    }));
    Ok(report)
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::String(text) => text.clone(),
        other => json::to_string(other).unwrap_or_default(),
    }
}

fn shown(settings: &Map) -> Vec<(String, String)> {
    settings.iter().take(SHOWN).map(|(name, value)| (name.replace('_', " "), text(value))).collect()
}

fn side_by_side(facts: &Sides<Vec<(String, String)>>) -> Vec<Setting> {
    let mut names: Vec<&String> = facts.baseline.iter().map(|fact| &fact.0).collect();
    let more: Vec<_> =
        facts.subject.iter().map(|it| &it.0).filter(|it| !names.contains(it)).collect();
    names.extend(more);
    let setting = |name: &String| Setting {
        name: name.clone(),
        values: Sides::new(|side| {
            facts[side]
                .iter()
                .find(|fact| fact.0 == *name)
                .map_or("–".to_owned(), |fact| fact.1.clone())
        }),
    };
    names.into_iter().map(setting).collect()
}
