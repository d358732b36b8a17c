//! What a subject may have lost, or a run may have hidden, that the scores do not show. Each such
//! difference keeps a comparison from passing, unless the signer has accepted its kind.
//!
//! A check is one file, and one line of a table below. It reads the pack and nothing else.

mod context;
mod cut_off;
mod cut_prompts;
mod difference;
mod ending;
mod facts;
mod identity;
mod kind;
mod reasoning;
mod runs;
mod runs_on;
mod sampling;
mod template;
mod tokenizer;

use self::runs::Runs;
use crate::Sides;
use crate::assessment::Study;
use crate::captured::Pairing;

pub use self::cut_prompts::PromptCounts;
pub use self::difference::Difference;
pub use self::facts::{ComparisonFacts, ModelFacts};
pub use self::kind::DifferenceKind;
pub use self::tokenizer::OWN_TOKENS;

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

impl Difference {
    /// The differences that are known without any record.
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

    /// The differences between the models, and those that the paired records show.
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
