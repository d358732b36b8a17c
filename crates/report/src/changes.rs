//! The records whose scores changed or are missing, worst first.

use pairproof_canon::text::shortened;
use pairproof_evidence::assessment::MetricScores;
use pairproof_evidence::{Side, Sides};

use crate::figures::figure;
use crate::{Record, Report};

/// What happened to a record on one metric, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Lost,
    Missing,
    Gained,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Missing => "missing",
            Self::Gained => "gained",
        }
    }

    fn of(metric: &MetricScores, record: usize) -> Option<Self> {
        match metric.loss_on(record) {
            None => Some(Self::Missing),
            Some(0.0) => None,
            Some(loss) => Some(if loss > 0.0 { Self::Lost } else { Self::Gained }),
        }
    }
}

/// A record, with the metric on which it fared worst.
#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub(crate) index: usize,
    pub(crate) record: &'a Record<'a>,
    pub(crate) kind: Kind,
    pub(crate) metric: &'a MetricScores,
}

impl Report<'_> {
    /// Losses from the largest down, then missing results, then gains from the smallest up. The
    /// metric that decided the verdict leads, and among equals its slice does.
    pub(crate) fn changes(&self) -> Vec<Change<'_>> {
        let deciding = self.assessment.deciding_row();
        let is_other = |metric: &MetricScores| deciding.is_none_or(|row| row.metric != metric.name);
        let mut metrics: Vec<&MetricScores> = self.study.metrics.iter().collect();
        metrics.sort_by_key(|metric| is_other(metric));
        let scope =
            self.study.scopes.iter().find(|it| deciding.is_some_and(|row| row.scope() == it.name));
        let is_outside = |index| scope.is_some_and(|it| it.members.binary_search(&index).is_err());

        let change = |(index, record)| {
            let kinds = metrics.iter().enumerate();
            let (kind, rank) =
                kinds.filter_map(|(rank, it)| Some((Kind::of(it, index)?, rank))).min()?;
            let metric = metrics[rank];
            // A judge was asked its reason for its clearest losses.
            let is_unexplained = self.records[index].reason.is_none();
            let order = (
                kind,
                rank,
                -metric.loss_on(index).unwrap_or(0.0),
                is_unexplained,
                is_outside(index),
            );
            Some((order, Change { index, record, kind, metric }))
        };
        let mut changes: Vec<_> = self.records.iter().enumerate().filter_map(change).collect();
        changes.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
        changes.into_iter().map(|(_, change)| change).collect()
    }

    /// Each metric on which a record changed, and how.
    pub(crate) fn moves<'a>(&'a self, change: Change<'a>) -> impl Iterator<Item = Change<'a>> {
        self.study.metrics.iter().filter_map(move |metric| {
            Some(Change { kind: Kind::of(metric, change.index)?, metric, ..change })
        })
    }

    /// For each record, the indexes of the study's scopes that hold it, apart from `overall`.
    pub(crate) fn memberships(&self) -> Vec<Vec<usize>> {
        let mut scopes = vec![Vec::new(); self.records.len()];
        for (index, scope) in self.study.scopes.iter().enumerate().skip(1) {
            scope.members.iter().for_each(|record| scopes[*record].push(index));
        }
        scopes
    }
}

impl<'a> Change<'a> {
    /// What the metric scored: each side's choice, or its answer.
    pub(crate) fn answers(&self) -> Sides<Option<&'a str>> {
        let picks = self.record.picks.iter().find(|(metric, _)| *metric == self.metric.name);
        Sides::new(|side| {
            picks.map(|(_, picks)| &*picks[side]).or(self.record.outputs[side].as_deref())
        })
    }

    /// Each side's whole text, even where an answer was taken from it.
    pub(crate) fn texts(&self) -> Sides<Option<&'a str>> {
        Sides::new(|side| self.record.raw_outputs[side].or(self.answers()[side]))
    }

    /// The two scores, with as many digits as tell them apart, or else why there are none.
    pub(crate) fn scores(&self) -> String {
        let Some(pair) = self.metric.scores[self.index] else {
            return shortened(self.error().as_deref().unwrap_or("no result"), 200).into_owned();
        };
        let digits =
            (4..17).find(|digits| figure(pair.baseline, *digits) != figure(pair.subject, *digits));
        let shown = pair.map(|score| figure(score, digits.unwrap_or(17)));
        format!("{} → {}", shown.baseline, shown.subject)
    }

    pub(crate) fn error(&self) -> Option<String> {
        let error = |side: Side| Some(format!("{side}: {}", self.record.errors[side]?));
        Side::BOTH
            .into_iter()
            .filter_map(error)
            .reduce(|first, second| format!("{first}; {second}"))
    }
}

/// Two answers without their equal beginning, but for its last `lead` characters. Of a beginning that
/// is hardly longer, nothing is left out.
pub(crate) fn from_where_they_part(one: &str, other: &str, lead: usize) -> [String; 2] {
    let shared = one.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    [one, other].map(|text| match shared > 2 * lead {
        true => ['…'].into_iter().chain(text.chars().skip(shared - lead)).collect(),
        false => text.to_owned(),
    })
}
