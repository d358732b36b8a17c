//! From a check-up's facts and checks to its summary.

use pairproof_canon::text::{counted, grouped};

use super::records::Records;
use super::summary::{CheckupSummary, ExactCheck, ExactResult};
use super::{context, ending, recall};
use crate::assessment::Check;
use crate::differences::models::Models;
use crate::differences::{CauseKind, Change, CheckupPlan, ComparisonFacts, Difference};
use crate::metrics::kl::DivergenceFigures;
use crate::served::{self, Finding};

/// The kinds of chat that a plan may have, each with what is not tested without it.
const CHAT_KINDS: [(&str, &str); 3] =
    [("system", "system prompts"), ("history", "chats of several turns"), ("tools", "tools")];

const OWN_TASKS: &str = "your own tasks, which `--data` adds";

pub(super) fn summarize(
    records: &Records<'_>,
    (plan, all_facts): (&CheckupPlan, &ComparisonFacts),
    checks: &[Check],
    differences: &[Difference],
) -> CheckupSummary {
    let facts = records.models.map(|it| it.facts);
    let (mut exact, mut not_tested) = (Vec::new(), Vec::new());
    let of_probes = || probed(all_facts, &mut not_tested);
    for (kind, compared) in records.models.map_or_else(of_probes, exact_checks) {
        let found = differences.iter().filter(|it| it.cause.kind == kind).map(|it| match it {
            Difference { allowed: true, .. } => ExactResult::Allowed,
            Difference { fault: true, .. } => ExactResult::Fault,
            _ => ExactResult::Differs,
        });
        match (compared, found.max()) {
            (Err(gap), None) => not_tested.extend(gap.map(str::to_owned)),
            (compared, result) => exact.push(ExactCheck {
                kind,
                compared: compared.unwrap_or(
                    if records.is_served { "the replies" } else { "the files" }.to_owned(),
                ),
                result: result.unwrap_or(ExactResult::Sound),
            }),
        }
    }
    match plan.ended_early {
        true if records.is_served => {
            not_tested.push("the weights, since a fault was found first".to_owned())
        }
        false if records.is_served => not_tested.extend(unmeasured_of_server(records, plan)),
        true => not_tested.push("the weights and long texts, since no model was run".to_owned()),
        false => not_tested.extend(unmeasured(records, plan, checks)),
    }
    let divergences =
        records.short().into_iter().map(|at| DivergenceFigures::of(records.pairs[at].subject).ok());
    let divergences: Option<Vec<_>> = divergences.collect();
    let divergences = divergences.filter(|all| !all.is_empty() && !records.is_distance());
    if divergences.is_none() && !records.is_distance() && !plan.ended_early && !records.is_served {
        not_tested.insert(0, "how far the subject moved, which needs the same tokens".to_owned());
    }
    CheckupSummary {
        change: facts.and_then(|it| it.change).unwrap_or(Change::Copy),
        change_assumed: facts.is_some_and(|it| it.change == it.assumed_change),
        served: records.is_served,
        ended_early: plan.ended_early,
        exact,
        not_tested,
        moved: divergences
            .map(|all| all.iter().map(DivergenceFigures::score).sum::<f64>() / all.len() as f64),
        by_position: context::stretches(records),
    }
}

/// What an exact check compared. If it did not run, the gap that this leaves, unless it does not apply.
type Compared = Result<String, Option<&'static str>>;

