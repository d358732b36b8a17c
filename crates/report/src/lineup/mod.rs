//! Several subjects against one baseline.

mod text;

use pairproof_canon::text::{counted, grouped, quoted};
use pairproof_evidence::assessment::{AssessedRow, Assessment, Verdict};

use crate::figures::{Cells, figure};
use crate::wording::on_distance;
use crate::{gather, looks};

/// One subject's comparison.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// What it is called.
    pub name: String,
    /// The name of the folder that has its own report.
    pub folder: String,
    /// The size of its weights, if it is a model.
    pub bytes: Option<u64>,
    /// The subject's verdict and rows.
    pub assessment: Assessment,
    /// Reasons to doubt that verdict.
    pub caveats: Vec<String>,
}

/// The subjects, in the order that they are shown in.
#[derive(Clone, Debug)]
pub struct Lineup {
    pub(crate) baseline: String,
    pub(crate) subjects: Vec<Candidate>,
    is_picking: bool,
    verdict: Verdict,
}

/// A subject's line of the table. Nothing is escaped yet.
pub(crate) struct Line<'a> {
    pub(crate) subject: &'a Candidate,
    pub(crate) row: Option<&'a AssessedRow>,
    /// The subject's name, size, change and interval.
    pub(crate) cells: [String; 4],
    /// The subject's verdict, with the row that decided it if that is another.
    pub(crate) outcome: String,
}

impl Lineup {
    /// If one is to be picked, they are put in order from the largest down.
    pub fn new(baseline: String, mut subjects: Vec<Candidate>, is_picking: bool) -> Self {
        if is_picking {
            subjects.sort_by_key(|subject| std::cmp::Reverse(subject.bytes));
        }
        let together = Assessment::of_tasks(subjects.iter().map(|it| &it.assessment).collect());
        let verdict = together.map_or(Verdict::Inconclusive, |it| it.verdict);
        Self { baseline, subjects, is_picking, verdict }
    }

    /// Whether one subject is to be picked.
    pub fn is_picking(&self) -> bool {
        self.is_picking
    }

    /// The subjects.
    pub fn subjects(&self) -> &[Candidate] {
        &self.subjects
    }

    /// The last one before the first that does not pass. Testing in a fixed order keeps the rate of
    /// wrong passes that one subject has.
    pub fn picked(&self) -> Option<&Candidate> {
        self.subjects
            .iter()
            .take_while(|it| self.is_picking && it.assessment.verdict == Verdict::Pass)
            .last()
    }

    /// The worst verdict. Any subject can fail by chance, so the test of "worse" allows for all their rows.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// A pass if a subject is picked, and otherwise the worst verdict.
    pub fn outcome(&self) -> Verdict {
        self.picked().map_or(self.verdict(), |_| Verdict::Pass)
    }

    /// Reasons to doubt the verdicts.
    pub fn caveats(&self) -> Vec<String> {
        gather(self.subjects.iter().map(|it| (&*it.name, it.caveats.clone())).collect(), "subject")
    }

    pub(crate) fn word(&self) -> String {
        self.picked().map_or(self.verdict().to_string(), |_| "picked".to_owned())
    }

    pub(crate) fn headline(&self) -> String {
        let passes = |subject: &&Candidate| subject.assessment.verdict == Verdict::Pass;
        let passing = self.subjects.iter().filter(passes).count();
        match (self.picked(), self.subjects.iter().find(|it| !passes(it))) {
            (Some(picked), Some(stop))
                if self
                    .subjects
                    .iter()
                    .rfind(passes)
                    .is_some_and(|it| it.folder != picked.folder) =>
            {
                format!(
                    "Ship {}. A smaller subject passes too, but the search ends at {}, which does not.",
                    quoted(&picked.name),
                    quoted(&stop.name)
                )
            }
            (Some(picked), _) => {
                format!("Ship {}: it is the smallest subject that passes.", quoted(&picked.name))
            }
            (None, Some(largest)) if self.is_picking => format!(
                "None is picked, since the largest subject, {}, does not pass.",
                quoted(&largest.name)
            ),
            _ => format!(
                "{} of {} {}.",
                grouped(passing),
                counted(self.subjects.len(), "subject"),
                if passing == 1 { "passes" } else { "pass" }
            ),
        }
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let whole = self.subjects.first().map_or(0, |it| whole_rows(it).count());
        let others = (whole > 1).then(|| format!(
            "Of {}, this is the one on which the subjects fare worst. Each subject's own report has all.", counted(whole, "score")
        ));
        let endings = self.lines().into_iter().filter_map(|line| {
            Some(format!("{}: {}", quoted(&line.subject.name), looks::ending(line.row?)?))
        });
        let is_doubted = self.subjects.iter().any(|it| it.assessment.verdict > self.verdict);
        let doubt = is_doubted.then(|| format!(
            "Among {}, a loss as large as the worst here could be chance. Compare that subject by itself on new records.",
            counted(self.subjects.len(), "subject")
        ));
        let rows = self.all_rows();
        let causes = self.subjects.iter().filter_map(|it| {
            let cause = it.assessment.causes.first()?;
            Some(format!("{}: {} {}", quoted(&it.name), cause.summary, cause.fix))
        });
        causes
            .chain(doubt)
            .chain(others)
            .chain(endings)
            .chain(looks::on_estimates(&rows))
            .chain(on_distance(&rows))
            .collect()
    }

