//! Making one task of a group's member tasks.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use pairproof_canon::{Digest, Result, error, files};

use crate::group::Group;
use crate::items::{Collector, Column, Item, Results, Wanted};

impl Group {
    /// Pools one side's results on these tasks into one task. `other` is the other side's group,
    /// which may show a weighting that this side's figures leave open.
    pub fn pool(&self, other: &Self, tasks: Vec<&Results>) -> Result<Results> {
        let first = tasks.first().ok_or_else(|| error!("the group has no tasks"))?;
        let digests: BTreeMap<_, _> = tasks
            .iter()
            .map(|task| (task.task.as_deref().unwrap_or_default(), task.digest))
            .collect();
        let folder = files::parent(Path::new(&first.origin)).display().to_string();
        let mut pooled = Results {
            task: Some(self.name.clone()),
            version: first.version.clone(),
            model: first.model.clone(),
            is_partial: tasks.iter().any(|task| task.is_partial),
            groups: Arc::clone(&first.groups),
            available: tasks.iter().map(|task| task.available).sum(),
            ..Collector::new(Wanted::ALL).finish(&folder, Digest::of_json(&digests)?, first.tool)
        };
        let mean_size =
            tasks.iter().map(|it| it.items.len() as f64).sum::<f64>() / tasks.len() as f64;
        for task in tasks {
            let size = task.items.len() as f64;
            let share = |column: &Column| {
                let is_by_task = [self, other].iter().any(|it| it.by_task.contains(&column.name));
                if is_by_task { mean_size } else { size }
            };
            let shares: Vec<f64> = task.columns.iter().map(share).collect();
            self.absorb(&mut pooled, task.clone(), &shares);
        }
        Ok(pooled)
    }

    /// Adds a task, whose items together get the weight in `shares` for each of its columns.
    fn absorb(&self, pooled: &mut Results, task: Results, shares: &[f64]) {
        let name: Arc<str> = task.task.clone().unwrap_or_default().into();
        let places: Vec<usize> =
            task.columns.iter().map(|column| self.place(pooled, column, &name)).collect();
        let weight_of = |at| task.items.iter().map(|item| item.weight(at)).sum::<f64>();
        let factors: Vec<f64> = (0..places.len()).map(|at| shares[at] / weight_of(at)).collect();

        // If the group has no figure for a metric that is not a mean, only each task's own figure reports it.
        let untold = task.columns.iter().enumerate().filter(|(at, column)| {
            !self.totals.contains_key(&column.name)
                && (column.aggregation.is_some() || task.mean(*at).is_none())
        });
        let totals = untold.map(|(_, column)| column).chain(&task.other_totals);
        let of_task = |it: &Column| Column { name: format!("{name}: {}", it.name), ..it.clone() };
        pooled.other_totals.extend(totals.map(of_task));
        pooled.warnings.extend(task.warnings);
        pooled.settings.extend(task.settings);

        let file = Path::new(&task.origin).file_name().unwrap_or_default().display();
        for mut item in task.items {
            let weights = (0..places.len()).map(|at| (places[at], item.weight(at) * factors[at]));
            let weights = weights.filter(|(_, weight)| *weight != 1.0).collect();
            for repeat in &mut item.repeats {
                let scores = std::mem::take(&mut repeat.scores).into_iter().zip(&places);
                scores.for_each(|(score, at)| score.into_iter().for_each(|it| repeat.set(*at, it)));
            }
            pooled.items.push(Item {
                id: format!("{name}/{}", item.id),
                place: format!("{file}: {}", item.place),
                task: Some(Arc::clone(&name)),
                weights,
                ..item
            });
        }
    }
}

impl Group {
    /// The index of the pooled column that matches a task's `column`. A new column is added if needed.
    fn place(&self, pooled: &mut Results, column: &Column, task: &str) -> usize {
        let at = pooled.columns.iter().position(|it| it.name == column.name).unwrap_or_else(|| {
            let total = self.totals.get(&column.name).map(|total| (column.name.clone(), *total));
            let reported = Vec::from_iter(total);
            pooled.columns.push(Column { reported, grading: None, ..column.clone() });
            pooled.columns.len() - 1
        });
        let own = &mut pooled.columns[at];
        own.aggregation = own.aggregation.take().or(column.aggregation.clone());
        if let Some(grading) = &column.grading {
            let of_task = |(key, value): (_, &String)| (format!("{task}: {key}"), value.clone());
            own.grading.get_or_insert_default().extend(grading.iter().map(of_task));
        }
        at
    }
}
