//! A run's totals, `results_TIME.json`: its figures, its settings and its groups.

use std::collections::BTreeMap;
use std::sync::Arc;

use pairproof_canon::text::{grouped, listed, quoted};
use pairproof_canon::{Result, bail};
use serde_json::Value;

use crate::Group;
use crate::items::{Column, Results};
use crate::logs::stream::{self, cut_short, plain};

pub(super) struct Summary {
    /// Null if the run's totals are not there.
    json: Value,
    pub(super) groups: Arc<[Group]>,
}

impl Summary {
    pub(super) fn new(json: Value) -> Self {
        let mut summary = Self { json, groups: Arc::default() };
        let listed = summary.json["group_subtasks"].as_object().into_iter().flatten();
        let groups = listed.filter_map(|(name, members)| {
            let members = members.as_array().filter(|members| !members.is_empty())?;
            let totals: BTreeMap<_, _> = summary.figures(name).collect();
            Some(Group {
                name: name.clone(),
                members: members.iter().map(plain).collect(),
                is_only_a_list: totals.is_empty() && summary.json["results"][name].is_object(),
                totals,
                by_task: Vec::new(),
            })
        });
        let groups: Vec<Group> = groups.collect();
        let weighed =
            |group: &Group| Group { by_task: summary.by_task(group, &groups), ..group.clone() };
        summary.groups = groups.iter().map(weighed).collect();
        summary
    }

    pub(super) fn is_missing(&self) -> bool {
        self.json.is_null()
    }

    /// The tasks that were run.
    pub(super) fn tasks(&self) -> impl Iterator<Item = &str> {
        self.json["n-samples"].as_object().into_iter().flatten().map(|(task, _)| &**task)
    }

    /// A task's filters, in the order in which its lines were written, if that is known.
    pub(super) fn filters(&self, task: &str) -> Vec<String> {
        let listed = self.json["configs"][task]["filter_list"].as_array().into_iter().flatten();
        let listed: Vec<_> = listed.map(|filter| plain(&filter["name"])).collect();
        let mut totalled = self.totalled_filters(task);
        totalled.dedup();
        if listed.is_empty() && totalled.len() == 1 { totalled } else { listed }
    }

    /// Each figure of a task, under a name that includes the task's.
    pub(super) fn totals(&self, task: &str) -> Vec<Column> {
        let total = |(name, figure): (String, f64)| {
            let total = Column::total(
                format!("{task}: {name}"),
                figure,
                self.higher_is_better(task, &name),
            );
            let metric = name.split(',').next().unwrap_or_default().to_owned();
            Column { aliases: vec![metric, name], ..total }
        };
        self.figures(task).map(total).collect()
    }

    /// Fails if documents or filters are missing: a file that ends with a whole line can still be cut short.
    pub(super) fn check_complete(
        &self,
        task: &str,
        lines_by_filter: &BTreeMap<String, usize>,
    ) -> Result<()> {
        let count = self.count(task, "effective");
        let Some(count) = count
            .or(lines_by_filter.values().copied().max())
            .filter(|_| !lines_by_filter.is_empty())
        else {
            return Err(cut_short("it has no lines"));
        };
        if let Some((filter, lines)) = lines_by_filter.iter().find(|(_, lines)| **lines < count) {
            return Err(cut_short(format!(
                "the filter {} has {} of {} documents",
                quoted(filter),
                grouped(*lines),
                grouped(count)
            )));
        }
        let mut filters = self.totalled_filters(task).into_iter();
        if let Some(filter) = filters.find(|filter| !lines_by_filter.contains_key(filter)) {
            if lines_by_filter.keys().eq(["none"]) {
                bail!("its lines name no filter, and the totals have {}", quoted(&filter); hint: "run a newer lm-eval");
            }
            let found = listed(lines_by_filter.keys());
            return Err(cut_short(format!(
                "it has only {found}, and no filter {}",
                quoted(&filter)
            )));
        }
        Ok(())
    }

    /// Adds what the totals say about a task and its metrics.
    pub(super) fn describe(&self, task: &str, results: &mut Results) {
        let text =
            |key: &str| self.json[key].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        results.model = text("model_name");
        results.version = text("lm_eval_version");
        results.available = self.count(task, "original");
        results.groups = Arc::clone(&self.groups);
        results.settings = vec![("the task's version", plain(&self.json["versions"][task]))];
        results.columns.iter_mut().for_each(|column| self.describe_column(task, column));
        let is_told =
            |name: &str| results.columns.iter().any(|it| it.aliases.iter().any(|it| it == name));
        let untold = self.figures(task).filter(|(name, _)| !is_told(name));
        let total = |(name, figure): (String, f64)| {
            let higher_is_better = self.higher_is_better(task, &name);
            Column::total(name, figure, higher_is_better)
        };
        results.other_totals = untold.map(total).collect();
    }

