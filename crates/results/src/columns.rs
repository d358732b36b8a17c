//! Finding a metric's column by its name.

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Error, error};
use pairproof_evidence::captured::imported::TABLE;
use pairproof_evidence::metrics::Descriptor;
use pairproof_import::{Column, Results};

use crate::judging::Judging;

pub(crate) fn is_table(results: &Results) -> bool {
    results.tool == TABLE
}

pub(crate) fn is_scorer(name: &str) -> bool {
    Descriptor::named(name).is_some_and(Descriptor::scores_outputs)
}

/// The metrics that are computed from the outputs, unless a policy names them.
pub(crate) fn scorers(results: &Results, judging: &Judging) -> Vec<String> {
    let chosen = &judging.metrics;
    if is_table(results) && chosen.is_empty() && results.columns.is_empty() {
        return vec!["exact_match".to_owned()];
    }
    let is_computed = |name: &&String| {
        judging.is_judged(name)
            || (is_table(results) && is_scorer(name) && find(results, name).is_none())
    };
    chosen.iter().filter(is_computed).cloned().collect()
}

/// A column's own name, followed by its aliases.
pub(crate) fn names(column: &Column) -> Vec<&str> {
    [&column.name].into_iter().chain(&column.aliases).map(String::as_str).collect()
}

/// Whether `--metric` chooses a column. A column's own name takes priority over another column's alias.
pub(crate) fn is_wanted(results: &Results, column: &Column, judging: &Judging) -> bool {
    let chooses = |name: &String| match find(results, name) {
        _ if judging.is_judged(name) => false,
        Some(_) => column.name == *name,
        None => column.aliases.contains(name),
    };
    is_table(results) || judging.metrics.is_empty() || judging.metrics.iter().any(chooses)
}

/// The index of the column with this name. A table's header may be spelled in another case.
pub(crate) fn find(results: &Results, name: &str) -> Option<usize> {
    let exact = results.columns.iter().position(|column| column.name == name);
    exact.or_else(|| {
        results.columns.iter().position(|it| is_table(results) && names(it).contains(&name))
    })
}

pub(crate) fn no_such_metric(results: &Results, name: &str) -> Error {
    let names = listed(results.columns.iter().map(|column| &column.name));
    error!("{}: there is no metric {}; the metrics are {names}", results.origin, quoted(name))
}
