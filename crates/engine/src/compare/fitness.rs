//! Whether a task's metrics can see what the caller has changed, and have the judge that they need.

use pairproof_canon::{Result, bail, ensure};
use pairproof_evidence::captured::Policy;
use pairproof_evidence::judged::JudgedMetric;
use pairproof_evidence::judged::prompts::USUAL_RUBRIC;
use pairproof_measure::Purpose;
use pairproof_measure::task::Task;

const NEEDS_QUALITY: &str = "name a judge with `--judge`, or give data with answers and a metric such as `--metric contains`";

/// What the caller has set.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub(super) has_own_prompts: bool,
    pub(super) has_sampling: bool,
    pub(super) has_judge: bool,
    pub(super) has_server: bool,
}

/// `is_chosen` says whether the caller chose the task's metrics.
pub(super) fn check_task(task: &Task, is_chosen: bool, settings: Settings) -> Result<()> {
    let policy = &task.policy.unbound;
    let purposes = Purpose::of_all(policy)?;
    ensure!(
        purposes.iter().filter(|it| matches!(it, Purpose::Judged(_))).count() <= 1,
        "`judge` and `refusal` cannot score one task"; hint: "compare them in separate runs"
    );
    for (metric, purpose) in policy.metrics.iter().zip(purposes) {
        match purpose {
            Purpose::Judged(JudgedMetric::Preference) if !settings.has_judge => {
                bail!("{metric} needs a judge"; hint: "name a server or a model's files with `--judge`")
            }
            Purpose::Likelihood | Purpose::Choice | Purpose::Divergence | Purpose::Agreement
                if settings.has_sampling =>
            {
                bail!("{metric} scores no sampled answer, so it cannot see `--sampling`"; hint: "{NEEDS_QUALITY}")
            }
            Purpose::Divergence | Purpose::Agreement if settings.has_own_prompts && !is_chosen => {
                bail!("other prompts are meant to change the answers, and {metric} would only say that they do"; hint: "{NEEDS_QUALITY}")
            }
            Purpose::Divergence if settings.has_own_prompts && !settings.has_server => {
                bail!("{metric} feeds both models the same tokens, so it cannot see other prompts"; hint: "{NEEDS_QUALITY}")
            }
            _ => {}
        }
    }
    Ok(())
}

/// Fails if the caller has given a rubric, and no task asks which answer is better.
pub(super) fn check_rubric_is_used(tasks: &[Task], rubric: &str) -> Result<()> {
    let prefers = |task: &Task| {
        JudgedMetric::of_policy(&task.policy.unbound) == Some(JudgedMetric::Preference)
    };
    ensure!(
        rubric == USUAL_RUBRIC || tasks.iter().any(prefers),
        "`--rubric` says which answer is better, and `refusal` does not ask that"; hint: "leave it out"
    );
    Ok(())
}

/// Fails if there is a judge, and none of these policies has a use for it.
pub(super) fn check_judge_is_used<'a>(
    mut policies: impl Iterator<Item = &'a Policy>,
    has_judge: bool,
) -> Result<()> {
    ensure!(
        !has_judge || policies.any(|it| JudgedMetric::of_policy(it).is_some()),
        "no task has a metric that the judge scores"; hint: "add `--metric judge`, or leave out `--judge`"
    );
    Ok(())
}
