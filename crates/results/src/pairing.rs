//! Pairing the sides' items by id, and checking that each id means the same record on both sides.

use std::collections::{BTreeSet, HashMap};

use pairproof_canon::json::{Map, Value};
use pairproof_canon::text::{counted, grouped, listed, printable, quoted};
use pairproof_canon::{Context, Digest, Error, Result, ensure};
use pairproof_evidence::captured::{Case, ImportContext, MAX_RECORDS, Name, Waiver, imported};
use pairproof_evidence::{Side, Sides};
use pairproof_import::{Item, Results, Text};
use unicode_normalization::UnicodeNormalization;

use crate::groups::Groups;
use crate::terms::ResultInput;

const EXAMPLES: usize = 3;
/// How many characters of an overlong id are kept.
const ID_START: usize = 100;

pub(crate) type Pair<'a> = Sides<&'a Item>;

pub(crate) fn pair<'a>(
    results: Sides<&'a Results>,
    input: &ResultInput,
    contexts: &mut Sides<ImportContext>,
) -> Result<Vec<Pair<'a>>> {
    let items = &results.baseline.items;
    // A group's tasks were each cut to the limit as they were read.
    let is_group = items.first().is_some_and(|item| item.task.is_some());
    let wanted = input.layout.limit.filter(|_| !is_group).unwrap_or(usize::MAX);
    ensure!(
        items.len().min(wanted) <= MAX_RECORDS,
        "{} has more than {}, which is all that a pack holds", results.baseline.origin, counted(MAX_RECORDS, "record");
        hint: "pass `--limit {MAX_RECORDS}`"
    );
    let by_id: Sides<HashMap<&str, &Item>> =
        results.map(|results| results.items.iter().map(|item| (&*item.id, item)).collect());
    // If a limit cut the baseline short, its later ids are unknown, so the subject's extra ids are ignored.
    for side in Side::BOTH
        .into_iter()
        .filter(|side| *side == Side::Baseline || !results.baseline.is_partial)
    {
        let ids = results[side].items.iter().map(|item| &*item.id);
        let alone: Vec<_> = ids.filter(|id| !by_id[side.other()].contains_key(id)).collect();
        let [here, there] = [side, side.other()].map(|side| &results[side].origin);
        ensure!(
            alone.is_empty() || input.intersect,
            "{here} has {} that {there} lacks: {}", counted(alone.len(), "id"), listed(alone);
            hint: "both sides need the same ids, with an empty score where there is no result; `--intersect` compares only those that both have"
        );
        alone.iter().for_each(|id| contexts.get_mut(side).unpaired.push(id));
    }
    let pair =
        |baseline: &'a Item| Some(Sides { baseline, subject: *by_id.subject.get(&*baseline.id)? });
    let pairs: Vec<_> = items.iter().take(wanted).filter_map(pair).collect();
    ensure!(
        !pairs.is_empty(),
        "{} and {} have no id in common",
        results.baseline.origin,
        results.subject.origin
    );
    let limit =
        (results.baseline.is_partial || items.len() > wanted).then_some(items.len().min(wanted));
    (contexts.baseline.limit, contexts.subject.limit) = (limit, limit);
    let settings = results.baseline.settings.iter().zip(&results.subject.settings);
    let settings = settings.filter(|_| results.baseline.tool == results.subject.tool);
    let differing =
        BTreeSet::from_iter(settings.filter(|(old, new)| old != new).map(|((name, _), _)| name));
    if !differing.is_empty() {
        let warning = format!(
            "The runs were set up differently, in {}. That alone can move scores.",
            listed(differing)
        );
        contexts.baseline.omissions.push(warning);
    }
    let may_differ = input.allow_prompt_change || results.baseline.is_one_of_two_prompts;
    check_same(results, &pairs, may_differ)?;
    let change = may_differ.then(|| prompt_change(&pairs)).flatten();
    let is_waived = change.is_some() && !results.baseline.is_one_of_two_prompts;
    contexts.baseline.waived.extend(is_waived.then_some(Waiver::PromptChange));
    contexts.baseline.omissions.extend(change);
    Ok(pairs)
}

