//! The parameters that a run's requests share.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// The parameter that limits an answer's length.
pub const USUAL_LIMIT: &str = "max_tokens";
/// What OpenAI's reasoning models want in its place, for chats.
pub(super) const COMPLETION_LIMIT: &str = "max_completion_tokens";

/// What takes the place of a default value that a server refuses, one after the other. `None` leaves the
/// parameter out. The least needed parameter comes first.
const SUBSTITUTES: [(&str, &[Option<i64>]); 6] = [
    ("min_p", &[None]),
    // SGLang switches it off only by -1, which mlx_lm refuses.
    ("top_k", &[Some(-1), None]),
    ("top_p", &[None]),
    ("seed", &[None]),
    ("temperature", &[None]),
    ("top_logprobs", &[Some(10), Some(5)]),
];

/// The keys of a request's body. A key whose value is null is left out.
pub type Parameters = serde_json::Map<String, Value>;

/// How one server is asked.
#[derive(Clone, Debug, PartialEq)]
pub struct Terms {
    /// The parameters of every request.
    pub parameters: Parameters,
    /// The parameters that the user chose, or that the server refused. They replace a record's own.
    pub(super) fixed: BTreeSet<String>,
    /// The parameter that limits the length of a chat's answer.
    pub limit_name: &'static str,
    /// Whether a given `seed` only shifts each record's own.
    pub(super) shifts_seeds: bool,
}

/// Why a server is asked for its likeliest tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// They are compared with another server's, on answers that are drawn as usual.
    Beside,
    /// A model's files read them, on answers that are drawn from just those probabilities.
    Sampled,
}

impl Terms {
    /// Greedy answers, unless the `chosen` parameters say otherwise.
    pub fn new(chosen: Parameters) -> Self {
        let mut terms = Self {
            fixed: chosen.keys().cloned().collect(),
            parameters: chosen,
            limit_name: USUAL_LIMIT,
            shifts_seeds: false,
        };
        terms.prefer("temperature", json!(0));
        // A greedy answer needs no seed, and no limit on the tokens that are sampled from.
        match terms.is_greedy() {
            true => terms.prefer("seed", Value::Null),
            false => terms.prefer("top_p", json!(1)),
        }
        terms
    }

    /// Whether the temperature is 0. A server that is sent no temperature uses its own, which is usually 1.
    pub fn is_greedy(&self) -> bool {
        self.parameters["temperature"].as_f64() == Some(0.0)
    }

    /// Whether the user has chosen this parameter, or the server has refused it.
    pub fn is_fixed(&self, name: &str) -> bool {
        self.fixed.contains(name)
    }

    /// Whether a record may set its own temperature, and then gets other answers each time.
    pub fn can_vary(&self) -> bool {
        let has_one_seed =
            self.parameters.get("seed").is_some_and(|it| !it.is_null()) && !self.shifts_seeds;
        !self.is_fixed("temperature") && !has_one_seed
    }

    /// These terms, asking for the likeliest tokens at each step too.
    pub(super) fn with_listing(&self, listing: Listing) -> Self {
        let mut terms = self.clone();
        terms.prefer("logprobs", json!(true));
        terms.prefer("top_logprobs", json!(20));
        if listing == Listing::Sampled {
            // llama-server and others narrow the choice by themselves if a request is silent.
            for (name, off) in [("temperature", 1), ("top_p", 1), ("top_k", 0), ("min_p", 0)] {
                terms.prefer(name, json!(off));
            }
            if !terms.is_fixed("seed") {
                terms.parameters.remove("seed");
            }
            terms.shifts_seeds = true;
        }
        terms
    }

    /// The same terms, for a model of this name.
    pub(super) fn for_model(&self, model: &str) -> Self {
        let mut terms = self.clone();
        terms.parameters.insert("model".to_owned(), model.into());
        terms.fixed.insert("model".to_owned());
        terms
    }

    /// Changes one parameter that a refusal names, and says how. `None` if there is nothing left to change.
    pub(super) fn adapt_to(&mut self, refusal: &str) -> Option<String> {
        if self.limit_name == USUAL_LIMIT && refusal.contains(COMPLETION_LIMIT) {
            self.limit_name = COMPLETION_LIMIT;
            return Some(format!("`{COMPLETION_LIMIT}` is sent in place of `{USUAL_LIMIT}`"));
        }
        let (name, substitute) = SUBSTITUTES.iter().find_map(|(name, substitutes)| {
            let value = self.parameters.get(*name);
            let is_sent = value.map_or(*name == "seed", |it| !it.is_null());
            // vLLM says "logprobs" for `top_logprobs`.
            let is_named = refusal.contains(&name.replace("top_logprobs", "logprobs"));
            let used = substitutes.iter().position(|it| value == Some(&json!(it)));
            let next = substitutes.get(used.map_or(0, |at| at + 1))?;
            (is_sent && is_named && !self.is_fixed(name)).then_some((*name, *next))
        })?;
        self.parameters.insert(name.to_owned(), substitute.into());
        Some(match substitute {
            Some(value) => format!("`{name}` is {value}"),
            None => {
                self.fixed.insert(name.to_owned());
                format!("`{name}` is left out")
            }
        })
    }

    fn prefer(&mut self, name: &str, value: Value) {
        if !self.is_fixed(name) {
            self.parameters.insert(name.to_owned(), value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_parameter_gets_each_substitute_once() {
        let mut terms = Terms::new(Parameters::new()).with_listing(Listing::Sampled);
        let mut changes =
            |refusal: &str| Vec::from_iter(std::iter::from_fn(|| terms.adapt_to(refusal)));
        assert_eq!(changes("bad top_k"), ["`top_k` is -1", "`top_k` is left out"]);
        assert_eq!(changes("too many logprobs"), ["`top_logprobs` is 10", "`top_logprobs` is 5"]);
        assert_eq!(changes("no seed"), ["`seed` is left out"]);
        assert!(changes("a bad prompt").is_empty());
    }
}
