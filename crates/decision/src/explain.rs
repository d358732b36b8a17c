//! A decision in plain language, from its IR and nothing else.

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{listed, quoted, shortened};
use serde::Serialize;

use crate::ir::Step;
use crate::trace::MEMORY_STAGE;
use crate::{Ir, ToolResult, Verdict, codes::Own, journal::Journal, pipeline::FOLLOWS};

/// A decision in words. The text comes from the record, and is not escaped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The verdict.
    pub verdict: Verdict,
    /// The verdict as a sentence.
    pub summary: String,
    /// Each condition that fired, starting with those that decided the verdict.
    pub reasons: Vec<String>,
    /// The decision's other contents, as labels and values.
    pub details: Vec<(String, String)>,

    /// Who could confirm the decision, if it is pending.
    pub approvers: Vec<String>,
}

/// Explains any valid IR. An IR that Pairproof made gives more detail, since it has a journal.
pub fn explain(ir: &Ir) -> Explanation {
    let (journal, verdict) = (Journal::of(ir).ok(), ir.gate.verdict);
    let actions = ir.decision.proposed_actions.iter().map(|action| &action.action_id);
    let what = if actions.len() == 0 { "The request".to_owned() } else { listed(actions) };
    let outcome = match verdict {
        Verdict::Allow => "may go ahead",
        Verdict::RequireConfirmation => "must wait for an approver",
        Verdict::Abstain => "is refused",
    };
    let steps = ir.gate.decision_trace.iter().flatten();
    let reasons = match &journal {
        Some(journal) => {
            let mut steps: Vec<_> = steps.collect();
            steps.sort_by_key(|step| {
                let is_lifted = step.reason_codes.iter().any(|code| code == Own::Confirmed.code());
                (!is_lifted, journal.rules.verdict_of(step) != Some(verdict))
            });
            steps.into_iter().map(|step| reason(step, journal)).collect()
        }
        None => steps
            .map(|step| {
                format!(
                    "{} went from {} to {}, for {}.",
                    quoted(&step.stage),
                    step.before,
                    step.after,
                    listed(&step.reason_codes)
                )
            })
            .chain([format!("Its reasons are {}.", listed(&ir.gate.reason_codes))])
            .collect(),
    };
    let approvers = journal
        .iter()
        .filter(|_| verdict == Verdict::RequireConfirmation)
        .flat_map(|it| &it.rules.approvers);
    Explanation {
        verdict,
        summary: format!("{what} by {} {outcome}.", quoted(&ir.input.actor_id)),
        reasons,
        approvers: approvers.map(|approver| approver.name.to_string()).collect(),
        details: details(ir, journal.as_ref()),
    }
}

pub(crate) fn reason(step: &Step, journal: &Journal) -> String {
    let code = step.reason_codes.first().map_or("", String::as_str);
    let rule = journal.rules.rule_of(step);
    let approver =
        journal.confirmation.as_ref().and_then(|offer| offer.offered.approver(&journal.rules));
    let sentence = match (Own::of(code), rule, approver) {
        (Some(own), Some(rule), _) => format!("The rule `{}` refuses. {}", rule.id, own.meaning()),
        (Some(Own::Constraint), ..) => format!(
            "The constraint {} stops this action.",
            quoted(step.stage.trim_start_matches(MEMORY_STAGE))
        ),
        (Some(Own::Confirmed), _, Some(approver)) => {
            let offer = journal.confirmation.as_ref();
            match offer.and_then(|offer| offer.offered.statement.reason.as_ref()) {
                Some(why) => format!(
                    "The approver {} confirmed it, saying \"{why}\".",
                    quoted(&approver.name)
                ),
                None => format!("The approver {} confirmed it.", quoted(&approver.name)),
            }
        }
        (Some(own), ..) => own.meaning().to_owned(),
        (None, Some(rule), _) => {
            let effect = match rule.verdict {
                Verdict::Allow => "allows",
                Verdict::RequireConfirmation => "asks for confirmation",
                Verdict::Abstain => "refuses",
            };
            let holds = || format!("{} holds.", quoted(&rule.when));
            format!(
                "The rule `{}` {effect}. {}",
                rule.id,
                rule.description.clone().unwrap_or_else(holds)
            )
        }
        (None, None, _) => format!("The stage {} had a say.", quoted(&step.stage)),
    };
    format!("{sentence} ({code})")
}

fn details(ir: &Ir, journal: Option<&Journal>) -> Vec<(String, String)> {
    let mut details = Vec::new();
    let mut add = |name: &str, value: String| details.push((name.to_owned(), value));
    let shown =
        |value: &Value| shortened(&json::to_string(value).unwrap_or_default(), 2000).into_owned();
    if let Some(Journal { case, facts, rules, .. }) = journal {
        facts.iter().for_each(|(name, value)| add("read", format!("{name} = {}", shown(value))));
        case.bindings.iter().for_each(|(name, value)| add("bound", format!("{name} = {value}")));
        case.command.iter().for_each(|it| {
            add("command", format!("{}, whose words have the digest {}", it.program, it.digest))
        });
        add("time", case.time.to_string());
        add("rules", format!("{}, {}", rules.name, ir.gate.bundle_id));
    }
    ir.decision.gaps.iter().for_each(|gap| add("missing", gap.description.clone()));
    if !ir.context.long_memory_constraints.is_empty() {
        add("in force", ir.context.long_memory_constraints.join(", "));
    }
    for tool in ir.tools.iter().flatten().filter_map(|tool| json::convert::<ToolResult>(tool).ok())
    {
        let outcome = if tool.success {
            "succeeded".to_owned()
        } else {
            format!("failed: {}", tool.error.unwrap_or_default())
        };
        add("ran", format!("{}, which {outcome}", tool.tool_name));
    }
    ir.context
        .extra
        .get(FOLLOWS)
        .and_then(Value::as_str)
        .into_iter()
        .for_each(|hash| add("follows", hash.to_owned()));
    details
}