    fn describe_column(&self, task: &str, column: &mut Column) {
        let name = column.name.clone();
        let (metric, filter) = name.split_once(',').unwrap_or((&name, "none"));
        let own = match column.loss_unit {
            Some(_) => LOSSES.map(|loss| loss.0).to_vec(),
            None => vec![metric],
        };
        for metric in own {
            let full = format!("{metric},{filter}");
            let total = self.json["results"][task][&full].as_f64();
            column.reported.extend(total.map(|total| (full.clone(), total)));
            column.aliases.extend([metric.to_owned(), full]);
        }
        column.higher_is_better =
            column.loss_unit.map(|_| false).or(self.higher_is_better(task, &name));

        let config = &self.json["configs"][task];
        let entry = |list: &str, key: &str, name: &str| {
            let mut entries = config[list].as_array().into_iter().flatten();
            entries.find(|entry| entry[key] == name).unwrap_or(&Value::Null)
        };
        let options = entry("metric_list", "metric", metric);
        let aggregation = options["aggregation"].as_str().filter(|it| *it != "mean");
        column.aggregation = (aggregation.filter(|_| column.loss_unit.is_none()))
            .map(|it| it.lines().next().unwrap_or(it).to_owned());
        let mut grading = BTreeMap::new();
        for (key, value) in options.as_object().into_iter().flatten() {
            if !["metric", "aggregation", "higher_is_better"].contains(&&**key) {
                stream::flatten(&format!("{metric}.{key}"), value, &mut grading);
            }
        }
        stream::flatten(filter, &entry("filter_list", "name", filter)["filter"], &mut grading);
        stream::flatten("process_results", &config["process_results"], &mut grading);
        column.grading = config.is_object().then_some(grading);
    }

    /// The figures of a task or a group, each named `METRIC,FILTER`.
    fn figures(&self, name: &str) -> impl Iterator<Item = (String, f64)> {
        let results = self.json["results"].get(name).unwrap_or(&self.json["groups"][name]);
        let named = results.as_object().into_iter().flatten();
        let totals = named.filter(|(name, _)| name.contains(',') && !name.contains("_stderr,"));
        totals.filter_map(|(name, figure)| Some((name.clone(), figure.as_f64()?)))
    }

    fn totalled_filters(&self, task: &str) -> Vec<String> {
        let totals = self.json["results"][task].as_object().into_iter().flatten();
        totals.filter_map(|(name, _)| Some(name.split_once(',')?.1.to_owned())).collect()
    }

    fn higher_is_better(&self, task: &str, name: &str) -> Option<bool> {
        self.json["higher_is_better"][task][name.split(',').next()?].as_bool()
    }

    fn count(&self, task: &str, kind: &str) -> Option<usize> {
        self.json["n-samples"][task][kind].as_u64().map(|count| count as usize)
    }

    /// The metrics whose total for a group is nearer to the mean of its tasks than to that of its
    /// documents. The totals do not say how a group weighs its tasks, so the weighting is inferred.
    fn by_task(&self, group: &Group, groups: &[Group]) -> Vec<String> {
        let tasks = group.beneath(groups);
        let is_by_task = |(metric, total): &(&String, &f64)| {
            let figure = |task: &&str| {
                let size = self.count(task, "effective")? as f64;
                Some((self.json["results"][task][metric].as_f64()?, size))
            };
            let figures: Vec<(f64, f64)> = tasks.iter().filter_map(figure).collect();
            let distance = |weight: fn(f64) -> f64| {
                let sum: f64 = figures.iter().map(|(figure, size)| figure * weight(*size)).sum();
                (sum / figures.iter().map(|(_, size)| weight(*size)).sum::<f64>() - **total).abs()
            };
            distance(|_| 1.0) + 1e-9 < distance(|size| size)
        };
        group.totals.iter().filter(is_by_task).map(|(metric, _)| metric.clone()).collect()
    }
}

/// A perplexity is no mean, so a record's loss is taken instead. For each of the tool's metrics, in
/// order of preference: that loss's name, its unit, and what a log-likelihood is divided by for it.
pub(super) const LOSSES: [(&str, &str, &str, f64); 4] = [
    ("bits_per_byte", "bits_per_byte", "bits_per_byte", std::f64::consts::LN_2),
    ("byte_perplexity", "log_byte_perplexity", "nats_per_byte", 1.0),
    ("word_perplexity", "log_word_perplexity", "nats_per_word", 1.0),
    ("perplexity", "log_perplexity", "nats", 1.0),
];
