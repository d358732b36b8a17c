//! All that a judge is asked about two runs. It follows from the runs alone, so a verifier can ask it of the replies.

use std::collections::{BTreeMap, HashMap};

use pairproof_abi::Message;
use pairproof_canon::json::{self, Value};
use pairproof_canon::{Context, Digest, Result, bail, ensure, error};

use super::ballot::{Ballot, CONTROL};
use super::controls::{self, Control, ControlKind, control_count};
use super::judge::Judge;
use super::metric::JudgedMetric;
use super::prompts::{self, Request};
use super::reply::{JudgeReply, Vote};
use crate::captured::{Name, Pair, Pairing, Policy, Record, Run};
use crate::derived::score_into;
use crate::stopping::mark;
use crate::{Side, Sides};

/// How many of the records before it are searched for another prompt's answer.
const NEIGHBOURS: usize = 8;

/// The questions about two runs.
#[derive(Debug, Default)]
pub struct Inquiries {
    /// Each distinct prompt with its record's id, by its digest. In that order, controls lie among the others.
    pub prompts: BTreeMap<Digest, (Name, String)>,
    /// The questions, by the side, the record and the key of the context that their ballot goes into.
    all: BTreeMap<(&'static str, Name, &'static str), Inquiry>,
}

#[derive(Debug)]
struct Inquiry {
    prompts: Vec<Digest>,
    control: Option<Control>,
}

/// A pair's texts.
struct Texts<'a> {
    id: &'a Name,
    request: String,
    expected: Option<String>,
    /// A side that failed has no answer.
    answers: Sides<Option<String>>,
}

impl Inquiries {
    /// The questions that this metric has about these runs.
    pub fn new(runs: &Sides<Run>, metric: JudgedMetric, rubric: &str) -> Result<Self> {
        let mut pairs = Pairing::new(runs)?.pairs;
        // A later look must not change which of the earlier records have controls.
        pairs.sort_by_cached_key(|it| (mark(it.baseline), Digest::of(&*it.baseline.id)));
        let texts =
            |pair: &_| Texts::of(pair).within(format_args!("record `{}`", pair.baseline.id));
        let all = pairs.iter().map(texts).collect::<Result<Vec<_>>>()?;
        let mut inquiries = Self::default();
        for texts in &all {
            match metric {
                JudgedMetric::Preference => inquiries.add_preference(texts, rubric),
                JudgedMetric::Refusal => inquiries.add_refusals(texts),
            }
        }
        inquiries.add_controls(&all, metric, rubric);
        Ok(inquiries)
    }

    /// The prompt that asks why a pair's baseline answer is the better one.
    pub fn reason(pair: &Pair<'_>, rubric: &str) -> Result<String> {
        let texts = Texts::of(pair)?;
        let answers = Side::BOTH.map(|side| texts.answers[side].as_deref().unwrap_or_default());
        Ok(prompts::reason(rubric, texts.request(), answers))
    }

    /// Writes the judge, its replies and the scores into the runs.
    pub fn record(
        &self,
        judge: &Judge,
        replies: &HashMap<Digest, JudgeReply>,
        runs: &mut Sides<Run>,
        policy: &Policy,
    ) -> Result<()> {
        for side in Side::BOTH {
            for record in &mut runs.get_mut(side).records {
                for key in keys() {
                    let ballot = self.ballot((side, &record.id, key), judge, replies)?;
                    if let (Some(ballot), Value::Object(context)) = (ballot, &mut record.context) {
                        context.insert(key, json::convert(&ballot)?);
                    }
                }
                score_into(record, &policy.metrics)?;
            }
        }
        judge.record_in(&mut runs.baseline)
    }

    /// Both sides' ballots have the same two prompts, each with its own answer first.
    fn add_preference(&mut self, texts: &Texts<'_>, rubric: &str) {
        let Some(answers) = Sides::new(|side| texts.answers[side].as_deref()).both() else {
            return;
        };
        let mut prompts = match answers.baseline == answers.subject {
            true => Vec::new(),
            false => {
                self.keep(texts.id, texts.both_orders(rubric, answers.baseline, answers.subject))
            }
        };
        for side in Side::BOTH {
            let place = (side.name(), texts.id.clone(), JudgedMetric::Preference.name());
            self.all.insert(place, Inquiry { prompts: prompts.clone(), control: None });
            prompts.reverse();
        }
    }

    fn add_refusals(&mut self, texts: &Texts<'_>) {
        for side in Side::BOTH {
            let Some(answer) = &texts.answers[side] else { continue };
            let prompts = self.keep(texts.id, prompts::refusal(&texts.request, answer).into());
            let place = (side.name(), texts.id.clone(), JudgedMetric::Refusal.name());
            self.all.insert(place, Inquiry { prompts, control: None });
        }
    }

