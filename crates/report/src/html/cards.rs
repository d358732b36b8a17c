//! The page's list of changed records: as many of the most telling ones as it has room for.

use std::collections::{BTreeMap, BTreeSet};

use minijinja::{Environment, Error, Value, context, value::Serde};
use pairproof_canon::text::shortened;

use super::marks::{ending, marked};
use crate::changes::{Change, Kind};
use crate::{Report, figures::NAME_LENGTH};

const MOST_CARDS: usize = 2000;
const MOST_BYTES: usize = 5_000_000;
/// The characters that are shown of a prompt or an expected answer.
const TEXT_LENGTH: usize = 700;

impl Report<'_> {
    pub(super) fn cards(&self, environment: &Environment<'_>) -> Result<Value, Error> {
        let (changes, memberships) = (self.changes(), self.memberships());
        let template = environment.get_template("card.html")?;
        let (mut cards, mut bytes) = (BTreeMap::new(), 0);
        for at in by_interest(&changes).take(MOST_CARDS) {
            let card = template.render(self.card(changes[at], &memberships[changes[at].index]))?;
            bytes += card.len();
            if bytes > MOST_BYTES {
                break;
            }
            cards.insert(at, card);
        }
        let shown = || cards.keys().map(|at| changes[*at]);
        let kinds: BTreeSet<Kind> =
            shown().flat_map(|it| self.moves(it)).map(|it| it.kind).collect();
        let slices: BTreeSet<usize> =
            shown().flat_map(|it| memberships[it.index].clone()).collect();
        let slices = slices.into_iter().map(|at| (at, self.slice_name(at)));
        let is_reworded = |(index, record): &(usize, &crate::Record<'_>)| {
            record.outputs.baseline != record.outputs.subject
                && self.study.metrics.iter().all(|metric| metric.loss_on(*index) == Some(0.0))
        };
        Ok(context! {
            total => changes.len(),
            shown => cards.len(),
            reworded => self.records.iter().enumerate().filter(is_reworded).count(),
            kinds => Serde(kinds.into_iter().map(Kind::name).collect::<Vec<_>>()),
            slices => Serde(slices.collect::<Vec<_>>()),
            cards => Value::from_safe_string(cards.into_values().collect::<Vec<_>>().join("\n")),
        })
    }

    fn card(&self, change: Change<'_>, slices: &[usize]) -> Value {
        let record = change.record;
        let moves = self.moves(change).map(|it| {
            (it.kind.name(), shortened(&it.metric.name, NAME_LENGTH).into_owned(), it.scores())
        });
        context! {
            id => record.id,
            kind => change.kind.name(),
            moves => Serde(moves.collect::<Vec<_>>()),
            slices => Serde(slices.iter().map(|at| (at, self.slice_name(*at))).collect::<Vec<_>>()),
            prompt => Serde(record.prompt.as_deref().map(|text| ending(text, TEXT_LENGTH))),
            expected => Serde(record.expected.as_deref().map(|text| shortened(text, TEXT_LENGTH))),
            outputs => Serde(marked(&record.outputs)),
        }
    }

    fn slice_name(&self, scope: usize) -> String {
        shortened(&self.study.scopes[scope].name, NAME_LENGTH).into_owned()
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
