//! Stopping early: planning a run's looks, and saying when `--stop-early` would have saved work.

use pairproof_canon::text::{counted, grouped};
use pairproof_canon::{Result, ensure};
use pairproof_evidence::Side;
use pairproof_evidence::captured::{OnError, ServerContext};
use pairproof_evidence::stopping::{self, LookPlan};

use crate::runs::Captured;
use crate::task::Task;

/// A task could have stopped much sooner if it scored at least this many times the records that it needed.
const MUCH_SOONER: usize = 4;

/// Gives each task a plan of looks, and puts its questions in that order.
pub fn plan(tasks: &mut [Task]) -> Result<()> {
    for task in tasks.iter_mut() {
        ensure!(
            !task.policy.demands_all_cases(),
            "{}: its `expected_case_set_digest` asks for every record, and `--stop-early` may score fewer", task.policy.origin;
            hint: "take that key out: the plan of looks holds the digest"
        );
        let (plan, order) = LookPlan::new(&Vec::from_iter(task.cases()), &task.policy.unbound)?;
        task.questions = order.iter().map(|at| task.questions[*at].clone()).collect();
        task.raw_expected =
            order.iter().filter_map(|at| task.raw_expected.get(*at).cloned()).collect();
        task.looks = Some(plan);
    }
    let rows = tasks.iter().flat_map(|task| &task.looks).map(|plan| plan.rows).sum();
    tasks.iter_mut().flat_map(|task| &mut task.looks).for_each(|plan| plan.rows = rows);
    Ok(())
}

/// A note for the user, if `--stop-early` would have saved at least half of the records that were scored.
pub(crate) fn missed_saving(all: &[Captured<'_>]) -> Option<String> {
    let (mut scored, mut needed) = (0, 0);
    for Captured { task, runs, policy } in all {
        let mut servers = Side::BOTH.into_iter().filter_map(|side| ServerContext::of(&runs[side]));
        let drops = servers.any(|it| it.failures.on_error == OnError::Drop);
        if task.looks.is_some() || task.policy.demands_all_cases() || drops {
            return None;
        }
        let count = runs.baseline.records.len();
        scored += count;
        needed +=
            stopping::could_have_stopped(runs, policy, count / MUCH_SOONER).ok()?.unwrap_or(count);
    }
    (2 * needed <= scored).then(|| {
        format!(
            "`--stop-early` could have settled this after {} of the {}.",
            grouped(needed),
            counted(scored, "record")
        )
    })
}
