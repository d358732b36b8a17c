//! The steps that lead to a verdict, and the IR that records them.

use std::collections::BTreeSet;

use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::{BareDigest, Digest, Result};

use crate::codes::{self, Own};
use crate::ir::{self, Builder, Conflict, Gap, ProposedAction, Step};
use crate::{Envelope, Ir, Projection, Verdict, journal::Journal};

/// The prefix of a trace stage that is named after a constraint.
pub(crate) const MEMORY_STAGE: &str = "memory:";
const DECISION_CODE: &str = "action_request";

/// A verdict that starts at `allow`, which nothing but a confirmation can loosen.
#[derive(Debug)]
pub(crate) struct Trace {
    verdict: Verdict,
    steps: Vec<Step>,
    /// The names of facts that had no answer.
    pub(crate) missing: BTreeSet<String>,
}

impl Trace {
    pub(crate) fn new() -> Self {
        Self { verdict: Verdict::Allow, steps: Vec::new(), missing: BTreeSet::new() }
    }

    pub(crate) fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub(crate) fn tighten(&mut self, stage: &str, verdict: Verdict, code: &str) {
        self.step(stage, self.verdict.max(verdict), code);
    }

    pub(crate) fn refuse(&mut self, stage: &str, reason: Own) {
        self.step(stage, Verdict::Abstain, reason.code());
    }

    /// Records what became of a confirmation.
    pub(crate) fn confirm(&mut self, outcome: Own) {
        let is_lifted = outcome == Own::Confirmed && self.verdict == Verdict::RequireConfirmation;
        self.step(
            "confirmation",
            if is_lifted { Verdict::Allow } else { self.verdict },
            outcome.code(),
        );
    }

    fn step(&mut self, stage: &str, verdict: Verdict, code: &str) {
        self.steps.push(Step {
            after: verdict.to_string().to_uppercase(),
            before: self.verdict.to_string().to_uppercase(),
            reason_codes: vec![code.to_owned()],
            severity: codes::severity(code).into(),
            stability_impact: f64::from(verdict != self.verdict).into(),
            stage: stage.to_owned(),
        });
        self.verdict = verdict;
    }

    /// Builds the IR. Nothing here measures a state, a projection, validity, stability or
    /// adaptation, so those are null.
    pub(crate) fn seal(
        &self,
        journal: &Journal,
        memory: &Projection,
        rules: Digest,
    ) -> Result<Envelope> {
        let case = &journal.case;
        let codes: BTreeSet<String> =
            self.steps.iter().flat_map(|step| step.reason_codes.clone()).collect();
        let is_confirmed = codes.contains(Own::Confirmed.code());
        let (constraints, preferences) = (memory.constraints(), memory.preferences());
        let context = ir::Context {
            conversation_mode: case.conversation_mode.as_ref().map(ToString::to_string),
            extra: is_confirmed
                .then_some(("confirmation_override", Value::Bool(true)))
                .into_iter()
                .collect(),
            long_memory_constraints: constraints.iter().map(|name| name.to_string()).collect(),
            long_memory_preferences: preferences,
            memory_constraint_count: (constraints.len() as u64).into(),
            memory_has_constraints: !constraints.is_empty(),
            memory_has_language_pref: memory.has_language(),
            memory_has_timezone: memory.has_timezone(),
            memory_present: true,
            memory_pressure: (memory.key_count() as f64).into(),
            runtime_mode: None,
            session_id: case.session.as_ref().map(ToString::to_string),
            user_id: case.user.to_string(),
        };
        let input = ir::Input {
            actor_id: case.actor.to_string(),
            input_id: format!("input::{}", case.digest.hex()),
            intent_hint: None,
            metadata: json::convert(journal)?,
            surface_kind: case.surface.to_string(),
        };
        let gate = ir::Gate {
            bundle_id: rules.to_string(),
            decision_trace: Some(self.steps.clone()),
            instability_score: None,
            max_severity: None,
            reason_codes: codes.into_iter().collect(),
            risk_level: None,
            total_severity: None,
            triggered_rules: Vec::new(),
            verdict: self.verdict,
        };
        let decision = self.decision(&case.action)?;
        let (adaptive, projection, stability, state, tools, validity) = Default::default();
        Builder::new(Ir {
            adaptive,
            context,
            decision,
            gate,
            input,
            projection,
            stability,
            state,
            tools,
            validity,
        })
        .seal()
    }

    /// Builds the IR's `decision`. Normalizing keeps ties in order, so each list is built fully sorted.
    fn decision(&self, action: &str) -> Result<ir::Decision> {
        let gap = |name: &String| Gap {
            description: name.clone(),
            gap_type: "missing_fact".to_owned(),
            severity: "critical".to_owned(),
        };
        let conflict = |name: &str| Conflict {
            conflict_type: Own::Constraint.code().to_owned(),
            description: name.to_owned(),
            resolvable_by_confirmation: false,
            severity: "critical".to_owned(),
        };
        let gaps: Vec<_> = self.missing.iter().map(gap).collect();
        let conflicts: Vec<_> = self
            .steps
            .iter()
            .filter_map(|step| step.stage.strip_prefix(MEMORY_STAGE))
            .map(conflict)
            .collect();
        let list = |items: Vec<&str>| Value::Array(items.into_iter().map(Value::from).collect());
        let outline = Value::object([
            ("actions", list(vec![action])),
            ("conflicts", list(conflicts.iter().map(|it| &*it.conflict_type).collect())),
            ("gaps", list(gaps.iter().map(|it| &*it.gap_type).collect())),
            ("memory_intent", "none".into()),
            ("reason_codes", list(vec![DECISION_CODE])),
        ]);
        let severity = match self.verdict {
            Verdict::Allow => "safe",
            Verdict::RequireConfirmation => "confirm",
            Verdict::Abstain => "critical",
        };
        Ok(ir::Decision {
            conflicts,
            context_hints: Map::default(),
            decision_id: BareDigest::of(json::to_ascii(&outline)?).0.hex(),
            decision_kind: "action".to_owned(),
            gaps,
            knowledge: None,
            memory_intent: "none".to_owned(),
            proposed_actions: vec![ProposedAction {
                action_id: action.to_owned(),
                category: "action".to_owned(),
                parameters: Map::default(),
                requires_confirmation: self.verdict == Verdict::RequireConfirmation,
                severity: severity.to_owned(),
            }],
            reason_codes: vec![DECISION_CODE.to_owned()],
            reasoning_intents: Vec::new(),
            uncertainty_frames: Vec::new(),
        })
    }
}
