//! The page's list of changed records: as many of the most telling ones as it has room for.

use std::collections::{BTreeMap, BTreeSet};

use minijinja::{Environment, Error, Value, context, value::Serde};
use pairproof_canon::text::shortened;
use pairproof_evidence::Side;

use super::marks::{ending, marked, marked_from};
use crate::changes::{Change, Kind};
use crate::{Report, Reports, figures::NAME_LENGTH};

const MOST_CARDS: usize = 2000;
const MOST_BYTES: usize = 5_000_000;
/// The characters that are shown of a prompt or an expected answer.
const TEXT_LENGTH: usize = 700;

impl Reports<'_> {
    /// Tasks share the room equally. With several, each is a slice too.
    pub(super) fn cards(&self, environment: &Environment<'_>) -> Result<Value, Error> {
        let (template, count) = (environment.get_template("card.html")?, self.tasks.len());
        let (mut all, mut kinds, mut slices) =
            (Vec::new(), BTreeSet::<Kind>::new(), BTreeMap::new());
        let (mut total, mut reworded, mut first_scope) = (0, 0, 0);
        for task in &self.tasks {
            let (changes, memberships) = (task.changes(), task.memberships());
            let name = |scope: usize| {
                let (task, own) = (
                    shortened(&task.study.task, NAME_LENGTH),
                    shortened(&task.study.scopes[scope].name, NAME_LENGTH),
                );
                match scope {
                    _ if self.is_one() => own.into_owned(),
                    0 => task.into_owned(),
                    _ => format!("{task}: {own}"),
                }
            };
            let (mut cards, mut bytes) = (BTreeMap::new(), 0);
            for at in by_interest(&changes).take(MOST_CARDS / count) {
                let scopes = (!self.is_one())
                    .then_some(&0)
                    .into_iter()
                    .chain(&memberships[changes[at].index]);
                let own: Vec<_> = scopes.map(|scope| (first_scope + scope, name(*scope))).collect();
                let card = template.render(task.card(changes[at], &own))?;
                bytes += card.len();
                if bytes > MOST_BYTES / count {
                    break;
                }
                kinds.extend(task.moves(changes[at]).map(|it| it.kind));
                slices.extend(own);
                cards.insert(at, card);
            }
            let is_reworded = |(index, record): &(usize, &crate::Record<'_>)| {
                record.outputs.baseline != record.outputs.subject
                    && task.study.metrics.iter().all(|metric| metric.loss_on(*index) == Some(0.0))
            };
            all.extend(cards.into_values());
            reworded += task.records.iter().enumerate().filter(is_reworded).count();
            (total, first_scope) = (total + changes.len(), first_scope + task.study.scopes.len());
        }
        Ok(context! {
            total,
            shown => all.len(),
            reworded,
            kinds => Serde(kinds.into_iter().map(Kind::name).collect::<Vec<_>>()),
            slices => Serde(Vec::from_iter(slices)),
            cards => Value::from_safe_string(all.join("\n")),
        })
    }
}

impl Report<'_> {
    /// The id, the side and the end of the first so many outputs in which the rule found no answer.
    pub(super) fn unanswered(&self, most: usize) -> Vec<(&str, &str, String)> {
        let outputs = self.records.iter().flat_map(|record| Side::BOTH.map(|side| (record, side)));
        let shown = outputs.filter(|(record, side)| record.lacks_answer(*side)).take(most);
        shown
            .map(|(record, side)| {
                (record.id, side.name(), ending(record.text(side).unwrap_or_default(), TEXT_LENGTH))
            })
            .collect()
    }

    fn card(&self, change: Change<'_>, slices: &[(usize, String)]) -> Value {
        let record = change.record;
        let moves = self.moves(change).map(|it| {
            (it.kind.name(), shortened(&it.metric.name, NAME_LENGTH).into_owned(), it.scores())
        });
        let outputs = match (record.parting, change.answers().both()) {
            (Some((metric, at)), Some(texts)) if metric == change.metric.name => {
                marked_from(texts, at)
            }
            _ => marked(change.texts()),
        };
        context! {
            id => record.id,
            kind => change.kind.name(),
            moves => Serde(moves.collect::<Vec<_>>()),
            slices => Serde(slices),
            prompt => Serde(record.prompt.as_deref().map(|text| ending(text, TEXT_LENGTH))),
            expected => Serde(record.expected.as_deref().map(|text| shortened(text, TEXT_LENGTH))),
            outputs => Serde(outputs),
            reason => Serde(record.reason.map(|text| shortened(text, TEXT_LENGTH))),
            answers => Serde(record.raw_outputs.both().and(change.answers().both()).map(|both| both.map(|it| shortened(it, NAME_LENGTH)))),
        }
    }
}

/// Places in the list: of every ten, seven of the worst losses, one missing result and two of the
/// largest gains, for as long as there are any.
fn by_interest(changes: &[Change<'_>]) -> impl Iterator<Item = usize> {
    let first_missing = changes.partition_point(|change| change.kind == Kind::Lost);
    let turn = |at: &usize| match changes[*at].kind {
        Kind::Lost => at / 7,
        Kind::Missing => at - first_missing,
        Kind::Gained => (changes.len() - 1 - at) / 2,
    };
    let mut places: Vec<usize> = (0..changes.len()).collect();
    places.sort_by_key(turn);
    places.into_iter()
}
