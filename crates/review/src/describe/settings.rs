//! The sides' settings as a report shows them.

use pairproof_canon::json::{self, Map, Value};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::{HostContext, Run, ServerContext};
use pairproof_evidence::differences::ComparisonFacts;
use pairproof_report::Setting;

/// How many of a side's settings are shown.
pub(super) const SHOWN: usize = 50;

pub(super) const SAME_MODEL: &str = "The two sides are the same model, run in the same way.";

pub(super) fn text(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::String(text) => text.clone(),
        other => json::to_string(other).unwrap_or_default(),
    }
}

pub(super) fn shown(settings: &Map) -> Vec<(String, String)> {
    settings.iter().take(SHOWN).map(|(name, value)| (name.replace('_', " "), text(value))).collect()
}

/// The settings in which the signer had the sides differ.
pub(super) fn own_settings(baseline: &Run, hosts: &Sides<Option<HostContext>>) -> Vec<Setting> {
    let stated = ComparisonFacts::of(baseline).settings.into_iter().take(SHOWN);
    let stated = Vec::from_iter(stated.map(|it| Setting {
        name: it.name,
        values: it.values.map(|it| it.unwrap_or("–".to_owned())),
    }));
    // One server under two sets of `--request-option` has them among its settings.
    let hosts = Sides::new(|side| hosts[side].as_ref()).both();
    let is_one_server = |it: &Sides<&HostContext>| {
        it.baseline.provider == ServerContext::PROVIDER && it.baseline.model == it.subject.model
    };
    let Some(hosts) = hosts.filter(|it| stated.is_empty() && is_one_server(it)) else {
        return stated;
    };
    let all = side_by_side(&hosts.map(|it| shown(&it.settings)));
    all.into_iter().filter(|it| it.values.baseline != it.values.subject).collect()
}

pub(super) fn side_by_side(facts: &Sides<Vec<(String, String)>>) -> Vec<Setting> {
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
