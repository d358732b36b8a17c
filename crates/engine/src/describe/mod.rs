//! What a report says about a pack. Every warning on a comparison comes from here, and so from the
//! pack alone, whoever shows it.

mod answers;
mod captured;
mod imported;
mod native;
mod scoring;

use pairproof_canon::json::{self, Map, Value};
use pairproof_evidence::Rejection;
use pairproof_evidence::pack::{Family, UntrustedPack};
use pairproof_report::{Report, Setting};

pub(crate) use self::captured::{describe as captured, label};
pub(crate) use self::imported::digits;
pub(crate) use self::native::{Warnings, describe as native, setting_differences};
use crate::{Result, Sides};

/// How many of a side's settings are shown.
const SHOWN: usize = 50;

/// A pack of either family whose bytes are the ones that were sealed.
pub(crate) enum WholePack {
    Captured(Box<pairproof_evidence::captured::AuthenticatedPack>),
    Native(Box<pairproof_evidence::native::AuthenticatedPack>),
}

impl WholePack {
    pub(crate) fn new(pack: &UntrustedPack) -> Result<Self, Rejection> {
        Self::authenticate(pack).map_err(|it| Rejection { error: pack.explain(it.error), ..it })
    }

    fn authenticate(pack: &UntrustedPack) -> Result<Self, Rejection> {
        Ok(match pack.family()? {
            Family::Captured => {
                Self::Captured(pairproof_evidence::captured::AuthenticatedPack::new(pack)?.into())
            }
            Family::Native => {
                Self::Native(pairproof_evidence::native::AuthenticatedPack::new(pack)?.into())
            }
        })
    }

    /// How many tasks its comparison had.
    pub(crate) fn task_count(&self) -> usize {
        match self {
            Self::Captured(pack) => crate::tasks::count(&pack.runs().baseline),
            Self::Native(_) => 1,
        }
    }

    /// Assesses it, and gathers all that a report shows.
    pub(crate) fn describe(&self) -> Result<Report<'_>> {
        match self {
            Self::Captured(pack) => captured(pack),
            Self::Native(pack) => Ok(native(pack)),
        }
    }
}

const SAME_MODEL: &str = "The two sides are the same model, run in the same way.";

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
