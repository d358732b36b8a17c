//! What the caller asks of a comparison of results.

use pairproof_canon::{Error, Result};
use pairproof_evidence::captured::{Obstacle, Policy, Waiver};
use pairproof_evidence::derived::Extract;
use pairproof_import::{DataOptions, Results};

use super::columns;
use super::directions::Directions;
use super::found::Found;
use super::{found_groups, scale};
use crate::compare::judging::Judging;
use crate::groups::Groups;
use crate::{OnError, Sides};

/// Two sides' results, and how they are read and paired.
pub(in crate::compare) struct ResultInput {
    pub(in crate::compare) found: Sides<Found>,
    pub(in crate::compare) layout: DataOptions,
    /// Empty for all.
    pub(in crate::compare) tasks: Vec<String>,
    /// For a promptfoo file, each side's provider.
    pub(in crate::compare) labels: Sides<Option<String>>,
    pub(in crate::compare) is_one_file: bool,
    pub(in crate::compare) intersect: bool,
    pub(in crate::compare) on_error: OnError,
    pub(in crate::compare) extract: Option<Extract>,
    pub(in crate::compare) allow_prompt_change: bool,
    pub(in crate::compare) allow_scorer_change: bool,
}

/// What holds for every task.
pub(super) struct Asked<'a> {
    pub(super) input: &'a ResultInput,
    pub(super) judging: &'a Judging,
    /// The caller's own policy, if there is one.
    pub(super) policy: Option<Policy>,
    pub(super) groups: Groups,
    pub(super) directions: Directions,
}

/// What all packs of a comparison record.
#[derive(Default)]
pub(super) struct Shared {
    pub(super) omissions: Vec<String>,
    pub(super) obstacles: Vec<Obstacle>,
    pub(super) waived: Vec<Waiver>,
    /// Why the first task that is left out cannot be judged.
    pub(super) refusal: Option<Error>,
}

impl<'a> Asked<'a> {
    pub(super) fn new(input: &'a ResultInput, judging: &'a Judging) -> Result<Self> {
        let policy = judging.policy.as_deref().map(Policy::load_unbound).transpose()?;
        let groups = Groups::new(&judging.slice_by, judging.cluster_by.as_ref(), policy.as_ref())?;
        Ok(Self { input, judging, policy, groups, directions: Directions::default() })
    }

    /// Lets two tables' further columns add slices, and stand in for clusters that the caller did not name.
    /// Returns a note on each kind that was found.
    pub(super) fn learn_groups(
        &mut self,
        tasks: &mut [Sides<Results>],
        shared: &mut Shared,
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

    pub(super) fn has_chosen_metrics(&self) -> bool {
        self.policy.is_some() || !self.judging.metrics.is_empty()
    }

    /// Checks the flags against the metrics that the tasks have.
    pub(super) fn learn_metrics(&mut self, tasks: &[Sides<Results>]) -> Result<()> {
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
