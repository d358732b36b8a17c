//! Having a judge score the answers in two runs.

mod files;
mod forecast;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use pairproof_canon::json::Value;
use pairproof_canon::{Digest, Observer, Result};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::{Pairing, Policy, Run};
use pairproof_evidence::judged::{Ballot, Inquiries, Judge, JudgeReply, JudgedMetric};
use pairproof_evidence::metrics::judge::REASON;
use pairproof_runner::ModelRef;

use self::files::FileJudge;
use self::forecast::REASONS;
use crate::HostSettings;
use crate::folder::{JOBS, RunFolder};
use crate::party::Party;
use crate::server::{ServerJudge, ServerSettings};
use crate::session::{Asker, JudgeIdentity, judge_record};

pub use self::forecast::forecast;

/// A judge as the caller named it.
pub struct JudgeInput {
    /// What judges.
    pub model: JudgeRef,
    /// What makes an answer better.
    pub rubric: String,
    /// Whether a pair without a readable reply counts as the subject's loss.
    pub forfeits: bool,
    /// Whether a server's replies from an interrupted run are used.
    pub resumes: bool,
}

/// What judges.
pub enum JudgeRef {
    /// A model's files, and how their worker runs as if it were the baseline's.
    Files(ModelRef, Box<HostSettings>),
    /// A server.
    Server(Box<ServerSettings>),
}

/// A judge that has been reached, with all that it has replied in this run.
pub struct Bench<'a> {
    input: &'a JudgeInput,
    asker: Box<dyn Asker + 'a>,
    replies: RefCell<HashMap<Digest, JudgeReply>>,
}

impl<'a> Bench<'a> {
    /// Reaches the judge, so that a wrong one fails before either side is scored. No worker can read the `key`.
    pub fn new(
        input: &'a JudgeInput,
        key: &Path,
        folder: &RunFolder,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let asker: Box<dyn Asker> = match &input.model {
            JudgeRef::Files(model, host) => {
                Box::new(FileJudge::new(model, host, key, folder, observer)?)
            }
            JudgeRef::Server(settings) => {
                let journal = input.resumes.then(|| folder.join(JOBS).join(Party::Judge.name()));
                Box::new(ServerJudge::new(settings, journal, observer)?)
            }
        };
        Ok(Self { input, asker, replies: RefCell::default() })
    }

    /// Scores the runs on the policy's judged metric, if it has one. No prompt is asked twice.
    pub fn score(&self, runs: &mut Sides<Run>, policy: &Policy) -> Result<()> {
        let Some(metric) = JudgedMetric::of_policy(policy) else { return Ok(()) };
        let mut replies = self.replies.borrow_mut();
        let inquiries = Inquiries::new(runs, metric, &self.input.rubric)?;
        let new = inquiries.prompts.iter().filter(|(digest, _)| !replies.contains_key(*digest));
        let (digests, records): (Vec<Digest>, Vec<_>) = new
            .map(|(digest, (id, text))| {
                (*digest, judge_record(format!("{id} {:.8}", digest.hex()), text))
            })
            .unzip();
        if !records.is_empty() {
            replies.extend(digests.into_iter().zip(self.asker.vote(&records)?));
        }
        let JudgeIdentity { name, provider, settings, models } = self.asker.identity();
        let judge = Judge {
            edition: Judge::EDITION,
            name: name.label,
            digest: name.digest,
            provider,
            settings,
            models,
            rubric: self.input.rubric.clone(),
            forfeits: self.input.forfeits && metric == JudgedMetric::Preference,
        };
        inquiries.record(&judge, &replies, runs, policy)
    }

    /// Adds the judge's reasons to the subject's clearest losses, in runs that it has scored.
    pub fn explain(&self, runs: &mut Sides<Run>) -> Result<()> {
        let pairing = Pairing::new(runs)?;
        let leans = pairing.pairs.iter().filter_map(|pair| {
            Some((Ballot::of(pair.subject, JudgedMetric::Preference.name())?.lean()?, pair))
        });
        let mut losses = Vec::from_iter(leans.filter(|(lean, _)| Ballot::score_of(*lean) == 0.0));
        losses.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut records = Vec::new();
        for (_, pair) in losses.into_iter().take(REASONS) {
            records.push(judge_record(
                pair.subject.id.to_string(),
                &Inquiries::reason(pair, &self.input.rubric)?,
            ));
        }
        if records.is_empty() {
            return Ok(());
        }
        for (asked, reason) in records.iter().zip(self.asker.write(&records)?) {
            let own = runs.subject.records.iter_mut().find(|it| *it.id == *asked.id);
            if let (Some(Value::Object(context)), Some(reason)) =
                (own.map(|it| &mut it.context), reason)
            {
                context.insert(REASON, reason.trim().into());
            }
        }
        Ok(())
    }

    /// Whether any request still failed after its retries.
    pub fn lacks_replies(&self) -> bool {
        self.replies.borrow().values().any(|it| it.error.is_some())
    }
}