    pub(crate) fn interval_name(&self) -> String {
        looks::interval_name(self.lines().iter().filter_map(|line| line.row))
    }

    /// The row on which any subject comes nearest to its margin, or goes furthest past it.
    pub(crate) fn telling_row(&self) -> Option<&AssessedRow> {
        let reach = |row: &AssessedRow| {
            row.loss_range().map_or(0.0, |it| it.1 / row.margin.abs().max(f64::MIN_POSITIVE))
        };
        let rows = self.subjects.iter().flat_map(whole_rows);
        rows.max_by(|a, b| a.verdict.cmp(&b.verdict).then(reach(a).total_cmp(&reach(b))))
    }

    /// What the table's figures are of.
    pub(crate) fn subject_matter(&self) -> String {
        self.telling_row().map_or(String::new(), |row| {
            let Cells { metric, margin, .. } = Cells::of(row);
            let task = if row.task == "default" {
                String::new()
            } else {
                format!(" of {}", quoted(&row.task))
            };
            let records = match row.look {
                Some(look) => format!("up to {}", counted(look.all_records, "record")),
                None => counted(row.count, "record"),
            };
            format!("{} on {records}{task}, margin {margin}", quoted(&metric))
        })
    }

    pub(crate) fn lines(&self) -> Vec<Line<'_>> {
        let (telling, picked) = (self.telling_row(), self.picked().map(|it| &it.folder));
        let line = |at: usize| {
            let subject = &self.subjects[at];
            let row = whole_rows(subject).find(|row| {
                telling.is_some_and(|it| (&it.task, &it.metric) == (&row.task, &row.metric))
            });
            let [change, interval] = row
                .map(Cells::of)
                .map_or(["–"; 2].map(str::to_owned), |it| [it.change, it.interval]);
            let verdict = subject.assessment.verdict;
            let outcome = match subject.assessment.deciding_row() {
                _ if picked == Some(&subject.folder) => "pass, picked".to_owned(),
                _ if let Some(cause) = subject.assessment.causes.first() => {
                    format!("{verdict}: {}", cause.kind)
                }
                Some(deciding) if verdict != Verdict::Pass => {
                    match row.filter(|row| row.verdict == verdict) {
                        Some(row) => Cells::of(row).outcome(),
                        None => format!("{verdict} on {}", place(deciding)),
                    }
                }
                _ => verdict.to_string(),
            };
            Line {
                subject,
                row,
                cells: [
                    subject.name.clone(),
                    subject.bytes.map_or("–".to_owned(), size),
                    change,
                    interval,
                ],
                outcome,
            }
        };
        (0..self.subjects.len()).map(line).collect()
    }

    fn all_rows(&self) -> Vec<AssessedRow> {
        self.subjects.iter().flat_map(whole_rows).cloned().collect()
    }
}

/// The rows that are about all records of a task.
fn whole_rows(subject: &Candidate) -> impl Iterator<Item = &AssessedRow> {
    let has_scores = subject.assessment.checkup.as_ref().is_none_or(|it| !it.ended_early);
    let rows = subject.assessment.rows.iter().filter(move |row| has_scores && row.check.is_none());
    rows.filter(|row| row.required && row.scope() == "overall")
}

fn place(row: &AssessedRow) -> String {
    let scope = if row.scope() == "overall" { &row.task } else { row.scope() };
    let scope = if scope == "default" { String::new() } else { format!(" in {}", quoted(scope)) };
    format!("{}{scope}", quoted(&row.metric))
}

fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
    format!("{} {unit}", figure(bytes as f64 / 1024_f64.powi(power as i32), 3))
}
