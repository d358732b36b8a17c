//! What a report says about a pack.

mod captured;
mod imported;
mod native;

use pairproof_canon::json::{self, Map, Value};
use pairproof_evidence::Rejection;
use pairproof_evidence::pack::{Family, UntrustedPack};
use pairproof_report::{Report, Setting};

pub(crate) use self::captured::{host_caveats, label};
pub(crate) use self::native::{Warnings, setting_differences};
use crate::{AssessedRow, Result, Sides};

/// How many of a side's settings are shown.
const SHOWN: usize = 50;

/// A pack of either family whose bytes are the ones that were sealed.
pub(crate) enum WholePack {
    Captured(Box<pairproof_evidence::captured::AuthenticatedPack>),
    Native(Box<pairproof_evidence::native::AuthenticatedPack>),
}

impl WholePack {
    pub(crate) fn new(pack: &UntrustedPack) -> Result<Self, Rejection> {
        Ok(match pack.family()? {
            Family::Captured => {
                Self::Captured(pairproof_evidence::captured::AuthenticatedPack::new(pack)?.into())
            }
            Family::Native => {
                Self::Native(pairproof_evidence::native::AuthenticatedPack::new(pack)?.into())
            }
        })
    }

    /// Assesses it, and gathers all that a report shows.
    pub(crate) fn describe(&self) -> Result<Report<'_>> {
        let mut report = match self {
            Self::Captured(pack) => captured::describe(pack)?,
            Self::Native(pack) => native::describe(pack),
        };
        let is_floored = |row: &&AssessedRow| {
            row.slice == "overall"
                && row.higher_is_better
                && row.bounded
                && row.baseline_mean == Some(0.0)
        };
        report.caveats.extend(report.assessment.rows.iter().filter(is_floored).map(|row| {
            let cause = if row.recomputed {
                " Check that the outputs have the form of the expected text."
            } else {
                ""
            };
            format!(
                "The baseline scores 0 on every record of `{}`, so nothing could be lost.{cause}",
                row.metric
            )
        }));
        Ok(report)
    }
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
