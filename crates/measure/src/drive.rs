//! The loop that has two sessions answer what the measures ask.

use std::ops::Range;

use pairproof_canon::{Result, ensure, error};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Answer;
use pairproof_runner::server::OwnRequest;

use crate::measure::{Measure, Question};
use crate::memory;
use crate::session::{Ask, Asks, Session, TaskAnswers};
use crate::task::Task;

pub(crate) type Sessions<'a> = Sides<Box<dyn Session + 'a>>;

/// A task's questions under its measures.
#[derive(Clone)]
pub(crate) struct Driver<'a> {
    /// The task's name, if it is one of several.
    name: Option<&'a str>,
    questions: &'a [Question],
    /// The side that is asked, for questions that each side gets in its own words.
    side: Option<Side>,
    measures: Vec<&'a dyn Measure>,
    /// The number of questions answered by the end of each round. The last entry is all of them.
    ends: Vec<usize>,
}

/// Has both sides answer, one after the other, round by round. A task ends before its last round if
/// `is_settled`, given the task's index and its answers so far, returns true.
///
/// A session is dropped with its last answer, so a run of one round loads each model once, and one at
/// a time. Between rounds, both models stay loaded if there is room.
pub(crate) fn answer(
    drivers: &[Driver<'_>],
    sessions: Sessions<'_>,
    mut is_settled: impl FnMut(usize, Sides<&TaskAnswers>) -> Result<bool>,
) -> Result<Sides<Vec<TaskAnswers>>> {
    let leader = leader(drivers)?;
    let first = leader.unwrap_or(Side::Baseline);
    let has_room =
        sessions.baseline.footprint().fits_beside(sessions.subject.footprint(), memory::free());
    let mut sessions = sessions.map(Some);
    let mut all = Sides::<Vec<TaskAnswers>>::default();
    // A task that has ended has an empty round.
    let mut rounds = Vec::from_iter(drivers.iter().map(|driver| driver.round_after(0)));
    while rounds.iter().any(|round| !round.is_empty()) {
        let is_final = |(driver, round): (&Driver<'_>, &Range<usize>)| {
            round.is_empty() || round.end == driver.questions.len()
        };
        let is_last = drivers.iter().zip(&rounds).all(is_final);
        let mut led: Option<Vec<TaskAnswers>> = None;
        for side in [first, first.other()] {
            let mut session =
                sessions.get_mut(side).take().ok_or_else(|| error!("the {side} has ended"))?;
            let asks = |(index, driver): (usize, &Driver<'_>)| {
                driver
                    .for_side(side)
                    .round(rounds[index].clone(), led.as_ref().map(|it| &it[index]))
            };
            let answered = session.answer(&Vec::from_iter(drivers.iter().enumerate().map(asks)))?;
            led = (leader == Some(side)).then(|| answered.clone());
            append(all.get_mut(side), answered, &rounds);
            if !has_room {
                session.unload();
            }
            *sessions.get_mut(side) = (!is_last).then_some(session);
        }
        for (index, (driver, round)) in drivers.iter().zip(&mut rounds).enumerate() {
            let has_ended = is_final((driver, round))
                || is_settled(index, Sides::new(|side| &all[side][index]))?;
            *round = if has_ended { 0..0 } else { driver.round_after(round.end) };
        }
    }
    Ok(all)
}

impl<'a> Driver<'a> {
    pub(crate) fn of_each(tasks: &'a [Task]) -> Vec<Self> {
        let named = |task: &'a Task| Self {
            name: (tasks.len() > 1).then_some(&task.name),
            ..Self::of(task)
        };
        tasks.iter().map(named).collect()
    }

    pub(crate) fn of(task: &'a Task) -> Self {
        Self {
            name: None,
            questions: &task.questions,
            side: None,
            measures: task.measures.iter().map(|it| &**it).collect(),
            ends: match &task.looks {
                Some(plan) => plan.looks.iter().map(|look| look.records).collect(),
                None => vec![task.questions.len()],
            },
        }
    }

    pub(crate) fn for_side(&self, side: Side) -> Self {
        Self { side: Some(side), ..self.clone() }
    }

    fn question(&self, at: usize) -> &'a Question {
        let shared = &self.questions[at];
        shared.of_sides.as_ref().zip(self.side).map_or(shared, |(own, side)| &own[side])
    }

    /// The next round's questions, after `done` have been answered.
    fn round_after(&self, done: usize) -> Range<usize> {
        done..self.ends.iter().copied().find(|end| *end > done).unwrap_or(done)
    }

    /// What is asked about these questions before either side has answered.
    pub(crate) fn asks(&self, members: impl Iterator<Item = usize> + Clone) -> Asks {
        let has_requests =
            (0..self.questions.len()).any(|at| self.question(at).request != OwnRequest::default());
        let ask = |measure: &&dyn Measure| {
            let mut ask = Ask {
                task: self.name.map(str::to_owned),
                lists_tokens: measure.lists_tokens(),
                repeats: measure.repeats(),
                may_stop_early: self.ends.len() > 1,
                ..Ask::new(measure.mode(), Vec::new(), measure.roles(false))
            };
            for question in members.clone().map(|at| self.question(at)) {
                ask.records.extend(measure.asks(question, None));
                if has_requests {
                    ask.requests.resize(ask.records.len(), question.request.clone());
                }
            }
            ask
        };
        self.measures.iter().map(ask).collect()
    }

    pub(crate) fn all_asks(&self) -> Asks {
        self.asks(0..self.questions.len())
    }

    /// For each measure, its answers about each of these questions.
    pub(crate) fn by_question<'s>(
        &self,
        members: impl Iterator<Item = usize> + Clone,
        answered: &'s TaskAnswers,
    ) -> Vec<Vec<&'s [Answer]>> {
        let split = |(measure, mut rest): (&&dyn Measure, &'s [Answer])| {
            let counts = members.clone().map(|at| measure.asks(&self.questions[at], None).len());
            counts.filter_map(|count| rest.split_off(..count)).collect()
        };
        self.measures.iter().zip(answered.scored.iter().map(Vec::as_slice)).map(split).collect()
    }

    /// One side's asks about these questions, given the leader's answers in `before`, if any.
    pub(crate) fn round(
        &self,
        round: impl Iterator<Item = usize> + Clone,
        before: Option<&TaskAnswers>,
    ) -> Vec<Ask> {
        let mut asks = self.asks(round.clone());
        let Some(before) = before.map(|it| self.by_question(round.clone(), it)) else {
            return asks;
        };
        for ((ask, measure), answers) in asks.iter_mut().zip(&self.measures).zip(before) {
            if measure.lends_tokens() {
                ask.sketches =
                    answers.iter().copied().flatten().map(|it| it.on_disk.clone()).collect();
            }
            if measure.leader().is_some() {
                let questions = round.clone().map(|at| self.question(at)).zip(answers);
                ask.roles = measure.roles(true);
                ask.records = questions.flat_map(|(it, led)| measure.asks(it, Some(led))).collect();
            }
        }
        asks
    }
}

