//! What a run on a server records about itself, in the first record's `context`.

use pairproof_canon::{Result, json};
use serde::{Deserialize, Serialize};

use super::{Failures, Run};

const KEY: &str = "pairproof_server";

/// What was seen of a server during one task. Keys may be added, so unknown ones are passed over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerContext {
    /// The requests that failed for good.
    #[serde(flatten)]
    pub failures: Failures,
    /// The model names that the server's replies gave, in order of first use.
    pub models: Vec<String>,
    /// The `system_fingerprint` values that the server's replies gave, in order of first use.
    pub fingerprints: Vec<String>,
    /// The upstreams that a router's replies named, in order of first use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub providers: Vec<String>,
    /// How well the server agrees with itself on repeated requests, unless it samples.
    pub twice: Option<AskedTwice>,
    /// How many replies were received before the run was interrupted and resumed.
    pub resumed: usize,
}

/// What came of sending a few requests again.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AskedTwice {
    /// How many requests were answered twice.
    pub asked: usize,
    /// How many requests got a different answer the second time.
    pub differed: usize,
    /// For text, the share of all the text that follows a first difference. For likelihoods, the
    /// largest change as a share of the first value. With several rounds, the worst round's share.
    pub share: f64,
    /// Whether `share` is measured on text, and not on likelihoods.
    pub is_text: bool,
}

impl ServerContext {
    /// The provider that a server's `HostContext` names.
    pub const PROVIDER: &str = "OpenAI-compatible server";
    /// The key of a record's context that holds how many tokens its side made of the prompt.
    pub const PROMPT_TOKENS: &str = "prompt_tokens";
    /// The key of a record's context that holds how many letters and digits its prompt has, if the sides' prompts differ.
    pub const PROMPT_LETTERS: &str = "prompt_letters";
    /// The key of a record's context that says that its reply had reasoning in the text that users see.
    pub const SHOWS_REASONING: &str = "shows_reasoning";
    /// The key of a record's context that holds why its answer ended. Only a server's records have it.
    pub const FINISH_REASON: &str = "finish_reason";
    /// The key of a record's context that says that a call's arguments came as an object, and not as JSON text.
    pub const BARE_ARGUMENTS: &str = "bare_arguments";
    /// The key of a record's context that says that its reply's text is not what its tokens spell.
    pub const MISSPELLED: &str = "misspelled";
    /// The key of a record's context that says that a lower limit than its request's cut its answer off.
    pub const CAPPED: &str = "capped";
    /// The key of a record's context that says that its answer is the baseline's other one, but ends elsewhere.
    pub const ENDS_ELSEWHERE: &str = "ends_elsewhere";

    /// The run's server context, if it has one. Like the rest of the run, it is only the signer's claim.
    pub fn of(run: &Run) -> Option<Self> {
        run.remark(KEY)
    }

    /// Adds what was seen in a later round.
    pub fn extend(&mut self, later: Self) {
        for (all, more) in [
            (&mut self.models, later.models),
            (&mut self.fingerprints, later.fingerprints),
            (&mut self.providers, later.providers),
        ] {
            all.extend(Vec::from_iter(more.into_iter().filter(|name| !all.contains(name))));
        }
        self.resumed += later.resumed;
        self.twice = self.twice.into_iter().chain(later.twice).reduce(|one, other| AskedTwice {
            asked: one.asked + other.asked,
            differed: one.differed + other.differed,
            share: one.share.max(other.share),
            is_text: one.is_text,
        });
    }

    /// Stores this context in a run.
    pub fn record_in(&self, run: &mut Run) -> Result<()> {
        json::convert(self).map(|value| run.add_remark(KEY, value))
    }
}
