//! The check-up as one of a comparison's tasks.

use pairproof_canon::{Event, Observer, Result};
use pairproof_checkup::{Prepared, Wishes};
use pairproof_evidence::differences::ComparisonFacts;
use pairproof_evidence::metrics::Descriptor;
use pairproof_measure::hosts::OpenSides;
use pairproof_measure::task::Task;
use pairproof_results::judging::Judging;
use pairproof_tasks::Recipe;

use super::data::DataInput;

/// What became of the check-up.
pub(super) enum Outcome {
    /// An exact check has found a fault, and this task has the findings.
    Failed(Box<Task>),
    /// The check-up is now among the tasks.
    Added,
}

/// Runs the exact checks, and puts the check-up before the other tasks unless those find a fault.
pub(super) fn add(
    data: &DataInput,
    (tasks, facts): (&mut Vec<Task>, &ComparisonFacts),
    sides: &mut OpenSides<'_>,
    (judging, may_end_early): (&Judging, bool),
    observer: &dyn Observer,
) -> Result<Outcome> {
    let for_all = data.checkup().and_then(|recipe| recipe.margin);
    let margin =
        |metric: &Descriptor| metric.margin(judging.margin.named(&[metric.name]), for_all, 1);
    let wishes = Wishes { context: data.context, may_end_early, margin: &margin };
    let task = match pairproof_checkup::prepare(sides, &wishes, facts.clone())? {
        Prepared::Failed(task) => return Ok(Outcome::Failed(task.into())),
        Prepared::Ready(task) => task,
        Prepared::Unfit(reason) => {
            observer.event(Event::Note(&format!("The check-up's material is left out: {reason}.")));
            let example = Recipe { margin: for_all, ..Recipe::default() };
            Task { facts: facts.clone(), ..data.task(&example, judging, false, observer)? }
        }
    };
    tasks.insert(0, task);
    Ok(Outcome::Added)
}
