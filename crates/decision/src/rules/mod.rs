//! Rules: a readable file of conditions, each with a verdict and a reason.

mod compile;
mod evaluate;
mod fact;
mod functions;
mod path;
mod pattern;
mod shell;
mod syntax;
mod url;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::yaml::{self, Document};
use pairproof_canon::{
    Context, Digest, Error, Result, checked_string, constant, ensure, error, files, json,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::evaluate::Outcome;
pub(crate) use self::fact::Facts;
use self::{compile::Condition, pattern::Patterns};
use crate::codes::{self, Own};
use crate::{Ir, Label, Verdict, ir::Step, ir::Written, trace::RULE_STAGE};

const SHIPPED: [(&str, &str); 4] = [
    ("coding", include_str!("../../rules/coding.yaml")),
    ("release", include_str!("../../rules/release.yaml")),
    ("risk", include_str!("../../rules/risk.yaml")),
    ("tools", include_str!("../../rules/tools.yaml")),
];
/// What was released under those names before. Decisions that were made under it must still replay.
const EARLIER: [(&str, &str); 1] = [("tools", include_str!("../../rules/earlier/tools-1.yaml"))];
const MAX_RULES: usize = 500;

constant!(RulesFormat = "pairproof/rules-v1");

checked_string!(
    /// A rule's name.
    Id,
    "an id (1 to 64 letters, digits and `._-`)",
    |id| (1..=64).contains(&id.len()) && id.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
);

checked_string!(
    /// A reason, as a word that programs can match.
    Code,
    "a reason code (1 to 64 lowercase letters, digits and `_`)",
    |code| (1..=64).contains(&code.len()) && code.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'))
);

/// A rules file, which a decision records whole.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RuleSet {
    /// Who may confirm a pending decision.
    #[serde(default)]
    pub(crate) approvers: Vec<Approver>,
    format: RulesFormat,
    /// What people call it.
    pub(crate) name: Label,
    /// Their order does not matter.
    pub(crate) rules: Vec<Rule>,
}

/// Someone who may confirm a pending decision.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Approver {
    /// The fingerprint of their public key.
    pub key: Digest,
    /// What they are called.
    pub name: Label,
}

impl Approver {
    /// An approver with this name and fingerprint.
    pub fn new(name: &str, key: Digest) -> Result<Self> {
        Ok(Self { key, name: name.parse()? })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    /// What it means when it fires, for `decision explain`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    pub(crate) id: Id,
    pub(crate) reason: Code,
    #[serde(deserialize_with = "written")]
    #[schemars(with = "Written")]
    pub(crate) verdict: Verdict,
    /// A condition in CEL.
    pub(crate) when: String,
}

fn written<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Verdict, D::Error> {
    Written::deserialize(from).map(Verdict::from)
}

/// Rules that have been checked and compiled.
#[derive(Clone, Debug)]
pub struct Rules {
    /// Its rules are sorted, the least strict first, so that their order in a file cannot matter.
    pub(crate) set: RuleSet,
    conditions: Vec<Condition>,
    patterns: Arc<Patterns>,
    digest: Digest,
    /// Its name, if it was asked for as shipped rules.
    shipped_as: Option<String>,
}

impl Rules {
    /// Reads a file or, if there is none of this name, takes the shipped rules that have it.
    pub fn load(path: &Path) -> Result<Self> {
        match path.to_str() {
            Some(name) if !path.is_file() && SHIPPED.iter().any(|it| it.0 == name) => {
                Self::shipped(name)
            }
            _ => Self::parse(&files::read(path, yaml::LIMIT)?).within(path.display()),
        }
    }

    /// The shipped rules `coding`, `release`, `tools` or `risk`.
    pub fn shipped(name: &str) -> Result<Self> {
        let rules = Self::parse(Self::shipped_text(name, &[])?.as_bytes())?;
        Ok(Self { shipped_as: Some(name.to_owned()), ..rules })
    }

    /// Whether these are shipped rules, and an earlier release shipped `set` under their name.
    pub(crate) fn replaces(&self, set: &RuleSet) -> bool {
        static DIGESTS: LazyLock<[Option<Digest>; EARLIER.len()]> = LazyLock::new(|| {
            EARLIER.map(|(_, text)| Rules::parse(text.as_bytes()).ok().map(|it| it.digest))
        });
        EARLIER.iter().enumerate().any(|(at, (name, _))| {
            self.shipped_as.as_deref() == Some(name)
                && Digest::of_json(set).is_ok_and(|digest| DIGESTS[at] == Some(digest))
        })
    }

