//! What both models will be asked: the cases, the measures and the shared settings.

use pairproof_abi::{Image, Prompt, is_default};
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::text::{counted, grouped, quoted};
use pairproof_canon::{Context, Digest, Result};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::{Case, CaseSet, DataContext, NllBinding, Policy};
use pairproof_evidence::differences::ComparisonFacts;
use pairproof_evidence::stopping::LookPlan;
use serde::{Deserialize, Serialize};

use crate::measure::{Measurement, OwnTokens, Question};

const OWN_POLICY: &str = "the policy";

/// One task of a comparison. Job files store it, so the renamed keys are part of their format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    /// The data set's name.
    #[serde(rename = "task")]
    pub name: String,
    /// The questions, in the order of the plan of looks if there is one, and otherwise of the file.
    #[serde(rename = "cases")]
    pub questions: Vec<Question>,
    /// What each side is asked about each question.
    #[serde(rename = "modes")]
    pub measures: Vec<Measurement>,
    /// The settings that both sides share.
    pub configuration: Map,
    /// How the answers are judged.
    pub policy: TaskPolicy,
    /// What is doubtful about the data, each as a sentence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
    /// What the evidence says of the data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<DataContext>,
    /// If answers are extracted, each question's expected value before extraction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub raw_expected: Vec<Value>,
    /// The facts for the checks that are known before either side has described itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub facts: ComparisonFacts,
    /// The plan of looks, if the task may stop early. Jobs never have one.
    #[serde(skip)]
    pub looks: Option<LookPlan>,
    /// The kind of data, in a few words.
    #[serde(skip)]
    pub shape: String,
}

/// A task's policy, and where it came from.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskPolicy {
    /// The policy, which is bound to the tokenizers once the sides have named them.
    #[serde(rename = "policy")]
    pub unbound: Policy,
    /// The policy's name in messages.
    pub origin: String,
}

impl TaskPolicy {
    /// A policy that Pairproof generated, pinned to exactly these cases.
    pub fn pinned(mut unbound: Policy, questions: &[Question]) -> Result<Self> {
        unbound.expected_case_set_digest = Some(case_set_digest(questions)?);
        Ok(Self { unbound, origin: OWN_POLICY.to_owned() })
    }

    /// Whether Pairproof generated this policy.
    pub(crate) fn is_own(&self) -> bool {
        self.origin == OWN_POLICY
    }

    /// Whether the caller supplied this policy, and it asks for every case.
    pub(crate) fn demands_all_cases(&self) -> bool {
        !self.is_own() && self.unbound.expected_case_set_digest.is_some()
    }
}

impl Task {
    /// Each question as the evidence holds it.
    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.questions.iter().map(|question| &question.case)
    }

    /// Whether any prompt goes through the chat template.
    pub fn is_chat(&self) -> bool {
        self.questions.iter().any(|question| matches!(question.record.prompt, Prompt::Chat(_)))
    }

    /// Whether the subject is fed the baseline's tokens in place of its own.
    pub(crate) fn lends_tokens(&self) -> bool {
        self.measures[0].lends_tokens()
    }

    /// The images that the questions are about.
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.questions.iter().filter_map(|question| question.record.image.as_ref())
    }

    /// The ids of the first measure's records that the two sides tokenize differently.
    pub(crate) fn retokenized(&self, tokens: Sides<&[String]>) -> Vec<String> {
        let asked = self.questions.iter().flat_map(|it| self.measures[0].asks(it, None));
        let records = tokens.baseline.iter().zip(tokens.subject).zip(asked);
        records.filter(|((old, new), _)| old != new).map(|(_, record)| record.id).collect()
    }

    /// If the subject is fed the baseline's tokens, adds a measure on each side's own tokens for the records
    /// whose tokens differ, or for all records if `tokens` is unknown. Returns whether the measure was added.
    pub(crate) fn score_own_tokens(&mut self, tokens: Option<Sides<&[String]>>) -> bool {
        if !self.lends_tokens() {
            return false;
        }
        let mut ids: std::collections::BTreeSet<String> = match tokens {
            Some(tokens) => self.retokenized(tokens).into_iter().collect(),
            None => self.questions.iter().map(|it| it.record.id.clone()).collect(),
        };
        ids.retain(|id| self.measures[0].needs_own_tokens(id));
        let measure = OwnTokens { ids };
        let is_needed = !measure.ids.is_empty();
        self.measures.extend(is_needed.then_some(Measurement::OwnTokens(measure)));
        is_needed
    }

    /// A warning, worded to follow "For the subject,", if the two sides tokenize any record differently.
    pub fn tokenization_warning(&self, tokens: Sides<&[String]>) -> Option<String> {
        let mut differing = self.retokenized(tokens).into_iter();
        let first = differing.next().filter(|_| !self.facts.has_own_prompts())?;
        // A check-up asks more than it has records, so a count would confuse.
        if self.facts.checkup.is_some() {
            return Some(format!(
                "the tokenization differs from the baseline's, first in {}. The check-up measures what that costs.",
                quoted(&first)
            ));
        }
        let effect = match self.lends_tokens() {
            true => "`kl` feeds it the baseline's tokens, so its own are checked by their NLL.",
            false => "That alone can move scores.",
        };
        Some(format!(
            "the tokenization differs from the baseline's in {} of {}, first in {}. {effect}",
            grouped(differing.count() + 1),
            counted(tokens.baseline.len(), "record"),
            quoted(&first)
        ))
    }

    /// The policy for sides with these tokenizers.
    pub(crate) fn bound_policy(&self, tokenizers: Sides<Digest>) -> Result<Policy> {
        let binding = NllBinding {
            baseline_tokenizer_digest: tokenizers.baseline,
            configuration_digest: Digest::of_json(&self.configuration)?,
            subject_tokenizer_digest: tokenizers.subject,
        };
        self.policy.unbound.clone().bind(Some(binding)).within(&self.policy.origin)
    }
}

/// The digest by which a policy pins these questions.
pub fn case_set_digest(questions: &[Question]) -> Result<Digest> {
    CaseSet::new(questions.iter().map(|question| question.case.clone()).collect())?.digest()
}

/// The settings that both sides share.
pub fn configuration(chat: bool, shots: usize, measures: &[Measurement]) -> Result<Map> {
    let mut shared = Map::from_iter([
        ("chat", Value::Bool(chat)),
        ("shots", Value::Number((shots as u64).into())),
    ]);
    for measure in measures {
        for (name, value) in measure.configuration()?.iter() {
            shared.insert(name, value.clone());
        }
    }
    Ok(shared)
}

/// The input of a case that has an image.
pub fn image_input(image: &Image, prompt: &str) -> Result<Value> {
    let name = image.path.file_name().unwrap_or_default().to_string_lossy();
    let image = Value::object([
        ("byte_length", json::convert(&image.byte_length)?),
        ("media_type", image.media_type.as_str().into()),
        ("name", name.as_ref().into()),
        ("sha256", image.sha256.as_str().into()),
    ]);
    Ok(Value::object([("image", image), ("prompt", prompt.into())]))
}
