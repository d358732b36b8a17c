//! The columns that group records, into slices and clusters.

use std::collections::BTreeSet;

use pairproof_canon::json::Map;
use pairproof_canon::text::grouped;
use pairproof_canon::{Digest, Result, ensure};
use pairproof_evidence::assessment::{
    CLUSTER_KEY, MAX_SLICE_COLUMNS, MAX_SLICE_VALUES, SLICE_PREFIX,
};
use pairproof_evidence::captured::{Case, Policy, Tags};
use pairproof_evidence::metrics::refusal;
use pairproof_import::without_private;

/// Each key of a record's metadata, with the column that it is taken from.
pub struct Groups(Map<String>);

impl Groups {
    /// The groups that the flags name, and those that a policy's slices need.
    pub fn new(
        slice_by: &[String],
        cluster_by: Option<&String>,
        policy: Option<&Policy>,
    ) -> Result<Self> {
        ensure!(
            slice_by.len() <= MAX_SLICE_COLUMNS,
            "`--slice-by` takes at most {MAX_SLICE_COLUMNS} columns"
        );
        let named =
            policy.iter().flat_map(|policy| &policy.slices).flat_map(|slice| slice.tags.keys());
        let named = named.filter(|key| *key != refusal::DIRECTION);
        let mut keys: Map<String> = named.map(|key| (key, key.to_owned())).collect();
        for column in slice_by {
            keys.insert(format!("{SLICE_PREFIX}{column}"), column.clone());
        }
        if let Some(column) = cluster_by {
            ensure!(
                keys.insert(CLUSTER_KEY, column.clone()).is_none_or(|other| other == *column),
                "the policy slices by `{CLUSTER_KEY}`, which is the key that `--cluster-by` writes";
                hint: "rename that column, in the data and in the policy"
            );
        }
        Ok(Self(keys))
    }

    /// The columns whose values a record's metadata needs.
    pub fn columns(&self) -> Vec<&str> {
        self.0.iter().map(|(_, column)| column.as_str()).collect()
    }

    /// A record's metadata, from its values in [`Self::columns`].
    pub fn metadata(&self, values: &Map<String>) -> Result<Tags> {
        let published = |key: &str, value: &String| match key {
            CLUSTER_KEY if without_private(value) != *value => Digest::of(value).hex(),
            _ if key.starts_with(SLICE_PREFIX) => without_private(value),
            _ => value.clone(),
        };
        let entries = self
            .0
            .iter()
            .filter_map(|(key, column)| Some((key, published(key, values.get(column)?))));
        entries.collect::<Map<String>>().try_into()
    }

    /// Fails unless each column has values, and each of the policy's slices has records.
    pub fn check(&self, policy: &Policy, cases: &[&Case]) -> Result<()> {
        for (key, column) in self.0.iter() {
            let values: BTreeSet<_> =
                cases.iter().filter_map(|case| case.metadata.get(key)).collect();
            ensure!(!values.is_empty(), "no record has a value in a column `{column}`"; hint: "check the name against the header");
            ensure!(
                !key.starts_with(SLICE_PREFIX) || values.len() <= MAX_SLICE_VALUES,
                "the column `{column}` has {} values, and `--slice-by` takes at most {MAX_SLICE_VALUES}", grouped(values.len());
                hint: "if records with one value belong together, use `--cluster-by`"
            );
        }
        for slice in &policy.slices {
            let is_used = cases.iter().any(|case| slice.holds(&case.metadata));
            ensure!(is_used, "no record belongs to the slice `{}`", slice.name; hint: "check its `where` against the data");
        }
        Ok(())
    }
}
