//! A judge that is a model's files. Its vote is the likelihood of each letter.

use std::path::Path;

use pairproof_abi::{JobOptions, Mode, Record, Roles};
use pairproof_canon::{Context, Observer, Result, error};
use pairproof_evidence::judged::{JudgeReply, LETTERS};
use pairproof_runner::{Answer, Executable, Model, ModelRef};

use crate::folder::RunFolder;
use crate::party::Party;
use crate::session::{Ask, Asker, JudgeIdentity, ModelName, REASON_TOKENS, Session, judge_record};
use crate::worker::{WorkerSetup, WorkerTerms};
use crate::{HostSettings, Launcher};

pub(super) struct FileJudge<'a> {
    model: Model,
    terms: WorkerTerms,
    executable: Executable,
    settings: JobOptions,
    observer: &'a dyn Observer,
    identity: JudgeIdentity,
}

impl<'a> FileJudge<'a> {
    /// Finds the model, and has its provider check a chat.
    pub(super) fn new(
        named: &ModelRef,
        host: &HostSettings,
        key: &Path,
        folder: &RunFolder,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let launcher = Launcher::for_judge(host, named)?;
        let model = named
            .locate(observer)
            .and_then(|it| it.by_itself()?.hash(observer))
            .within(Party::Judge)?;
        let setup = launcher.judge_setup(&model, key, folder, observer)?;
        let trial = letters(&[judge_record("trial".to_owned(), "A or B?")]);
        let described = setup.session().check(&[vec![trial]])?.and_then(|mut it| it.pop());
        let described = described.ok_or_else(|| error!("the judge cannot be checked here"))?;
        let identity = JudgeIdentity {
            name: ModelName::of(&model),
            provider: described.provider,
            settings: described.settings,
            models: Vec::new(),
        };
        let WorkerSetup { terms, executable, settings, .. } = setup;
        Ok(Self { model, terms, executable, settings, observer, identity })
    }

    /// The worker ends with its answers, which leaves the memory to the sides.
    fn answer(&self, ask: Ask) -> Result<Vec<Answer>> {
        let setup = WorkerSetup {
            terms: self.terms.clone(),
            executable: self.executable.clone(),
            model: &self.model,
            settings: self.settings.clone(),
            observer: self.observer,
        };
        let (asks, mut session) = ([vec![ask]], setup.session());
        session.forecast(&asks)?;
        Ok(session.answer(&asks)?.remove(0).scored.remove(0))
    }
}

impl Asker for FileJudge<'_> {
    fn vote(&self, records: &[Record]) -> Result<Vec<JudgeReply>> {
        let reply = |[first, second]: &[Answer; 2]| {
            let both = first.outcome.logprob_sum.zip(second.outcome.logprob_sum);
            let probabilities = both.map(|(first, second)| [first.exp(), second.exp()]);
            JudgeReply { probabilities, ..JudgeReply::default() }
        };
        Ok(self.answer(letters(records))?.as_chunks().0.iter().map(reply).collect())
    }

    fn write(&self, records: &[Record]) -> Result<Vec<Option<String>>> {
        let mode = Mode::Generation { max_tokens: REASON_TOKENS, stop: Vec::new() };
        let answers = self.answer(Ask::new(mode, records.to_vec(), Roles::default()))?;
        Ok(answers.into_iter().map(|it| it.outcome.output).collect())
    }

    fn identity(&self) -> JudgeIdentity {
        self.identity.clone()
    }
}

/// Asks for the likelihood of each letter after each prompt.
fn letters(records: &[Record]) -> Ask {
    let each = |record: &Record| {
        LETTERS.map(|letter| Record {
            id: format!("{} {letter}", record.id),
            target: Some(letter.to_owned()),
            ..record.clone()
        })
    };
    Ask::new(Mode::Likelihood, records.iter().flat_map(each).collect(), Roles::default())
}
