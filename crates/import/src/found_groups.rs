//! Choosing the further columns that slice or cluster records.

use std::collections::HashSet;

use crate::further::{FurtherColumn, MOST_CATEGORIES};
use crate::spelling::loose;
use crate::{HIDDEN, Purpose, without_private};

/// The fewest rows that a category has, on average.
pub(crate) const ROWS_PER_CATEGORY: usize = 5;

/// The most columns that a pack is sliced by.
pub(crate) const MOST_SLICED: usize = 8;

/// The columns by which records are grouped although no flag names them.
#[derive(Clone, Debug, Default)]
pub struct FoundGroups {
    /// Columns of a few categories.
    pub slice_by: Vec<String>,
    /// A further column of ids.
    pub cluster_by: Option<String>,
}

impl FoundGroups {
    /// Chooses among columns that describe the records, and not their results. `rows` has one row
    /// for each record, and `questions` is the number of distinct questions among them.
    pub fn among(columns: &[&FurtherColumn], rows: &[usize], questions: usize) -> Self {
        let mut groups = Self::default();
        let mut fewest_clusters = questions;
        for column in columns {
            let words = Vec::from_iter(rows.iter().filter_map(|row| column.label(*row)));
            let labels = HashSet::<&&str>::from_iter(&words);
            let values = labels.len();
            let is_secret = |label: &&&str| {
                label.len() > 5
                    && without_private(&format!("{}={label}", column.name)).contains(HIDDEN)
            };
            let is_few = values <= MOST_CATEGORIES && values * ROWS_PER_CATEGORY <= words.len();
            match column.purpose {
                Purpose::Id
                    if values > 1 && values + rows.len() - words.len() < fewest_clusters =>
                {
                    fewest_clusters = values + rows.len() - words.len();
                    groups.cluster_by = Some(column.name.clone());
                }
                Purpose::Category | Purpose::Unknown
                    if is_few
                        && (values > 1 || words.len() < rows.len())
                        && values > 0
                        && !column.is_free_text()
                        && !labels.iter().any(is_secret) =>
                {
                    groups.slice_by.push(column.name.clone());
                }
                _ => {}
            }
        }
        groups.slice_by.sort_by_key(|name| Purpose::of(name) != Purpose::Category);
        groups
    }

    /// Drops slices that the caller has `named`, and any that a pack then has no room for.
    pub fn keep_beside(&mut self, named: &[String]) {
        self.slice_by.retain(|it| !named.iter().any(|own| loose(own) == loose(it)));
        self.slice_by.truncate(MOST_SLICED.saturating_sub(named.len()));
    }

    /// Says which columns were taken for what.
    pub fn notes(&self) -> Vec<String> {
        let slices = (!self.slice_by.is_empty()).then(|| {
            let names = pairproof_canon::text::listed(&self.slice_by);
            format!("The records are sliced by {names}, whose values look like categories.")
        });
        let clusters = self.cluster_by.as_deref().map(|name| {
            let name = pairproof_canon::text::quoted(name);
            format!("Records with the same {name} are one cluster, unless `--cluster-by` names another column.")
        });
        slices.into_iter().chain(clusters).collect()
    }
}
