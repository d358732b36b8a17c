//! What a subject may have lost, or a run may have hidden, that the scores do not show. Each such
//! difference keeps a comparison from passing, unless the signer has accepted its kind.
//!
//! A check is one file, and one line of a table below. It reads the pack and nothing else.

mod context;
mod cut_off;
mod cut_prompts;
mod ending;
mod facts;
mod identity;
mod reasoning;
mod runs_on;
mod sampling;
mod template;
mod tokenizer;

use pairproof_canon::{Error, Result, error};
use serde::{Deserialize, Serialize};

pub use self::cut_prompts::PromptCounts;
pub use self::facts::{ComparisonFacts, ModelFacts};
pub use self::tokenizer::OWN_TOKENS;
use crate::Sides;
use crate::assessment::Study;
use crate::captured::{Pair, Pairing, Record, Run};
use crate::derived::RAW_OUTPUT;

/// A check gives what it found as one or two sentences.
type ModelCheck = fn(Sides<&ModelFacts>) -> Option<String>;
type RunCheck = fn(&Runs<'_>) -> Option<String>;

const MODEL_CHECKS: [(DifferenceKind, ModelCheck); 5] = [
    (DifferenceKind::Template, template::other_prompts),
    (DifferenceKind::Ending, ending::never_ends),
    (DifferenceKind::Tokenizer, tokenizer::alters_text),
    (DifferenceKind::Context, context::shrank),
    (DifferenceKind::Sampling, sampling::other_defaults),
];
const RUN_CHECKS: [(DifferenceKind, RunCheck); 8] = [
    (DifferenceKind::Model, identity::one_model),
    (DifferenceKind::Model, identity::changed_mid_run),
    (DifferenceKind::Template, template::other_source),
    (DifferenceKind::Tokenizer, tokenizer::worse_on_own_tokens),
    (DifferenceKind::Context, cut_prompts::find),
    (DifferenceKind::Ending, runs_on::past_its_turn),
    (DifferenceKind::Ending, cut_off::rose),
    (DifferenceKind::Reasoning, reasoning::shown_to_users),
];

/// One finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What `--allow` calls it.
    pub kind: DifferenceKind,
    /// What was found.
    pub summary: String,
    /// Whether the signer accepted it, so that it does not block a pass.
    pub allowed: bool,
}

/// The kinds of [`Difference`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DifferenceKind {
    /// The subject's context shrank, or a server cut a prompt.
    Context,
    /// The subject does not end its turn, or more of its answers are cut off.
    Ending,
    /// One model answered for both sides, or several for one.
    Model,
    /// The subject shows its users reasoning that the baseline keeps apart.
    Reasoning,
    /// The sides state other defaults for sampling.
    Sampling,
    /// The subject's chat template renders other turns or markers.
    Template,
    /// The subject's tokenizer loses text, or splits it in a way that does harm.
    Tokenizer,
}

/// What the checks of captured runs read.
struct Runs<'a> {
    runs: &'a Sides<Run>,
    pairs: &'a [Pair<'a>],
    facts: &'a ComparisonFacts,
    study: &'a Study,
}

/// A record's answer, before anything was extracted from it.
fn whole_answer(record: &Record) -> Option<&str> {
    record.context.get(RAW_OUTPUT).unwrap_or(&record.output).as_str()
}

impl Difference {
    /// Those that are known without any record.
    pub fn between_models(facts: &ComparisonFacts) -> Vec<Self> {
        let itself = identity::one_source(facts).map(|summary| (DifferenceKind::Model, summary));
        let models = Sides::new(|side| facts.models[side].as_ref()).both();
        let found = MODEL_CHECKS.iter().filter_map(|(kind, check)| Some((*kind, check(models?)?)));
        itself
            .into_iter()
            .chain(found)
            .map(|(kind, summary)| Self::new(kind, summary, facts))
            .collect()
    }

    /// Those, and what the paired records show.
    pub(crate) fn between_runs(pairing: &Pairing<'_>, study: &Study) -> Vec<Self> {
        let facts = &ComparisonFacts::of(&pairing.runs().baseline);
        let runs = Runs { runs: pairing.runs(), pairs: &pairing.pairs, facts, study };
        let found = RUN_CHECKS.iter().filter_map(|(kind, check)| Some((*kind, check(&runs)?)));
        let found = found.map(|(kind, summary)| Self::new(kind, summary, facts));
        Self::between_models(facts).into_iter().chain(found).collect()
    }

    /// The finding, and whether it blocks a pass.
    pub fn warning(&self) -> String {
        let Self { kind, summary, allowed } = self;
        match allowed {
            true => format!("{summary} The signer accepted that with `--allow {kind}`."),
            false => format!("{summary} That blocks a pass, unless `--allow {kind}` accepts it."),
        }
    }

    fn new(kind: DifferenceKind, summary: String, facts: &ComparisonFacts) -> Self {
        Self { kind, summary, allowed: facts.allowed.contains(&kind) }
    }
}

impl DifferenceKind {
    /// Every kind, with its name.
    pub const ALL: [(Self, &str); 7] = [
        (Self::Context, "context"),
        (Self::Ending, "ending"),
        (Self::Model, "model"),
        (Self::Reasoning, "reasoning"),
        (Self::Sampling, "sampling"),
        (Self::Template, "template"),
        (Self::Tokenizer, "tokenizer"),
    ];
}

impl std::fmt::Display for DifferenceKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(Self::ALL[*self as usize].1)
    }
}

impl std::str::FromStr for DifferenceKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|(_, own)| *own == name).map(|(kind, _)| *kind);
        found.ok_or_else(|| error!("the kinds are {}", Self::ALL.map(|it| it.1).join(", ")))
    }
}
