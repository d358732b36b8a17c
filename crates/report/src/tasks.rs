//! One report on one or several tasks.

use pairproof_canon::text::{counted, grouped, quoted};
use pairproof_canon::{Result, error};
use pairproof_evidence::assessment::{Assessment, Verdict};

use crate::{
    Report, looks,
    wording::{not_recomputed, on_distance},
};

const JUDGED_TOGETHER: &str =
    "Every task must pass. The test of \"worse\" allows for the number of rows in all of them.";

/// Each task's report, and the verdict on all of them.
#[derive(Clone, Debug)]
pub struct Reports<'a> {
    /// The worst verdict, and every task's rows.
    pub assessment: Assessment,
    /// The worst first. There is at least one.
    pub(crate) tasks: Vec<Report<'a>>,
}

impl<'a> Reports<'a> {
    /// Fails if there is no task.
    pub fn new(mut tasks: Vec<Report<'a>>) -> Result<Self> {
        Assessment::adjust(tasks.iter_mut().map(|task| &mut task.assessment));
        let assessment = Assessment::of_tasks(tasks.iter().map(|task| &task.assessment).collect());
        tasks.sort_by_key(|task| std::cmp::Reverse(task.assessment.verdict));
        Ok(Self { assessment: assessment.ok_or_else(|| error!("there is no evidence"))?, tasks })
    }

    /// Reasons to doubt the verdict.
    pub fn caveats(&self) -> Vec<String> {
        self.gather(|task| task.caveats.clone())
    }

    /// The reasons to doubt the verdict that no cause has told already.
    pub(crate) fn further_caveats(&self) -> Vec<String> {
        let is_told =
            |caveat: &String| self.assessment.causes.iter().any(|it| caveat.contains(&it.summary));
        self.caveats().into_iter().filter(|it| !is_told(it)).collect()
    }

    pub(crate) fn is_one(&self) -> bool {
        self.tasks.len() == 1
    }

    /// The task that decides the verdict.
    pub fn worst(&self) -> &Report<'a> {
        &self.tasks[0]
    }

    pub(crate) fn headline(&self) -> String {
        let (worst, verdict, total) = (self.worst(), self.assessment.verdict, self.tasks.len());
        let count = self.tasks.iter().filter(|task| task.assessment.verdict == verdict).count();
        let (share, first) = (
            format!("{} of {}", grouped(count), counted(total, "task")),
            quoted(&worst.study.task),
        );
        match verdict {
            _ if self.is_one() => worst.headline(),
            Verdict::Pass => {
                format!("The subject is within the margin in all {}.", counted(total, "task"))
            }
            Verdict::Inconclusive => format!(
                "{share} {} not settled, first {first}. {}",
                if count == 1 { "is" } else { "are" },
                worst.headline()
            ),
            Verdict::Regression => {
                format!("{share} regressed, first {first}. {}", worst.headline())
            }
        }
    }

    /// What the records are.
    pub(crate) fn data(&self) -> String {
        let records = self.tasks.iter().map(|task| task.records.len()).sum();
        match self.is_one() {
            true if self.worst().has_no_scores() => "the check-up's exact checks".to_owned(),
            true => self.worst().data.clone(),
            false => {
                format!("{} in {}", counted(records, "record"), counted(self.tasks.len(), "task"))
            }
        }
    }

    pub(crate) fn next_step(&self) -> String {
        match self.is_one() || self.assessment.verdict == Verdict::Pass {
            true => self.worst().next_step(),
            false => {
                format!("For {}: {}", quoted(&self.worst().study.task), self.worst().next_step())
            }
        }
    }

    pub(crate) fn notes(&self, explain: bool) -> Vec<String> {
        let (own, shared) = (self.gather(|task| task.notes(explain)), self.shared_notes());
        if self.is_one() { [own, shared] } else { [shared, own] }.concat()
    }

    /// The notes that are about no task in particular.
    pub(crate) fn shared_notes(&self) -> Vec<String> {
        let together = (!self.is_one()).then(|| JUDGED_TOGETHER.to_owned());
        let rows = &self.assessment.rows;
        let general = together.into_iter().chain(looks::on_estimates(rows));
        general.chain(not_recomputed(rows)).chain(on_distance(rows)).collect()
    }

    fn gather(&self, sentences: impl Fn(&Report<'a>) -> Vec<String>) -> Vec<String> {
        gather(self.tasks.iter().map(|task| (&*task.study.task, sentences(task))).collect(), "task")
    }
}

/// The sentences of every task or subject, as the `noun` has it. Each stands once, with the one that it
/// is about unless it is about all.
pub fn gather(tasks: Vec<(&str, Vec<String>)>, noun: &str) -> Vec<String> {
    let mut gathered = Vec::new();
    for (task, sentence) in
        tasks.iter().flat_map(|(task, own)| own.iter().map(move |it| (task, it)))
    {
        let count = tasks.iter().filter(|(_, own)| own.contains(sentence)).count();
        let sentence = match count {
            _ if count == tasks.len() => sentence.clone(),
            1 => format!("{}: {sentence}", quoted(task)),
            _ => format!("In {}: {sentence}", counted(count, noun)),
        };
        gathered.extend((!gathered.contains(&sentence)).then_some(sentence));
    }
    gathered
}
