//! A rules file as it is written, before its conditions are compiled.

use pairproof_canon::{Digest, Result, checked_string, constant, ensure, error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::codes::{self, Own, RULE_STAGE};
use crate::ir::{Step, Written};
use crate::{Label, Verdict};

checked_string!(
    /// A reason, as a word that programs can match.
    Code,
    "a reason code (1 to 64 lowercase letters, digits and `_`)",
    |code| (1..=64).contains(&code.len()) && code.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'))
);

checked_string!(
    /// A rule's name.
    Id,
    "an id (1 to 64 letters, digits and `._-`)",
    |id| (1..=64).contains(&id.len()) && id.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
);

constant!(pub(super) RulesFormat = "pairproof/rules-v1");

/// A rules file, which a decision records whole.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RuleSet {
    /// Who may confirm a pending decision.
    #[serde(default)]
    pub(crate) approvers: Vec<Approver>,
    pub(super) format: RulesFormat,
    /// The name of the rule set.
    pub(crate) name: Label,
    /// The rules, in any order.
    pub(crate) rules: Vec<Rule>,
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

/// Someone who may confirm a pending decision.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Approver {
    /// The fingerprint of the approver's public key.
    pub key: Digest,
    /// The approver's name.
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
    /// What the rule means when it fires, for `decision explain`.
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

impl Rule {
    pub(super) fn check_reason(&self, others: &[Self]) -> Result<()> {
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

pub(super) fn written<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Verdict, D::Error> {
    Written::deserialize(from).map(Verdict::from)
}
