//! Whether each part of a chat reaches the model. A longer part must count for more tokens, and a code in it
//! must be recalled where the baseline recalls it.

use pairproof_canon::text::{counted, grouped};

use crate::served::finding::Finding;
use crate::served::probe::{Heard, ProbeKind, Probed};
use crate::served::probes::{Feature, Flaw, Probes, lost};
use crate::shown::shown;

/// The share of the baseline's further tokens that the subject must count. Its tokenizer may be another.
const LEAST_SHARE: f64 = 0.6;
/// Where the sides count plain prompts alike, how many tokens a prompt must lack, and which share of all.
const LACKING: (u64, f64) = (8, 0.03);
/// How many codes the subject must miss that the baseline recalls.
const FEWEST_MISSED: usize = 3;

const TEMPLATE: &str =
    "Start the server with the model's own chat template, and check any proxy before it.";

pub(in crate::served) fn system(probes: Probes<'_>) -> Finding {
    check(probes, ProbeKind::System, "system prompts", TEMPLATE)
}

/// Counts that agree under a system prompt are honest. A constant gap without one is another default for it.
pub(in crate::served) fn default_system(probes: Probes<'_>) -> Finding {
    let outcome =
        match (constant_gap(probes, ProbeKind::System), constant_gap(probes, ProbeKind::Copy)) {
            (Some(0), Some(gap)) => Ok((gap != 0).then(|| {
                let example = format!(
                    "Without a system prompt, each prompt has {} {} than the baseline's.",
                    counted(gap.unsigned_abs() as usize, "token"),
                    if gap > 0 { "more" } else { "fewer" }
                );
                ("The subject's model gets another default system prompt.".to_owned(), example)
            })),
            _ => Err("since the sides count tokens in other ways"),
        };
    probes.conclude("the default system prompt", outcome, TEMPLATE)
}

pub(in crate::served) fn history(probes: Probes<'_>) -> Finding {
    check(probes, ProbeKind::History, "earlier turns", TEMPLATE)
}

pub(in crate::served) fn tools(probes: Probes<'_>) -> Finding {
    let fix = "Switch tools on: vLLM needs `--enable-auto-tool-choice` and `--tool-call-parser`, and llama-server `--jinja`. Check its chat template, and any proxy before it.";
    check(probes, ProbeKind::Call, "offered tools", fix)
}

pub(in crate::served) fn results(probes: Probes<'_>) -> Finding {
    check(probes, ProbeKind::Result, "tool results", TEMPLATE)
}

pub(in crate::served) fn long(probes: Probes<'_>) -> Finding {
    let fix = "Give the server a longer context, by `--max-model-len`, `--ctx-size` or `OLLAMA_CONTEXT_LENGTH`, and check any proxy before it. If a shorter one is intended, pass it as `--context`.";
    check(probes, ProbeKind::Long, "long prompts", fix)
}

fn check(probes: Probes<'_>, kind: ProbeKind, name: &str, fix: &str) -> Finding {
    probes.test(Feature { probes: kind, name, is_servers_own: false, fix }, |all| {
        let recalled = |heard: fn(&Probed) -> Option<&Heard>| {
            all.iter()
                .filter(|it| heard(it).is_some_and(|own| it.probe.is_recalled_in(own)))
                .count()
        };
        let missed = lost(all, FEWEST_MISSED, |probe, heard, _| probe.is_recalled_in(heard));
        let cut = |example| -> Flaw {
            (format!("The subject's model does not get {name} whole."), example)
        };
        let forgotten = |first: &&Probed| {
            let (count, question) = (counted(missed.len(), "code"), shown(&first.probe.question));
            let example = format!(
                "It misses {count} that the baseline recalls. To {question} it answers {}.",
                first.subject.said()
            );
            (format!("The subject does not recall what stands in {name}."), example)
        };
        match uncounted(all) {
            // Some servers leave the tokens that they have cached out of their count.
            _ if recalled(|it| Some(&it.subject)) == all.len() => Ok(None),
            Ok(Some(example)) => Ok(Some(cut(example))),
            _ if let Some(example) = lacking(probes, all) => Ok(Some(cut(example))),
            Err(reason) if recalled(|it| it.baseline.as_ref()) < FEWEST_MISSED => Err(reason),
            _ => Ok(missed.first().map(forgotten)),
        }
    })
}

/// The baseline's count of a prompt's tokens, and the subject's.
fn counts(probed: &Probed) -> Option<(u64, u64)> {
    probed.baseline.as_ref()?.prompt_tokens.zip(probed.subject.prompt_tokens)
}

/// How many more tokens the subject counts than the baseline, if that is the same for each probe of a kind.
fn constant_gap(probes: Probes<'_>, kind: ProbeKind) -> Option<i64> {
    let gap = |it| counts(it).and_then(|(usual, own)| own.checked_signed_diff(usual));
    let mut gaps = probes.answered().filter(|it| it.probe.kind == kind).map(gap);
    let first = gaps.next()?;
    first.filter(|_| gaps.all(|it| it == first))
}

/// A sentence, if the sides count plain prompts alike, and the subject counts clearly fewer tokens in two of these.
fn lacking(probes: Probes<'_>, all: &[&Probed]) -> Option<String> {
    let count_alike = constant_gap(probes, ProbeKind::Copy) == Some(0);
    let is_short = |(usual, own): &(u64, u64)| {
        usual.saturating_sub(*own) >= LACKING.0.max((LACKING.1 * *usual as f64) as u64)
    };
    let (usual, own) =
        all.iter().filter_map(|it| counts(it)).filter(is_short).nth(1).filter(|_| count_alike)?;
    let [own, usual] = [counted(own as usize, "token"), grouped(usual as usize)];
    Some(format!(
        "It counts {own} where the baseline counts {usual}, and the two agree on plain prompts."
    ))
}

/// A sentence, if the longest prompt counts for too few tokens more than the shortest.
fn uncounted(all: &[&Probed]) -> Result<Option<String>, &'static str> {
    let by_words = || all.iter().copied();
    let ends =
        by_words().min_by_key(|it| it.probe.words).zip(by_words().max_by_key(|it| it.probe.words));
    let Some((short, long)) = ends.filter(|(short, long)| short.probe.words < long.probe.words)
    else {
        return Err("of which the baseline takes too few");
    };
    let growth = |heard: fn(&Probed) -> Option<&Heard>| {
        Some(heard(long)?.prompt_tokens?.saturating_sub(heard(short)?.prompt_tokens?) as usize)
    };
    let own = growth(|it| Some(&it.subject)).ok_or("since the server counts no tokens")?;
    let words = long.probe.words - short.probe.words;
    let is_short = |count: usize, usual: usize| (count as f64) < LEAST_SHARE * usual as f64;
    let (usual, contrast) = match growth(|it| it.baseline.as_ref()) {
        Some(usual) if is_short(usual, words) => {
            return Err("which the baseline does not read either");
        }
        Some(usual) => (usual, format!(", and {} to the baseline's", grouped(usual))),
        None => (words, String::new()),
    };
    let [more, added] = [counted(words, "more word"), counted(own, "token")];
    Ok(is_short(own, usual).then(|| format!("{more} add {added} to its prompt{contrast}.")))
}
