//! SWE-bench: a run's report, `MODEL.RUN.json`, which lists the instances by how they ended.

use std::collections::BTreeSet;

use pairproof_canon::text::counted;
use pairproof_canon::{Result, ensure};
use serde::Deserialize;

use super::format::{Format, LogFile, LogOptions, read_each};
use super::stream;
use crate::items::{Collector, Item, Repeat, Results};

pub(super) struct SweBench;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    total_instances: Option<usize>,
    resolved_ids: BTreeSet<String>,
    unresolved_ids: BTreeSet<String>,
    empty_patch_ids: BTreeSet<String>,
    error_ids: BTreeSet<String>,
    /// Instances whose environment failed. Each is also listed as unresolved or as an error.
    infra_failure_ids: BTreeSet<String>,
    /// Instances that had no prediction.
    incomplete_ids: BTreeSet<String>,
}

impl Format for SweBench {
    fn signs(&self) -> &'static [&'static [&'static str]] {
        &[&["resolved_ids", "unresolved_ids"]]
    }

    fn read(&self, files: &[&LogFile], options: &LogOptions<'_>) -> Result<Vec<Results>> {
        read_each(files, options, read)
    }
}

fn read(file: &LogFile, options: &LogOptions<'_>) -> Result<Results> {
    let (report, digest): (Report, _) = stream::document(options.open(&file.path)?)?;
    let lists =
        [&report.resolved_ids, &report.unresolved_ids, &report.empty_patch_ids, &report.error_ids];
    let ids: BTreeSet<&String> = lists.into_iter().flatten().collect();
    ensure!(!ids.is_empty(), "it lists no instance that was run");
    let mut collector = Collector::new(options.wanted);
    let column = collector.column("resolved")?;
    for id in &ids {
        let failures = [
            (&report.infra_failure_ids, "its environment failed"),
            (&report.error_ids, "it could not be evaluated"),
        ];
        let error = failures.into_iter().find(|(ids, _)| ids.contains(*id));
        let mut repeat =
            Repeat { error: error.map(|(_, why)| why.to_owned()), ..Repeat::default() };
        repeat.set(column, f64::from(report.resolved_ids.contains(*id)));
        let repeats = vec![repeat];
        collector.add(Item {
            place: (*id).clone(),
            id: (*id).clone(),
            repeats,
            ..Item::default()
        })?;
    }
    let mut results = collector.finish(&file.origin, digest, "SWE-bench");
    results.available = report.total_instances;
    let resolved = &mut results.columns[column];
    resolved.higher_is_better = Some(true);
    if report.total_instances == Some(ids.len()) {
        let share = report.resolved_ids.len() as f64 / ids.len() as f64;
        resolved.reported.push((resolved.name.clone(), share));
    }
    results.warnings.extend((!report.incomplete_ids.is_empty()).then(|| {
        format!("has no prediction for {}.", counted(report.incomplete_ids.len(), "instance"))
    }));
    Ok(results)
}
