//! What the caller asks of a comparison of results.

use pairproof_canon::{Error, Result};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::{Obstacle, OnError, Policy, Waiver};
use pairproof_evidence::derived::Extract;
use pairproof_import::{DataOptions, Results};

use crate::directions::Directions;
use crate::found::ResultFiles;
use crate::groups::Groups;
use crate::judging::Judging;
use crate::{columns, found_groups, scale};

/// Two sides' results, and how they are read and paired.
pub struct ResultInput {
    /// Where each side's results are.
    pub found: Sides<ResultFiles>,
    /// Which columns of a table mean what.
    pub layout: DataOptions,
    /// The tasks to compare. Empty means all.
    pub tasks: Vec<String>,
    /// For a promptfoo file, each side's provider.
    pub labels: Sides<Option<String>>,
    /// Whether both sides must be in one file.
    pub is_one_file: bool,
    /// Whether to leave out what only one side has.
    pub intersect: bool,
    /// What becomes of a record with an error.
    pub on_error: OnError,
    /// The rule that takes the answer from each output.
    pub extract: Option<Extract>,
    /// Whether records pair although their prompts differ.
    pub allow_prompt_change: bool,
    /// Whether sides that were scored differently can pass.
    pub allow_scorer_change: bool,
}

/// The settings that apply to every task.
pub(crate) struct Terms<'a> {
    pub(crate) input: &'a ResultInput,
    pub(crate) judging: &'a Judging,
    /// The caller's own policy, if there is one.
    pub(crate) policy: Option<Policy>,
    pub(crate) groups: Groups,
    pub(crate) directions: Directions,
}

/// What all packs of a comparison record.
#[derive(Default)]
pub(crate) struct CommonNotes {
    pub(crate) omissions: Vec<String>,
    pub(crate) obstacles: Vec<Obstacle>,
    pub(crate) waived: Vec<Waiver>,
    /// Why the first task that is left out cannot be judged.
    pub(crate) refusal: Option<Error>,
}

impl<'a> Terms<'a> {
    pub(crate) fn new(input: &'a ResultInput, judging: &'a Judging) -> Result<Self> {
        let policy = judging.policy.as_deref().map(Policy::load_unbound).transpose()?;
        let groups = Groups::new(&judging.slice_by, judging.cluster_by.as_ref(), policy.as_ref())?;
        Ok(Self { input, judging, policy, groups, directions: Directions::default() })
    }

    /// Adds the slices that two tables' extra columns suggest, and their clusters if the caller named none.
    /// Returns a note on each kind of group that was found.
    pub(crate) fn learn_groups(
        &mut self,
        tasks: &mut [Sides<Results>],
        shared: &mut CommonNotes,
    ) -> Result<Vec<String>> {
        let [Sides { baseline, subject }] = tasks else {
            return Ok(Vec::new());
        };
        let mut found = found_groups::tag(Sides { baseline, subject }, self.judging);
        if let Some(named) = &self.judging.cluster_by {
            let replaced = found.cluster_by.take().filter(|it| !it.eq_ignore_ascii_case(named));
            shared.waived.extend(replaced.map(|_| Waiver::Clusters));
        }
        let slice_by = [&self.judging.slice_by[..], &found.slice_by].concat();
        self.groups = Groups::new(
            &slice_by,
            self.judging.cluster_by.as_ref().or(found.cluster_by.as_ref()),
            self.policy.as_ref(),
        )?;
        Ok(found.notes())
    }

    pub(crate) fn has_chosen_metrics(&self) -> bool {
        self.policy.is_some() || !self.judging.metrics.is_empty()
    }

    /// Checks the flags against the metrics that the tasks have.
    pub(crate) fn learn_metrics(&mut self, tasks: &[Sides<Results>]) -> Result<()> {
        let (mut known, mut wanted) = (Vec::new(), Vec::new());
        for task in tasks {
            let columns = task.baseline.columns.iter();
            for column in columns.filter(|it| columns::is_wanted(&task.baseline, it, self.judging))
            {
                known.extend([&column.name].into_iter().chain(&column.aliases).cloned());
                wanted.push(column);
            }
            known.extend(task.baseline.further.iter().map(|column| column.name.clone()));
            known.extend(columns::scorers(&task.baseline, self.judging));
            known.extend(task.baseline.other_totals.iter().map(|total| total.name.clone()));
        }
        known.sort();
        known.dedup();
        self.judging.check_names(&known)?;
        scale::check_reach(tasks, self.judging)?;
        self.directions = Directions::new(&wanted, &self.judging.direction)?;
        Ok(())
    }
}
