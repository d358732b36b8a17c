//! One report on one or several tasks.

use pairproof_canon::text::{counted, grouped, quoted};
use pairproof_canon::{Result, error};
use pairproof_evidence::assessment::{Assessment, Verdict};

use crate::{Report, wording::not_recomputed};

const JUDGED_APART: &str = "Each task is judged by itself. Tasks are not adjusted jointly, so among many, \
                                       one may be called a regression by chance.";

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
        let assessment = Assessment::of_tasks(tasks.iter().map(|task| &task.assessment).collect());
        tasks.sort_by_key(|task| std::cmp::Reverse(task.assessment.verdict));
        Ok(Self { assessment: assessment.ok_or_else(|| error!("there is no evidence"))?, tasks })
    }

    /// Reasons to doubt the verdict.
    pub fn caveats(&self) -> Vec<String> {
        self.gather(|task| task.caveats.clone())
    }

    pub(crate) fn is_one(&self) -> bool {
        self.tasks.len() == 1
    }

    /// The task that decides the verdict.
    pub(crate) fn worst(&self) -> &Report<'a> {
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

    pub(crate) fn next_step(&self) -> String {
        match self.is_one() || self.assessment.verdict == Verdict::Pass {
            true => self.worst().next_step(),
            false => {
                format!("For {}: {}", quoted(&self.worst().study.task), self.worst().next_step())
            }
        }
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let (own, shared) = (self.gather(Report::notes), self.shared_notes());
        if self.is_one() { [own, shared] } else { [shared, own] }.concat()
    }

    /// Those that are about no task in particular.
    pub(crate) fn shared_notes(&self) -> Vec<String> {
        let apart = (!self.is_one()).then(|| JUDGED_APART.to_owned());
        apart.into_iter().chain(not_recomputed(&self.assessment.rows)).collect()
    }

    /// Every task's sentences, each once, with the task that it is about unless it is about all.
    fn gather(&self, sentences: impl Fn(&Report<'a>) -> Vec<String>) -> Vec<String> {
        let own: Vec<_> = self.tasks.iter().map(sentences).collect();
        let mut gathered = Vec::new();
        for (sentence, task) in
            own.iter().zip(&self.tasks).flat_map(|(own, task)| own.iter().map(move |it| (it, task)))
        {
            let count = own.iter().filter(|own| own.contains(sentence)).count();
            let sentence = match count {
                _ if count == own.len() => sentence.clone(),
                1 => format!("{}: {sentence}", quoted(&task.study.task)),
                _ => format!("In {}: {sentence}", counted(count, "task")),
            };
            gathered.extend((!gathered.contains(&sentence)).then_some(sentence));
        }
        gathered
    }
}
