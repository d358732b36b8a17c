//! The names of a table's columns.

use std::collections::{BTreeSet, HashMap};

use pairproof_canon::Result;

use crate::room;
use crate::spelling::loose;

/// The names of a table's columns, which can be looked up in any case or spacing.
#[derive(Debug, Default)]
pub(crate) struct ColumnNames {
    exact: BTreeSet<String>,
    by_loose: HashMap<String, Vec<String>>,
}

impl ColumnNames {
    /// Adds the names that are new. Fails if there are then too many.
    pub(crate) fn add<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        for name in names {
            if !self.exact.contains(name) {
                self.exact.insert(name.to_owned());
                self.by_loose.entry(loose(name)).or_default().push(name.to_owned());
                room::check_columns(self.exact.len())?;
            }
        }
        Ok(())
    }

    /// The names, sorted.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.exact.iter().map(String::as_str)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.exact.get(name).map(String::as_str)
    }

    /// The sorted names that equal one of these, in any case or spacing.
    pub(crate) fn like(&self, names: &[&str]) -> Vec<&str> {
        let all = names.iter().filter_map(|name| self.by_loose.get(&loose(name)));
        let mut found = Vec::from_iter(all.flatten().map(String::as_str));
        found.sort_unstable();
        found.dedup();
        found
    }
}
