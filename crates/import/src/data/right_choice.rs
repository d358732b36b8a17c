//! How a data set says which choice is right.

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Result, bail, error};

use crate::template::letter;

/// One row's choices and answer.
pub(super) struct Offered {
    pub(super) texts: Vec<String>,
    /// The row's own labels for the choices. If empty, the labels are letters.
    pub(super) labels: Vec<String>,
    pub(super) answer: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Label,
    Text,
    From0,
    From1,
}

impl Format {
    const ALL: [Self; 4] = [Self::Label, Self::Text, Self::From0, Self::From1];

    pub(super) fn named(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|format| format.name() == name).ok_or_else(|| {
            error!("there is no answer format {}", quoted(name); hint: "it is one of {}", listed(Self::ALL.map(Self::name)))
        })
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Label => "label",
            Self::Text => "text",
            Self::From0 => "index0",
            Self::From1 => "index1",
        }
    }

    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Label => "the label of a choice",
            Self::Text => "the text of a choice",
            Self::From0 => "an index from 0",
            Self::From1 => "an index from 1",
        }
    }

    pub(super) fn is_index(self) -> bool {
        matches!(self, Self::From0 | Self::From1)
    }

    /// The formats that fit the most rows, each with that count. Columns such as `choice0` say that
    /// an index counts from 0.
    pub(super) fn likeliest(rows: &[&Offered], counts_from_0: bool) -> Vec<(Self, usize)> {
        let possible = Self::ALL.into_iter().filter(|it| !(counts_from_0 && *it == Self::From1));
        let fitting = |format: Self| rows.iter().filter(|row| format.find(row).is_some()).count();
        let mut counts: Vec<_> = possible.map(|format| (format, fitting(format))).collect();
        let most = counts.iter().map(|(_, count)| *count).max();
        counts.retain(|(_, count)| Some(*count) == most);
        counts
    }

    /// The first of these formats, unless another would make some other choice right.
    pub(super) fn settle(formats: &[Self], rows: &[&Offered], column: &str) -> Result<Self> {
        let first = formats[0];
        let has_own_labels = first == Self::Label && rows.iter().all(|row| !row.labels.is_empty());
        let disagrees = |other: &&Self| rows.iter().any(|row| other.find(row) != first.find(row));
        if let Some(other) = formats.iter().find(disagrees).filter(|_| !has_own_labels) {
            bail!(
                "the column `{column}` could hold {} or {}", first.words(), other.words();
                hint: "say which with `--answer-format {}` or `--answer-format {}`", first.name(), other.name()
            );
        }
        Ok(first)
    }

    /// The index of the row's right choice.
    pub(super) fn find(self, Offered { texts, labels, answer }: &Offered) -> Option<usize> {
        let answer = answer.trim();
        // Spreadsheets and pandas also write an index as `1.0` or `1E+00`.
        let whole = answer.parse::<f64>().ok().filter(|it| *it >= 0.0 && it.fract() == 0.0);
        let number = whole.map(|it| it as usize);
        let place = match self {
            Self::From0 => number,
            Self::From1 => number?.checked_sub(1),
            Self::Text => texts.iter().position(|text| text.trim() == answer),
            Self::Label => (0..texts.len()).position(|at| {
                let label = labels.get(at).cloned().unwrap_or_else(|| letter(at));
                label.trim().eq_ignore_ascii_case(answer.trim_matches(['(', ')', '.']))
            }),
        };
        place.filter(|place| *place < texts.len())
    }
}
