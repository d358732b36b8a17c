//! Taking a look, as a run does and as its verifier does again.

use std::collections::HashMap;

use pairproof_canon::text::{counted, grouped};
use pairproof_canon::{Context, Error, Result, ensure, error};

use super::plan::{LookPlan, mark};
use crate::Sides;
use crate::assessment::{Assessment, Look, Reason, Study, VERSION, Verdict, inseparable};
use crate::captured::{
    Case, DataContext, Pairing, Policy, Record, Run, decide_rows, digest_of_cases,
};

/// More rows than any task on the host can have.
const MOST_ROWS: usize = 20_000;

/// What two runs show of their plan of looks.
#[derive(Debug, Default)]
pub struct Replay {
    /// The look that the runs ended with, if they could stop early.
    pub look: Option<Look>,
    /// How the runs depart from their plan, if they do.
    pub fault: Option<Error>,
}

impl Replay {
    /// Takes every look again.
    pub fn of(pairing: &Pairing<'_>, policy: &Policy) -> Self {
        match ending(pairing.runs()) {
            Ok(None) => Self::default(),
            Ok(Some((plan, look))) => {
                Self { look: Some(look), fault: check(pairing, policy, &plan, look).err() }
            }
            Err(fault) => Self { look: None, fault: Some(fault) },
        }
    }

    /// Sets the study's look, and adds an obstacle to a pass if the runs departed from their plan.
    pub fn apply_to(&self, study: &mut Study) {
        study.look = self.look;
        study.obstacles.extend(self.fault.as_ref().map(|_| Reason::OffPlan));
    }
}

/// Whether runs that have reached one of their looks end there.
pub fn ends_run(runs: &Sides<Run>, policy: &Policy) -> Result<bool> {
    let (plan, look) = ending(runs)?.ok_or_else(|| error!("the run has no plan of looks"))?;
    Ok(ends_at(&Pairing::new(runs)?, policy, &plan, look.number))
}

/// The number of records at which stopping early would have ended these full runs, if at most `most`.
pub fn could_have_stopped(
    runs: &Sides<Run>,
    policy: &Policy,
    most: usize,
) -> Result<Option<usize>> {
    let pairing = Pairing::new(runs)?;
    let cases = cases_of(&pairing);
    let (plan, order) = LookPlan::new(&Vec::from_iter(&cases), policy)?;
    let places: HashMap<_, _> = order.iter().map(|index| &cases[*index].id).zip(0..).collect();
    let sizes = plan.looks.iter().map(|look| look.records).take_while(|size| *size <= most);
    let ends = |(size, number): &(usize, usize)| {
        let scored = pairing.only(|pair| places[&pair.baseline.id] < *size);
        ends_at(&scored, policy, &plan, *number)
    };
    Ok(sizes.zip(1..).find(ends).map(|(size, _)| size))
}

/// The runs' plan, and the look that has as many records as they do.
fn ending(runs: &Sides<Run>) -> Result<Option<(LookPlan, Look)>> {
    let plans = Sides::try_new(|side| LookPlan::of(&runs[side]).within(side))?;
    ensure!(plans.baseline == plans.subject, "the sides have different plans of looks");
    let Some(plan) = plans.baseline else { return Ok(None) };
    let count = runs.baseline.records.len();
    let index = plan.looks.iter().position(|look| look.records == count);
    let index = index.ok_or_else(|| {
        error!("the run stopped after {}, where no look was planned", counted(count, "record"))
    })?;
    let look = plan.look(index + 1);
    Ok(Some((plan, look)))
}

fn check(pairing: &Pairing<'_>, policy: &Policy, plan: &LookPlan, last: Look) -> Result<()> {
    ensure!(
        plan.assessment.is_none_or(|version| (3..=VERSION).contains(&version)),
        "the looks were judged by a version of the assessment that this program does not have";
        hint: "verify with a newer Pairproof"
    );
    check_schedule(plan)?;
    let tasks = DataContext::of(&pairing.runs().baseline).map_or(1, |data| data.tasks);
    let others = plan.rows.checked_sub(plan.scopes.saturating_mul(policy.metrics.len()));
    ensure!(
        others.is_some_and(|rows| rows <= tasks.saturating_sub(1).saturating_mul(MOST_ROWS)),
        "the plan's number of rows is not that of its comparison"
    );
    for (planned, number) in plan.looks.iter().zip(1..=last.number) {
        let is_due = |record: &Record| mark(record).is_some_and(|first| first <= number);
        let scored = pairing.only(|pair| is_due(pair.baseline) && is_due(pair.subject));
        let cases = cases_of(&scored);
        let cases = Vec::from_iter(&cases);
        let units = inseparable(&cases).into_iter().enumerate().filter(|(at, first)| at == first);
        let found = (units.count(), cases.len(), digest_of_cases(cases.iter().copied())?);
        ensure!(
            found == (planned.units, planned.records, planned.case_set),
            "look {number} does not have the {} that were planned for it",
            counted(planned.records, "record")
        );
        let ends = ends_at(&scored, policy, plan, number);
        let size = grouped(planned.records);
        ensure!(
            !ends || number == last.number,
            "the run went on after look {number}, which settled the verdict on {size} records"
        );
        ensure!(
            ends || number < last.number,
            "the run stopped at look {number}, which did not settle the verdict on {size} records"
        );
        if number == plan.looks.len() {
            plan.check_against(&cases, policy).within("the plan is not that of these records")?;
        }
    }
    Ok(())
}

/// Fails unless the looks are the ones that a task of the plan's size has.
fn check_schedule(plan: &LookPlan) -> Result<()> {
    let whole = plan.looks.last().ok_or_else(|| error!("the plan has no look"))?;
    ensure!(
        (whole.records, whole.case_set, plan.seed) == (plan.records, plan.case_set, plan.case_set),
        "the plan's seed or last look is not that of its case set"
    );
    let sizes = Look::sizes(whole.units);
    let due = sizes.iter().zip(1..).map(|(units, number)| (*units, plan.look(number).level));
    ensure!(
        due.eq(plan.looks.iter().map(|look| (look.units, look.level))),
        "the plan's looks are not those of a task with {}",
        counted(whole.units, "unit")
    );
    Ok(())
}

/// Whether the run ends at this look. Records without a statistic (a ratio to zero) never end it early.
fn ends_at(pairing: &Pairing<'_>, policy: &Policy, plan: &LookPlan, number: usize) -> bool {
    let look = plan.look(number);
    let ending = |study: Study| {
        let study = match plan.assessment {
            None => study.into_version_2(),
            Some(..=4) => study.into_version_4(),
            Some(_) => study,
        };
        let study = Study { look: Some(look), ..study };
        Some(Assessment::of(&study)).filter(|it| it.ends_run(&study)).map(|it| it.verdict)
    };
    let ends = || -> Result<bool> {
        // The format's own decision is slow to compute and can only block a pass, so it comes last.
        Ok(match ending(Study::of_captured(policy, pairing, &[])?.with_signed_pass()) {
            Some(Verdict::Pass) => {
                ending(Study::of_captured(policy, pairing, &decide_rows(pairing, policy)?)?)
                    .is_some()
            }
            verdict => verdict.is_some(),
        })
    };
    !look.is_interim() || ends().unwrap_or(false)
}

fn cases_of(pairing: &Pairing<'_>) -> Vec<Case> {
    pairing.pairs.iter().map(|pair| pair.baseline.case()).collect()
}