fn exact_checks(models: Models<'_>) -> Vec<(CauseKind, Compared)> {
    let (traits, probed) = (models.traits(), models.probed());
    let further = probed.iter().flat_map(|it| &it.baseline.prompts);
    let chats = traits.iter().flat_map(|it| &it.baseline.prompts).chain(further).flatten().count();
    let settings = models
        .baseline
        .architecture
        .keys()
        .filter(|it| models.subject.architecture.get(it).is_some());
    let of_copy = |compared: Option<String>, gap| match models.is_tuned() {
        true => Err(None),
        false => compared.ok_or(Some(gap)),
    };
    let texts =
        probed.map(|it| format!("{} and markers", counted(it.subject.lengths.len(), "text")));
    let template = match traits {
        None => Err(Some("the chat template, of which a provider tells nothing")),
        Some(_) if chats == 0 => Err(None),
        Some(_) => Ok(counted(chats, "chat")),
    };
    let ends = traits.map(|_| "the end tokens".to_owned());
    let length = models.both(|it| it.context_length).map(|_| "the stated length".to_owned());
    let settings = Some(settings.count()).filter(|it| *it > 0).map(|it| counted(it, "setting"));
    let sampling = models.both(|it| it.sampling.as_ref()).map(|_| "the defaults".to_owned());
    vec![
        (CauseKind::Tokenizer, texts.ok_or(Some("whether the tokenizer keeps every script"))),
        (CauseKind::Template, template),
        (CauseKind::Ending, ends.ok_or(Some("the end tokens"))),
        (CauseKind::Context, length.ok_or(Some("the stated length of the context"))),
        (CauseKind::Config, of_copy(settings, "the architecture's settings")),
        (
            CauseKind::Sampling,
            of_copy(sampling, "defaults for sampling, which the sides do not both state"),
        ),
    ]
}

/// What the probes of a server compared, by kind. What they could not is added to `gaps`.
fn probed(facts: &ComparisonFacts, gaps: &mut Vec<String>) -> Vec<(CauseKind, Compared)> {
    let mut kinds: Vec<(CauseKind, Vec<String>)> = Vec::new();
    for (kind, finding) in served::findings(facts) {
        if kinds.last().is_none_or(|last| last.0 != kind) {
            kinds.push((kind, Vec::new()));
        }
        match (finding, kinds.last_mut()) {
            (Finding::Untested(gap), _) => gaps.push(gap),
            (Finding::Sound(name) | Finding::Found(name, _), last) => {
                last.into_iter().for_each(|it| it.1.push(name.replace('`', "")))
            }
        }
    }
    let compared =
        |names: Vec<String>| if names.is_empty() { Err(None) } else { Ok(names.join(", ")) };
    kinds.into_iter().map(|(kind, names)| (kind, compared(names))).collect()
}

fn unmeasured_of_server(records: &Records<'_>, plan: &CheckupPlan) -> Vec<String> {
    let small = (!records.is_distance())
        .then(|| "a loss as small as FP8's, which needs `top_logprobs`".to_owned());
    let longer = (plan.tokens > 0)
        .then(|| format!("prompts past {}, which `--context` adds", counted(plan.tokens, "token")));
    small.into_iter().chain(longer).chain([OWN_TASKS.to_owned()]).collect()
}

fn unmeasured(records: &Records<'_>, plan: &CheckupPlan, checks: &[Check]) -> Vec<String> {
    let has = |name: &str| checks.iter().any(|check| check.metric.name == name);
    let mut gaps = Vec::new();
    if plan.chats.is_empty() {
        gaps.push("chats, which the sides do not both take".to_owned());
    } else {
        let lacking = CHAT_KINDS.iter().filter(|(kind, _)| !plan.chats.iter().any(|it| it == kind));
        gaps.extend(
            lacking.map(|(_, what)| format!("{what}, which the templates do not both render")),
        );
        gaps.extend(
            (!has(ending::NAME))
                .then(|| "whether answers finish, since the baseline's are too long".to_owned()),
        );
    }
    gaps.extend(
        (!has(recall::NAME)).then(|| "recall, since the baseline recalls too little".to_owned()),
    );
    let longest = records.models.and_then(|it| it.both(|it| it.context_length));
    // The document falls a little short of any length, since it ends with a whole sentence.
    let longest = longest
        .map(|it| it.baseline.min(it.subject))
        .filter(|it| *it as usize > plan.tokens * 5 / 4);
    gaps.extend(
        longest.map(|it| {
            format!("positions past {}, which `--context {it}` adds", grouped(plan.tokens))
        }),
    );
    gaps.push(OWN_TASKS.to_owned());
    gaps
}
