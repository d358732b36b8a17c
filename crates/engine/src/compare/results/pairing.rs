//! Pairing the sides' items. That an id means the same on both is checked, never assumed.

use std::collections::HashMap;

use pairproof_canon::json::{Map, Value};
use pairproof_canon::text::{counted, grouped, listed, printable, quoted};
use pairproof_canon::{Context, Error, Result, ensure};
use pairproof_evidence::captured::{Case, ImportContext, MAX_RECORDS};
use pairproof_import::{Item, Results, Text};

use crate::compare::{CompareOptions, groups::Groups};
use crate::{Side, Sides};

const EXAMPLES: usize = 3;

pub(super) type Pair<'a> = Sides<&'a Item>;

pub(super) fn pair<'a>(
    results: Sides<&'a Results>,
    options: &CompareOptions,
    contexts: &mut Sides<ImportContext>,
) -> Result<Vec<Pair<'a>>> {
    let (items, wanted) = (&results.baseline.items, options.layout.limit.unwrap_or(usize::MAX));
    ensure!(
        items.len().min(wanted) <= MAX_RECORDS,
        "{} has more than {}, which is all that a pack holds", results.baseline.origin, counted(MAX_RECORDS, "record");
        hint: "pass `--limit {MAX_RECORDS}`"
    );
    let by_id: Sides<HashMap<&str, &Item>> =
        results.map(|results| results.items.iter().map(|item| (&*item.id, item)).collect());
    // Beyond a limit the baseline's ids are not known.
    for side in Side::BOTH
        .into_iter()
        .filter(|side| *side == Side::Baseline || !results.baseline.is_partial)
    {
        let ids = results[side].items.iter().map(|item| &*item.id);
        let alone: Vec<_> = ids.filter(|id| !by_id[side.other()].contains_key(id)).collect();
        let [here, there] = [side, side.other()].map(|side| &results[side].origin);
        ensure!(
            alone.is_empty() || options.intersect,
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
    let limit = (results.baseline.is_partial || items.len() > wanted).then_some(wanted);
    (contexts.baseline.limit, contexts.subject.limit) = (limit, limit);
    let settings = results.baseline.settings.iter().zip(&results.subject.settings);
    let differing =
        Vec::from_iter(settings.filter(|(old, new)| old != new).map(|((name, _), _)| name));
    if !differing.is_empty() {
        let warning = format!(
            "The runs were set up differently, in {}. That alone can move scores.",
            listed(differing)
        );
        contexts.baseline.omissions.push(warning);
    }
    check_same(results, &pairs).map(|()| pairs)
}

fn check_same(results: Sides<&Results>, pairs: &[Pair<'_>]) -> Result<()> {
    let describe = |pair: &Pair<'_>| {
        let tags = pair.baseline.tags.iter().find_map(|(column, own)| {
            let other = pair.subject.tags.get(column).filter(|other| *other != own)?;
            Some((quoted(column), [own.clone(), other.clone()]))
        });
        let texts = pair
            .baseline
            .difference(pair.subject)
            .map(|(what, own, other)| (what.to_owned(), own.contrast(other)));
        let (what, [own, other]) = texts.or(tags)?;
        let [here, there] =
            Side::BOTH.map(|side| format!("{}: {}", results[side].origin, pair[side].place));
        let verb = if what.ends_with('s') { "are" } else { "is" };
        Some(format!(
            "{here}: {what} {verb} {} here, and {} at {there}",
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
    Err(Error::new(first).with_excerpt(lines.join("\n")).with_hint(
        "an id must stand for the same record on both sides: run both with the same data, order, shots and settings",
    ))
}

/// Text or a tag that only one side has serves both.
pub(super) fn case(pair: Pair<'_>, groups: &Groups) -> Result<Case> {
    let either = |text: fn(&Item) -> &Option<Text>| {
        text(pair.baseline)
            .as_ref()
            .or(text(pair.subject).as_ref())
            .map_or(Value::Null, Text::to_value)
    };
    let mut tags: Map<String> = pair.subject.tags.clone();
    pair.baseline.tags.iter().for_each(|(column, value)| drop(tags.insert(column, value.clone())));
    Ok(Case {
        expected: either(|item| &item.expected),
        id: pair.baseline.id.parse().within("its id")?,
        input: either(|item| &item.prompt),
        metadata: groups.metadata(&tags)?,
    })
}
