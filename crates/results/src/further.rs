//! Checks a table's extra columns for a loss that no compared metric covers.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use pairproof_canon::text::{listed, quoted};
use pairproof_evidence::captured::Direction;
use pairproof_evidence::metrics::{USUAL_MARGIN, share};
use pairproof_evidence::{Side, Sides};
use pairproof_import::{Cell, FurtherColumn, MAX_FURTHER_COLUMNS, Purpose, Results};
use pairproof_review::describe::digits;

use crate::columns::is_table;
use crate::found_groups::further_column;
use crate::judging::Judging;
use crate::pairing::Pair;
use crate::terms::Terms;
use crate::unseen;

/// A sentence on each column that could hide a loss.
pub(crate) fn doubts(
    tables: Sides<&Results>,
    pairs: &[Pair<'_>],
    terms: &Terms<'_>,
) -> Vec<String> {
    if !is_table(tables.baseline) || !is_table(tables.subject) {
        return Vec::new();
    }
    if Side::BOTH.iter().any(|side| tables[*side].further.len() > MAX_FURTHER_COLUMNS) {
        return vec![format!(
            "There are more than {MAX_FURTHER_COLUMNS} further columns, which are too many to check."
        )];
    }
    let doubt = |name: &str| {
        let columns = Sides::new(|side| further_column(tables[side], name));
        let summaries = Sides::new(|side| Some(Summary::of(columns[side]?, side, pairs)));
        match (columns.both(), summaries) {
            (Some(columns), summaries) => moved(columns, summaries.both()?, terms.judging),
            (None, summaries) => {
                let side = if columns.baseline.is_some() { Side::Baseline } else { Side::Subject };
                let could_be_scores =
                    !columns[side]?.is_free_text() && summaries[side].as_ref()?.blank < 1.0;
                (could_be_scores && !terms.input.intersect).then(|| {
                    format!(
                        "Only the {side} has the column {}, which could hold scores.",
                        quoted(name)
                    )
                })
            }
        }
    };
    // A category column that is not a slice, because the sides disagree on it, may hold the models' answers.
    let grouping = terms.groups.columns();
    let categories = tables.baseline.further.iter().filter(|it| {
        it.purpose == Purpose::Category
            && !grouping.contains(&&*it.name)
            && further_column(tables.subject, &it.name).is_some()
    });
    names(tables).into_iter().chain(categories.map(|it| &*it.name)).filter_map(doubt).collect()
}

/// A note that lists the extra numeric columns of both sides, which are checked only by their means.
pub(crate) fn note(tables: Sides<&Results>, pairs: &[Pair<'_>]) -> Option<String> {
    let has_numbers = |name: &&str| {
        Side::BOTH.into_iter().all(|side| {
            further_column(tables[side], name)
                .is_some_and(|it| Summary::of(it, side, pairs).mean.is_some())
        })
    };
    let names = Vec::from_iter(names(tables).into_iter().filter(has_numbers));
    (!names.is_empty()).then(|| {
        format!(
            "Further columns are checked only by their means: {}. `--metric` may be repeated.",
            listed(names)
        )
    })
}

/// One side's cells in a column, over the paired records.
struct Summary<'a> {
    mean: Option<f64>,
    /// The share of the cells that are blank.
    blank: f64,
    /// The share that each word has.
    words: BTreeMap<&'a str, f64>,
}

impl<'a> Summary<'a> {
    fn of(column: &'a FurtherColumn, side: Side, pairs: &[Pair<'_>]) -> Self {
        let (mut sum, mut numbers, mut blank, mut all) = (0.0, 0.0, 0.0, 0.0);
        let mut words = BTreeMap::new();
        let is_free_text = column.is_free_text();
        // Skip rows with an error, which have no results. Another check reports those rows.
        let repeats =
            pairs.iter().flat_map(|pair| &pair[side].repeats).filter(|it| it.error.is_none());
        for repeat in repeats {
            all += 1.0;
            match column.cell(repeat.row) {
                Cell::Blank => blank += 1.0,
                Cell::Number(number) => (sum, numbers) = (sum + number, numbers + 1.0),
                Cell::Word(word) if !is_free_text => *words.entry(word).or_insert(0.0) += 1.0,
                Cell::Word(_) | Cell::Text => {}
            }
        }
        words.values_mut().for_each(|count| *count /= all);
        // A column counts as numeric only if at least half of its non-blank cells are numbers.
        let has_numbers = numbers > 0.0 && 2.0 * numbers >= all - blank;
        Self { mean: has_numbers.then(|| sum / numbers), blank: blank / all, words }
    }
}

/// Warns if a column's mean got worse past the margin, or the share of a word or of blanks moved past it.
fn moved(
    columns: Sides<&FurtherColumn>,
    summaries: Sides<Summary<'_>>,
    judging: &Judging,
) -> Option<String> {
    let name = &*columns.baseline.name;
    let is_merit = columns.baseline.is_merit || columns.subject.is_merit;
    let direction = judging.direction.named(&[name]).or(is_merit.then_some(Direction::Higher));
    let means = Sides::new(|side| summaries[side].mean).both();
    if let Some(means) =
        means.filter(|means| unseen::is_past_margin(&[name], *means, direction, judging))
    {
        let Sides { baseline, subject } = means.map(digits);
        return Some(format!(
            "{} is not compared, but its mean went from {baseline} to {subject}, which is past the margin.",
            quoted(name)
        ));
    }
    let words =
        BTreeSet::from_iter(Side::BOTH.iter().flat_map(|side| summaries[*side].words.keys()));
    let is_comparable = !columns.baseline.is_free_text() && !columns.subject.is_free_text();
    let of_word = |word: &&str| {
        (quoted(word), Sides::new(|side| summaries[side].words.get(word).copied().unwrap_or(0.0)))
    };
    let blank = ("blank".to_owned(), Sides::new(|side| summaries[side].blank));
    let margin = share(judging.margin.named(&[name]).unwrap_or(USUAL_MARGIN));
    let shares = words.into_iter().filter(|_| is_comparable).map(of_word).chain([blank]);
    let (what, shares) = shares
        .filter(|(_, it)| (it.subject - it.baseline).abs() > margin + 1e-12)
        .max_by(|(_, a), (_, b)| (a.subject - a.baseline).total_cmp(&(b.subject - b.baseline)))?;
    let Sides { baseline, subject } = shares.map(|share| 100.0 * share);
    Some(format!(
        "{} is not compared, but it is {what} in {baseline:.1}% of the baseline's rows and in {subject:.1}% of the subject's.",
        quoted(name)
    ))
}

/// The columns of either side that could hold results.
fn names(tables: Sides<&Results>) -> Vec<&str> {
    let all = tables.baseline.further.iter().chain(&tables.subject.further);
    let mut seen = HashSet::new();
    let names = all.filter(|it| it.purpose == Purpose::Unknown).map(|it| &*it.name);
    names.filter(|name| seen.insert(name.to_lowercase())).collect()
}