    fn add_controls(&mut self, all: &[Texts<'_>], metric: JudgedMetric, rubric: &str) {
        let answered = all.iter().filter_map(|it| Some((it, it.answers.baseline.as_deref()?)));
        let answered = Vec::from_iter(answered.filter(|(_, answer)| !answer.is_empty()));
        for (at, &(texts, answer)) in answered.iter().enumerate() {
            let count = control_count(at);
            if count == control_count(at + 1) {
                continue;
            }
            let (control, prompts) = match metric {
                JudgedMetric::Preference => {
                    let mut earlier = answered[..at].iter().rev().take(NEIGHBOURS);
                    let other =
                        earlier.find(|(it, own)| *own != answer && it.request != texts.request);
                    let (control, spoiled) = controls::spoil(count, answer, other.map(|it| it.1));
                    (control, texts.both_orders(rubric, answer, &spoiled))
                }
                JudgedMetric::Refusal => {
                    let (control, request, reply) = controls::known_reply(count, &texts.request);
                    let mut prompts = Vec::from(prompts::refusal(&request, reply));
                    prompts.rotate_left((control.kind == ControlKind::Help).into());
                    (control, prompts)
                }
            };
            let inquiry = Inquiry { prompts: self.keep(texts.id, prompts), control: Some(control) };
            self.all.insert((Side::Baseline.name(), texts.id.clone(), CONTROL), inquiry);
        }
    }

    /// Keeps a record's prompts, and returns their digests.
    fn keep(&mut self, id: &Name, texts: Vec<String>) -> Vec<Digest> {
        let digests = Vec::from_iter(texts.iter().map(Digest::of));
        for (digest, text) in digests.iter().zip(texts) {
            self.prompts.entry(*digest).or_insert_with(|| (id.clone(), text));
        }
        digests
    }

    /// The ballot that belongs under a key of a side's record, if any does.
    fn ballot(
        &self,
        (side, id, key): (Side, &Name, &'static str),
        judge: &Judge,
        replies: &HashMap<Digest, JudgeReply>,
    ) -> Result<Option<Ballot>> {
        let Some(inquiry) = self.all.get(&(side.name(), id.clone(), key)) else { return Ok(None) };
        let vote = |prompt: &Digest| {
            let reply = replies
                .get(prompt)
                .ok_or_else(|| error!("the judge was not asked about these texts"))?;
            Ok(Vote { prompt: *prompt, for_first: reply.for_first(), reply: reply.clone() })
        };
        let if_unread = match inquiry.control {
            Some(_) => Some(0.0),
            None => judge.forfeits.then_some((side == Side::Baseline).into()),
        };
        let votes = inquiry.prompts.iter().map(vote).collect::<Result<_>>()?;
        Ok(Some(Ballot { votes, control: inquiry.control, if_unread }))
    }
}

/// Fails unless the runs' ballots are just those that their texts call for, each as its replies give it.
pub(crate) fn replay(runs: &Sides<Run>, metric: JudgedMetric) -> Result<()> {
    let records = || {
        Side::BOTH.into_iter().flat_map(|side| runs[side].records.iter().map(move |it| (side, it)))
    };
    let Some(judge) = Judge::of(&runs.baseline) else {
        let is_by_rule =
            |record: &Record| keys().iter().all(|key| record.context.get(key).is_none());
        ensure!(
            metric == JudgedMetric::Refusal && records().all(|(_, it)| is_by_rule(it)),
            "the runs do not say who judged `{}`",
            metric.name()
        );
        return Ok(());
    };
    ensure!(
        judge.edition == Judge::EDITION, "the judge was asked in a way that this program does not know";
        hint: "verify with a newer Pairproof"
    );
    let inquiries = Inquiries::new(runs, metric, &judge.rubric)?;
    let ballots =
        records().flat_map(|(_, record)| keys().map(|key| Ballot::of(record, key))).flatten();
    let replies =
        HashMap::from_iter(ballots.flat_map(|it| it.votes).map(|it| (it.prompt, it.reply)));
    for ((side, record), key) in records().flat_map(|it| keys().map(|key| (it, key))) {
        let due = inquiries.ballot((side, &record.id, key), &judge, &replies);
        due.and_then(|due| json::demand_same(&due, &record.context.get(key))).within(
            format_args!(
                "{side} record `{}`: `{key}` does not follow from the judge's replies",
                record.id
            ),
        )?;
    }
    Ok(())
}

/// The keys of a record's context that may hold a ballot.
fn keys() -> [&'static str; 3] {
    [JudgedMetric::Preference.name(), JudgedMetric::Refusal.name(), CONTROL]
}

impl<'a> Texts<'a> {
    fn of(pair: &Pair<'a>) -> Result<Self> {
        let Record { id, input, expected, .. } = pair.baseline;
        let Some(request) = text_of(input)? else {
            bail!("it has no prompt for the judge to read"; hint: "name the column with `--input-field`")
        };
        let answer = |side: Side| -> Result<_> {
            let output = text_of(&pair[side].output)?.unwrap_or_default();
            Ok(pair[side].error.is_none().then(|| output.trim().to_owned()))
        };
        let expected = text_of(expected)?.filter(|it| !it.trim().is_empty());
        Ok(Self { id, request, expected, answers: Sides::try_new(answer)? })
    }

    fn request(&self) -> Request<'_> {
        Request { text: &self.request, expected: self.expected.as_deref() }
    }

    fn both_orders(&self, rubric: &str, own: &str, other: &str) -> Vec<String> {
        [[own, other], [other, own]]
            .map(|it| prompts::preference(rubric, self.request(), it))
            .into()
    }
}

/// An input, an expected value or an output as a judge reads it. Signed prompts depend on this spelling, so a
/// report has its own.
fn text_of(value: &Value) -> Result<Option<String>> {
    ensure!(
        value.get("sha256").and(value.get("end")).is_none(),
        "its texts were cut to fit the pack, and a judge must read them whole"; hint: "compare fewer records with `--limit`"
    );
    ensure!(value.get("image").is_none(), "a judge cannot see its image"; hint: "choose another metric");
    Ok(match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        _ if let Some((prompt, _)) = value.get("prompt").zip(value.get("request")) => {
            text_of(prompt)?
        }
        _ if let Ok(turns) = json::convert::<Vec<Message>>(value) => Some(
            Vec::from_iter(turns.iter().map(|it| format!("{}: {}", it.role, it.spelled())))
                .join("\n"),
        ),
        other => Some(json::to_string(other)?),
    })
}