    /// Their text with these approvers, as a start for one's own.
    pub fn shipped_text(name: &str, approvers: &[Approver]) -> Result<String> {
        let (_, text) = SHIPPED.iter().find(|it| it.0 == name).ok_or_else(|| {
            error!(
                "there are no shipped rules {}; there are {}",
                quoted(name),
                listed(SHIPPED.map(|it| it.0))
            )
        })?;
        let entry = |it: &Approver| {
            Ok(format!("\n  - name: {}\n    key: {}", json::to_string(&it.name)?, it.key))
        };
        let entries = approvers.iter().map(entry).collect::<Result<String>>()?;
        Ok(if approvers.is_empty() {
            (*text).to_owned()
        } else {
            text.replace("approvers: []", &format!("approvers:{entries}"))
        })
    }

    /// Reads rules as YAML or JSON.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        files::check_size(bytes.len() as u64, yaml::LIMIT)?;
        let document = Document::parse(bytes, &[".when", ".description"])?;
        Self::new(document.decode()?, |path, error| document.locate(path, error))
    }

    /// The id of each rule.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.set.rules.iter().map(|rule| &*rule.id)
    }

    /// The ids of those that held in a decision that was made under them.
    pub fn held_in<'a>(&'a self, ir: &'a Ir) -> impl Iterator<Item = &'a str> {
        ir.gate.decision_trace.iter().flatten().filter_map(|step| {
            let rule = self.set.rule_of(step)?;
            step.reason_codes.iter().any(|code| *code == *rule.reason).then_some(&*rule.id)
        })
    }

    /// The digest of what they say, whatever their order, layout and comments.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// `locate` points an error at the key with a path.
    pub(crate) fn new(mut set: RuleSet, locate: impl Fn(&str, Error) -> Error) -> Result<Self> {
        ensure!(set.rules.len() <= MAX_RULES, "there are more than {MAX_RULES} rules");
        files::check_size(
            set.rules.iter().map(|rule| rule.when.len() as u64).sum(),
            256 * files::KIB,
        )
        .within("the conditions are")?;
        let (mut compiled, mut patterns) = (Vec::new(), Patterns::default());
        for (at, rule) in set.rules.iter().enumerate() {
            let place = |key: &str, error: Error| {
                locate(
                    &format!("rules[{at}].{key}"),
                    error.within(format_args!("rule `{}`", rule.id)),
                )
            };
            let earlier = &set.rules[..at];
            if earlier.iter().any(|other| other.id == rule.id) {
                return Err(place("id", error!("another rule has this id")));
            }
            rule.check_reason(earlier).map_err(|error| place("reason", error))?;
            let trimmed = Rule {
                description: rule.description.as_deref().map(|text| text.trim().to_owned()),
                when: rule.when.trim().to_owned(),
                ..rule.clone()
            };
            compiled.push((
                Condition::compile(&trimmed.when, &mut patterns)
                    .map_err(|error| place("when", error))?,
                trimmed,
            ));
        }
        compiled.sort_by(|(_, a), (_, b)| (a.verdict, &a.id).cmp(&(b.verdict, &b.id)));
        let conditions;
        (conditions, set.rules) = compiled.into_iter().unzip();
        set.approvers.sort();
        set.approvers.dedup();
        let digest = Digest::of_json(&set)?;
        Ok(Self { digest, set, conditions, patterns: Arc::new(patterns), shipped_as: None })
    }
}

impl RuleSet {
    /// The rule that a step of a trace is named for.
    pub(crate) fn rule_of(&self, step: &Step) -> Option<&Rule> {
        let id = step.stage.strip_prefix(RULE_STAGE)?;
        self.rules.iter().find(|rule| *rule.id == *id)
    }

    /// The verdict that a step asks for by itself. A refused confirmation asks for none.
    pub(crate) fn verdict_of(&self, step: &Step) -> Option<Verdict> {
        match step.reason_codes.first().and_then(|code| Own::of(code)) {
            Some(own) => own.verdict(),
            None => self.rule_of(step).map(|rule| rule.verdict),
        }
    }

    pub(crate) fn approver(&self, key: Digest) -> Option<&Approver> {
        self.approvers.iter().find(|approver| approver.key == key)
    }
}

impl Rule {
    fn check_reason(&self, others: &[Self]) -> Result<()> {
        let (code, floor) = (&self.reason, codes::floor(&self.reason));
        ensure!(Own::of(code).is_none(), "the gate keeps the reason `{code}` for itself"; hint: "choose another");
        ensure!(floor <= self.verdict, "the format ties the reason `{code}` to `{floor}` or stricter"; hint: "choose another");
        let other =
            others.iter().find(|other| other.reason == *code && other.verdict != self.verdict);
        other.map_or(Ok(()), |other| {
            Err(error!("the rule `{}` gives the reason `{code}` to another verdict", other.id; hint: "a code has one meaning: choose another"))
        })
    }
}

/// Whether a word is one of these, which spaces divide.
fn is_in(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}
