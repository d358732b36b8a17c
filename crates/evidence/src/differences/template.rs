//! Whether the subject lays out a chat as the baseline does.

use pairproof_abi::Completion;
use pairproof_abi::traits::Traits;

use super::difference::{Cause, Difference};
use super::facts::OwnSetting;
use super::kind::CauseKind;
use super::models::Models;
use super::probes::{MENTIONS, REPLY};
use super::runs::Runs;
use crate::Sides;
use crate::captured::HostContext;
use crate::shown::shown;

/// How many bytes are shown before the first difference between two prompts.
const LEAD: usize = 12;

/// One chat as the baseline renders it, and as the subject does unless it fails.
type Rendered<'a> = (&'a str, Option<&'a str>);

/// Compares what the templates render, so their spelling does not matter.
pub(super) fn other_prompts(models: Models<'_>) -> Option<Difference> {
    let traits = models.traits()?;
    let chats = rendered(models, traits);
    if chats.is_empty() || models.became_chat_model() {
        return None;
    }
    let fault =
        |summary: &str, example| Some(cause(models, summary.to_owned(), example).found(true));
    if traits.subject.prompts.is_empty() {
        let example =
            format!("The baseline is asked {}, and the subject cannot be.", shown(chats[0].0));
        return fault("The subject has no chat template, and the baseline has one.", example);
    }
    for (old, new) in &chats {
        let Some(new) = new else {
            let summary =
                "The subject's chat template fails on a chat that the baseline's renders.";
            return fault(summary, format!("The baseline renders it as {}.", shown(old)));
        };
        if let Some((.., part)) =
            MENTIONS.iter().find(|it| old.contains(it.0) && !new.contains(it.0))
        {
            return fault(
                &format!("The subject's chat template leaves out {part}."),
                contrast(old, new),
            );
        }
    }
    let missing = traits.map(missing_opening);
    if let Some(opening) =
        missing.subject.filter(|it| it.len() > missing.baseline.map_or(0, str::len))
    {
        let summary = "The subject's chat template does not open the assistant's turn.";
        return fault(summary, format!("Its prompt lacks {} before the reply.", shown(opening)));
    }
    if models.facts.settings.iter().any(|it| it.name == OwnSetting::TEMPLATE_OPTIONS) {
        return other_under_own_options(models);
    }
    // A check-up measures what a tuned model's own template does.
    let is_measured = models.is_tuned() && models.facts.checkup.is_some();
    other_text(models).filter(|_| !is_measured).map(|cause| cause.found(!models.is_tuned()))
}

/// Under other options, one template is meant to render other text. With two, either may be the reason.
fn other_under_own_options(models: Models<'_>) -> Option<Difference> {
    models.probed().filter(|it| it.baseline.template != it.subject.template)?;
    let summary = "The subject has another chat template, so not only its template options may change its prompts.";
    Some(Cause { summary: summary.to_owned(), ..other_text(models)? }.found(false))
}

/// The cause for templates that render any chat differently.
pub(crate) fn other_text(models: Models<'_>) -> Option<Cause> {
    let chats = rendered(models, models.traits()?);
    let (old, new) =
        chats.iter().find_map(|(old, new)| Some((old, new.filter(|new| new != old)?)))?;
    let summary = "The subject's chat template renders other text than the baseline's.";
    Some(cause(models, summary.to_owned(), contrast(old, new)))
}

/// The chats that the baseline renders. Two runtimes may render one template's tools differently, so the
/// further chats count only if the sources differ.
fn rendered<'a>(models: Models<'a>, traits: Sides<&'a Traits>) -> Vec<Rendered<'a>> {
    let further = models.probed().filter(|it| it.baseline.template != it.subject.template);
    let lists = [traits.map(|it| &it.prompts)]
        .into_iter()
        .chain(further.map(|it| it.map(|it| &it.prompts)));
    let pairs = lists.flat_map(|Sides { baseline, subject }| {
        let pair = |(at, old): (usize, &'a Option<String>)| {
            Some((old.as_deref()?, subject.get(at).and_then(Option::as_deref)))
        };
        baseline.iter().enumerate().filter_map(pair).collect::<Vec<_>>()
    });
    pairs.collect()
}

/// What stands before a reply in a finished chat, and is not in the prompt that asks for the reply.
fn missing_opening(traits: &Traits) -> Option<&str> {
    let finished = traits.probed.as_ref()?.prompts.first()?.as_deref()?;
    let before_reply =
        finished.strip_prefix(traits.prompts.first()?.as_deref()?)?.split_once(REPLY)?.0;
    // A model writes its own reasoning.
    Some(before_reply.split(Completion::TAGS[0]).next()?.trim()).filter(|it| !it.is_empty())
}

fn contrast(old: &str, new: &str) -> String {
    let same = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
    let start = old.floor_char_boundary(same.saturating_sub(LEAD));
    // A marker is shown from its beginning.
    let start = old[..start].rfind(['<', '[']).filter(|at| start - at < LEAD).unwrap_or(start);
    format!(
        "It renders {} where the baseline's renders {}.",
        shown(&new[start..]),
        shown(&old[start..])
    )
}

fn cause(models: Models<'_>, summary: String, example: String) -> Cause {
    let place = match models.subject.has_template_file {
        true => "`chat_template.jinja`",
        false => models
            .in_format("`tokenizer.chat_template`", "`chat_template` in `tokenizer_config.json`"),
    };
    Cause::new(
        CauseKind::Template,
        summary,
        example,
        format!("Put the baseline's template into {place}."),
    )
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