/// A warning if prompts differ, showing the first difference.
fn prompt_change(pairs: &[Pair<'_>]) -> Option<String> {
    let mut changes =
        pairs.iter().filter_map(|pair| pair.baseline.differences(pair.subject).next());
    let [old, new] = changes.next().map(|first| first.texts[0].contrast(first.texts[1]))?;
    Some(format!(
        "The prompts differ in {} of {}, first as {} and {}. The evidence holds the baseline's.",
        grouped(1 + changes.count()),
        counted(pairs.len(), "record"),
        quoted(&old),
        quoted(&new)
    ))
}

fn check_same(
    results: Sides<&Results>,
    pairs: &[Pair<'_>],
    prompts_may_differ: bool,
) -> Result<()> {
    let describe = |pair: &Pair<'_>| {
        let tags = pair.baseline.tags.iter().find_map(|(column, own)| {
            let other = pair.subject.tags.get(column).filter(|other| *other != own)?;
            Some((quoted(column), [own.clone(), other.clone()]))
        });
        let mut differences = pair.baseline.differences(pair.subject);
        let texts = (differences.find(|it| !(it.is_in_prompt && prompts_may_differ)))
            .map(|it| (it.what.to_owned(), it.texts[0].contrast(it.texts[1])));
        let (what, [own, other]) = texts.or(tags)?;
        let [here, there] =
            Side::BOTH.map(|side| format!("{}: {}", results[side].origin, pair[side].place));
        let verb = if what.ends_with('s') { "are" } else { "is" };
        let unseen = match visible(&own).eq(visible(&other)) {
            true => ", with other white space or another Unicode form",
            false => "",
        };
        Some(format!(
            "{here}: {what} {verb} {} here, and {} at {there}{unseen}",
            quoted(&own),
            quoted(&other)
        ))
    };
    let mut differing = pairs.iter().filter_map(describe);
    let Some(first) = differing.next() else { return Ok(()) };
    let mut lines: Vec<_> =
        differing.by_ref().take(EXAMPLES - 1).map(|line| printable(&line).into_owned()).collect();
    let count = 1 + lines.len() + differing.count();
    lines.push(format!(
        "The sides differ in {} of {}.",
        grouped(count),
        counted(pairs.len(), "record")
    ));
    let hint = match !prompts_may_differ && check_same(results, pairs, true).is_ok() {
        true => {
            "only the prompts differ: if each id still stands for the same question, pass `--allow-prompt-change`"
        }
        false => {
            "an id must stand for the same record on both sides: run both with the same data, order, shots and settings"
        }
    };
    Err(Error::new(first).with_excerpt(lines.join("\n")).with_hint(hint))
}

/// The characters of a text that a reader can tell apart.
fn visible(text: &str) -> impl Iterator<Item = char> {
    text.nfc().filter(|letter| !letter.is_whitespace())
}

/// Builds a pair's case. A text or tag that only one side has is used for both.
pub(crate) fn case(pair: Pair<'_>, groups: &Groups) -> Result<Case> {
    let either = |text: fn(&Item) -> &Option<Text>| {
        text(pair.baseline)
            .as_ref()
            .or(text(pair.subject).as_ref())
            .map_or(Value::Null, Text::to_value)
    };
    let mut tags: Map<String> = pair.subject.tags.clone();
    pair.baseline.tags.iter().for_each(|(column, value)| drop(tags.insert(column, value.clone())));
    let mut metadata = (*groups.metadata(&tags)?).clone();
    if let Some(task) = &pair.baseline.task {
        metadata.insert(imported::MEMBER_KEY, task.to_string());
    }
    Ok(Case {
        expected: either(|item| &item.expected),
        id: record_id(&pair.baseline.id).within("its id")?,
        input: either(|item| &item.prompt),
        metadata: metadata.try_into()?,
    })
}

/// The record's id. An id that is too long, or has line breaks, keeps its start and gains a digest.
fn record_id(id: &str) -> Result<Name> {
    id.parse().or_else(|_| {
        let start = id.chars().take(ID_START).map(|it| if it.is_control() { ' ' } else { it });
        format!("{} #{:.16}", String::from_iter(start), Digest::of(id).hex()).parse()
    })
}