/// The side that has to answer first, if any measure needs one to.
pub(crate) fn leader(drivers: &[Driver<'_>]) -> Result<Option<Side>> {
    let mut leaders =
        drivers.iter().flat_map(|it| &it.measures).filter_map(|measure| measure.leader());
    let first = leaders.next();
    ensure!(
        leaders.all(|other| Some(other) == first), "these metrics need each side to answer first";
        hint: "compare them in separate runs"
    );
    Ok(first)
}

fn append(all: &mut Vec<TaskAnswers>, answered: Vec<TaskAnswers>, rounds: &[Range<usize>]) {
    if all.is_empty() {
        return *all = answered;
    }
    for ((task, later), round) in all.iter_mut().zip(answered).zip(rounds) {
        if !round.is_empty() {
            task.extend(later);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use pairproof_abi::{self as abi, Mode, Outcome, Prompt};
    use pairproof_canon::{Digest, json::Value};
    use pairproof_evidence::captured::{Case, Isolation, Record};

    use super::*;
    use crate::measure::Conditions;
    use crate::session::SideDescription;

    /// Asks twice about each case, and has the follower continue what the leader said.
    struct Echo(Option<Side>);

    impl Measure for Echo {
        fn mode(&self) -> Mode {
            Mode::Likelihood
        }

        fn leader(&self) -> Option<Side> {
            self.0
        }

        fn asks(&self, question: &Question, leader: Option<&[Answer]>) -> Vec<abi::Record> {
            let ask = |at: usize| abi::Record {
                id: format!("{}{at}", question.record.id),
                target: leader.and_then(|answers| answers[at].outcome.output.clone()),
                ..question.record.clone()
            };
            vec![ask(0), ask(1)]
        }

        fn record(&self, _: Sides<&[Answer]>, _: &Conditions<'_>, _: &mut Record) -> Result<()> {
            Ok(())
        }
    }

    /// Answers with a record's id in capitals, and logs what it is asked and when it ends.
    struct Logging<'a>(Side, &'a RefCell<Vec<String>>);

    impl Session for Logging<'_> {
        fn check(&mut self, _: &[Asks]) -> Result<Option<Vec<SideDescription>>> {
            Ok(None)
        }

        fn answer(&mut self, asks: &[Asks]) -> Result<Vec<TaskAnswers>> {
            let records = &asks[0][0].records;
            let asked = records.iter().map(|it| it.target.as_ref().unwrap_or(&it.id).as_str());
            self.1.borrow_mut().push(format!("{}: {}", self.0, Vec::from_iter(asked).join(" ")));
            let answer = |record: &abi::Record| Answer {
                outcome: Outcome { output: Some(record.id.to_uppercase()), ..Outcome::default() },
                ..Answer::default()
            };
            let described = SideDescription {
                provider: String::new(),
                provider_version: String::new(),
                backend: None,
                program: None,
                tokenizer: Digest::of(""),
                settings: Default::default(),
                isolation: Isolation { files: true, network: true },
                warnings: Vec::new(),
                doubts: Vec::new(),
                tokens: Vec::new(),
                facts: None,
                first_prompt: None,
                prompt_tokens: Vec::new(),
            };
            Ok(vec![TaskAnswers {
                described,
                scored: vec![records.iter().map(answer).collect()],
                served: None,
            }])
        }
    }

    impl Drop for Logging<'_> {
        fn drop(&mut self) {
            self.1.borrow_mut().push(format!("{} ends", self.0));
        }
    }

    fn drive(
        measures: Vec<&dyn Measure>,
        ends: &[usize],
        settles: bool,
    ) -> Result<(Vec<String>, usize)> {
        let question = |id: &str| {
            let case = Case {
                expected: Value::Null,
                id: id.parse().unwrap(),
                input: Value::Null,
                metadata: Default::default(),
            };
            let prompt = Prompt::Text(String::new());
            let record = abi::Record { id: id.to_owned(), prompt, target: None, image: None };
            Question::new(case, record)
        };
        let log = RefCell::default();
        let sessions = Sides::new(|side| Box::new(Logging(side, &log)) as Box<dyn Session>);
        let driver = Driver {
            name: None,
            side: None,
            questions: &["a", "b"].map(question),
            measures,
            ends: ends.to_vec(),
        };
        let count = answer(&[driver], sessions, |_, _| Ok(settles))?.subject[0].scored[0].len();
        Ok((log.take(), count))
    }

    #[test]
    fn in_one_round_the_baseline_ends_before_the_subject_begins() {
        let (log, count) = drive(vec![&Echo(None)], &[2], false).unwrap();
        assert_eq!(
            log,
            ["baseline: a0 a1 b0 b1", "baseline ends", "subject: a0 a1 b0 b1", "subject ends"]
        );
        assert_eq!(count, 4);
    }

    #[test]
    fn a_leader_shapes_each_round_and_sessions_last_until_the_final_one() {
        let (log, count) = drive(vec![&Echo(Some(Side::Subject))], &[1, 2], false).unwrap();
        assert_eq!(
            log,
            [
                "subject: a0 a1",
                "baseline: A0 A1",
                "subject: b0 b1",
                "subject ends",
                "baseline: B0 B1",
                "baseline ends"
            ]
        );
        assert_eq!(count, 4);
    }

    #[test]
    fn a_settled_task_is_asked_nothing_more() {
        let (log, count) = drive(vec![&Echo(None)], &[1, 2], true).unwrap();
        assert_eq!(log, ["baseline: a0 a1", "subject: a0 a1", "baseline ends", "subject ends"]);
        assert_eq!(count, 2);
    }

    #[test]
    fn two_leaders_are_refused() {
        let error =
            drive(vec![&Echo(Some(Side::Subject)), &Echo(Some(Side::Baseline))], &[2], false);
        assert_eq!(error.unwrap_err().message(), "these metrics need each side to answer first");
    }
}
