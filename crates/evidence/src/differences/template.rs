//! Whether the subject lays out a chat as the baseline does.

use pairproof_canon::text::{listed, quoted};

use super::ModelFacts;
use super::facts::became_chat_model;
use super::runs::Runs;
use crate::Sides;
use crate::captured::HostContext;

/// How many bytes are shown before the first difference between two prompts.
const LEAD: usize = 12;

/// Compares what the templates render, so their spelling does not matter.
pub(super) fn other_prompts(models: Sides<&ModelFacts>) -> Option<String> {
    let Sides { baseline, subject } = models.map(|it| it.traits.as_ref()).both()?;
    if baseline.prompts.iter().all(Option::is_none) || became_chat_model(models) {
        return None;
    }
    if subject.prompts.is_empty() {
        return Some("The subject has no chat template, and the baseline has one.".to_owned());
    }
    for (old, new) in baseline.prompts.iter().zip(&subject.prompts) {
        let (Some(old), Some(new)) = (old, new) else {
            if old.is_some() {
                return Some(
                    "The subject's chat template fails on a chat that the baseline's renders."
                        .to_owned(),
                );
            }
            continue;
        };
        if old != new {
            let same = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
            let start = old.floor_char_boundary(same.saturating_sub(LEAD));
            let [old, new] = [old, new].map(|text| quoted(&text[start..].replace('\n', "\\n")));
            return Some(format!(
                "The subject's chat template renders {new} where the baseline's renders {old}."
            ));
        }
    }
    let lost = Vec::from_iter(baseline.markers.iter().filter(|it| !subject.markers.contains(it)));
    (!lost.is_empty()).then(|| {
        format!(
            "The subject reads the chat template's {} as text, and not as one token.",
            listed(lost)
        )
    })
}

/// Where a provider does not tell what its template renders, only the template's digest is known.
pub(super) fn other_source(Runs { runs, facts, .. }: &Runs<'_>) -> Option<String> {
    let tells = Sides::new(|side| facts.models[side].as_ref()?.traits.as_ref());
    let digests = Sides::new(|side| {
        Some(HostContext::of(&runs[side])?.settings.get("chat_template")?.as_str()?.to_owned())
    });
    let digests = digests.both().filter(|_| tells.both().is_none())?;
    (digests.baseline != digests.subject).then(|| {
        "The sides have other chat templates, and nothing shows that they render the same."
            .to_owned()
    })
}
