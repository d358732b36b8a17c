//! The IR's components and their defaults. Every field is always written. A field that may hold a
//! float is a [`Number`], since `3` and `3.0` hash differently.

use pairproof_canon::json::{Map, Number, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What may happen, from the least strict to the strictest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The action may be carried out. No other verdict permits that.
    Allow,
    /// An approver must confirm the action first.
    RequireConfirmation,
    /// The action is refused, and no confirmation changes that.
    Abstain,
}

/// Parses a verdict as people write it, so `deny` is `abstain`.
impl std::str::FromStr for Verdict {
    type Err = pairproof_canon::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        pairproof_canon::json::convert::<Written>(text).map(Self::from)
    }
}

/// A verdict as people write it. `deny` is `abstain`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Verdict")]
pub(crate) enum Written {
    Allow,
    RequireConfirmation,
    Abstain,
    Deny,
}

impl From<Written> for Verdict {
    fn from(written: Written) -> Self {
        match written {
            Written::Allow => Self::Allow,
            Written::RequireConfirmation => Self::RequireConfirmation,
            Written::Abstain | Written::Deny => Self::Abstain,
        }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::RequireConfirmation => "require_confirmation",
            Self::Abstain => "abstain",
        })
    }
}

/// Defines components, which a later minor version may add fields to.
macro_rules! components {
    ($($(#[$attribute:meta])* pub struct $name:ident $fields:tt)+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[non_exhaustive]
        pub struct $name $fields
    )+};
}

components! {
    /// One decision.
    pub struct Ir {
        /// A snapshot of adaptive control, if one was measured.
        pub adaptive: Option<Map>,
        /// The circumstances of the decision.
        pub context: Context,
        /// What was proposed.
        pub decision: Decision,
        /// The verdict.
        pub gate: Gate,
        /// The input that prompted the decision.
        pub input: Input,
        /// A check of the observation's domain, if one was made.
        pub projection: Option<Map>,
        /// A projection of stability, if one was measured.
        pub stability: Option<Map>,
        /// The engine's own state, if it keeps one.
        pub state: Option<State>,
        /// The tools that ran afterwards, each in the shape of a [`ToolResult`].
        pub tools: Option<Vec<Map>>,
        /// The conditions of validity, if they were measured.
        pub validity: Option<Map>,
    }

    /// The originating interaction.
    pub struct Input {
        /// Who acts.
        pub actor_id: String,
        /// The input's name.
        pub input_id: String,
        /// The input's apparent purpose.
        pub intent_hint: Option<String>,
        /// Any other data. Pairproof keeps its journal here.
        #[serde(default)]
        pub metadata: Map,
        /// Where the input came from, such as `tool` or `system`.
        pub surface_kind: String,
    }

    /// The circumstances of a decision. Holds values derived from memory, but never memory itself.
    pub struct Context {
        /// The kind of conversation.
        pub conversation_mode: Option<String>,
        /// Further deterministic fields.
        #[serde(default)]
        pub extra: Map,
        /// The names of the constraints in force.
        #[serde(default)]
        pub long_memory_constraints: Vec<String>,
        /// Which preferences exist.
        #[serde(default)]
        pub long_memory_preferences: Map,
        /// How many constraints there are.
        #[serde(default = "no_count")]
        pub memory_constraint_count: Number,
        /// Whether there are any constraints.
        #[serde(default)]
        pub memory_has_constraints: bool,
        /// Whether a language is preferred.
        #[serde(default)]
        pub memory_has_language_pref: bool,
        /// Whether a time zone is known.
        #[serde(default)]
        pub memory_has_timezone: bool,
        /// Whether memory was consulted.
        #[serde(default)]
        pub memory_present: bool,
        /// How many memory keys had an influence.
        #[serde(default = "zero")]
        pub memory_pressure: Number,
        /// How the engine ran.
        pub runtime_mode: Option<String>,
        /// The session.
        pub session_id: Option<String>,
        /// The user on whose behalf the actor acts.
        pub user_id: String,
    }

    /// What was proposed, and what stands in its way.
    pub struct Decision {
        /// What the proposal conflicts with.
        #[serde(default)]
        pub conflicts: Vec<Conflict>,
        /// Scalars that qualify the proposal.
        #[serde(default)]
        pub context_hints: Map,
        /// A digest of the decision's outline, which does not identify an episode.
        pub decision_id: String,
        /// The kind of decision, such as `action`.
        pub decision_kind: String,
        /// What is not known.
        #[serde(default)]
        pub gaps: Vec<Gap>,
        /// How well the decision is supported.
        pub knowledge: Option<Knowledge>,
        /// Whether something is to be remembered.
        pub memory_intent: String,
        /// What would be done.
        #[serde(default)]
        pub proposed_actions: Vec<ProposedAction>,
        /// Why the decision is of its kind.
        #[serde(default)]
        pub reason_codes: Vec<String>,
        /// What further reasoning is called for.
        #[serde(default)]
        pub reasoning_intents: Vec<String>,
        /// What is uncertain.
        #[serde(default)]
        pub uncertainty_frames: Vec<Frame>,
    }

    /// One action that a decision proposes.
    pub struct ProposedAction {
        /// The action's name.
        pub action_id: String,
        /// The action's kind.
        pub category: String,
        /// The recorded parameters of the action.
        #[serde(default)]
        pub parameters: Map,
        /// Whether the action waits for an approver.
        #[serde(default)]
        pub requires_confirmation: bool,
        /// `safe`, `confirm` or `critical`.
        pub severity: String,
    }

    /// Something that is not known.
    pub struct Gap {
        /// What is not known.
        pub description: String,
        /// The kind of gap.
        pub gap_type: String,
        /// How much the gap matters.
        pub severity: String,
    }

    /// Something that an action clashes with.
    pub struct Conflict {
        /// The kind of conflict.
        pub conflict_type: String,
        /// What the action conflicts with.
        pub description: String,
        /// Whether an approver can override the conflict.
        #[serde(default = "yes")]
        pub resolvable_by_confirmation: bool,
        /// How much the conflict matters.
        pub severity: String,
    }

    /// One way in which a decision is uncertain.
    pub struct Frame {
        /// The aspect that is uncertain.
        pub axis: String,
        /// Why the aspect is uncertain.
        pub explanation: Option<String>,
        /// The degree of uncertainty, from 0 to 1.
        pub level: Number,
    }

    /// How well a decision is supported.
    pub struct Knowledge {
        /// The state of knowledge, such as `known` or `partial`.
        pub state: String,
        /// The level of support, as a number.
        pub support_level: Option<Number>,
    }

    /// The verdict, and the steps that led to it. Normalizing erases the totals, the risk and the rules.
    pub struct Gate {
        /// Identifies what judged the action. For Pairproof, the digest of the rules.
        pub bundle_id: String,
        /// The checks that contributed to the verdict, in order.
        #[serde(default = "no_steps")]
        pub decision_trace: Option<Vec<Step>>,
        /// The sum of the steps' impacts.
        pub instability_score: Option<Number>,
        /// The greatest of the steps' severities.
        pub max_severity: Option<Number>,
        /// The conditions that fired.
        pub reason_codes: Vec<String>,
        /// The risk.
        pub risk_level: Option<Number>,
        /// The sum of the steps' severities.
        pub total_severity: Option<Number>,
        /// The rules that fired.
        #[serde(default)]
        pub triggered_rules: Vec<String>,
        /// The verdict.
        pub verdict: Verdict,
    }

    /// One check that contributed to the verdict.
    pub struct Step {
        /// The verdict after this step, in upper case.
        pub after: String,
        /// The verdict before this step.
        pub before: String,
        /// What the check found.
        pub reason_codes: Vec<String>,
        /// How severe the finding is.
        #[serde(default = "zero")]
        pub severity: Number,
        /// 1.0 if the verdict moved.
        #[serde(default = "zero")]
        pub stability_impact: Number,
        /// The check's name.
        pub stage: String,
    }

    /// An engine's own state. Pairproof measures none, and writes null.
    pub struct State {
        /// Identifies what judged the action.
        pub bundle_id: String,
        /// The risks of collapse.
        pub collapse_risk: CollapseRisk,
        /// How the engine is drifting.
        #[serde(default)]
        pub drift: Value,
        /// The change in the engine's energy.
        pub dv: Number,
        /// Whether the engine has raised an early warning.
        pub early_warning: bool,
        /// The engine's tolerance.
        pub epsilon: Number,
        /// The engine's forecast of its own state.
        #[serde(default)]
        pub forecast: Value,
        /// The estimate of the engine's regime.
        #[serde(default)]
        pub irg: Value,
        /// The distance to the domain's bound.
        pub projection_margin: Option<Number>,
        /// Whether the state is within the domain.
        pub projection_valid: Option<bool>,
        /// The engine's regime.
        pub regime: Option<String>,
        /// Whether the engine is stable.
        pub stable: Option<bool>,
        /// The state's name.
        pub state_id: String,
        /// The engine's tension.
        #[serde(default)]
        pub system_tension: Value,
        /// The tool results that the engine knows of.
        pub tool_results: Option<Vec<Map>>,
        /// The version of this component.
        #[serde(default = "state_version")]
        pub version: String,
        /// The engine's prediction of the world.
        #[serde(default)]
        pub world_prediction: Value,
    }

    /// Estimates of the risk that an engine collapses.
    pub struct CollapseRisk {
        /// The risk according to the forecast.
        pub forecast_risk: Number,
        /// The risk from all sources combined.
        pub fused_risk: Number,
        /// The risk over several horizons.
        pub mh_risk: Number,
        /// The risk, smoothed over time.
        pub smoothed_risk: Number,
        /// The risk according to the model of the world.
        pub world_risk: Number,
    }

    /// The result of a tool that ran after the verdict. The result does not affect the verdict.
    pub struct ToolResult {
        /// Why the tool failed.
        pub error: Option<String>,
        /// How long the tool took. Null keeps a record deterministic.
        pub latency_ms: Option<Number>,
        /// The tool's output.
        #[serde(default)]
        pub output: Value,
        /// Whether the tool succeeded.
        pub success: bool,
        /// The tool.
        pub tool_name: String,
    }
}

impl ToolResult {
    /// A result that is a success unless it has an error.
    pub fn new(tool_name: &str, output: Value, error: Option<String>) -> Self {
        Self {
            success: error.is_none(),
            error,
            latency_ms: None,
            output,
            tool_name: tool_name.to_owned(),
        }
    }
}

fn zero() -> Number {
    Number::Float(0.0)
}

fn no_count() -> Number {
    Number::Integer(0)
}

fn no_steps() -> Option<Vec<Step>> {
    Some(Vec::new())
}

fn yes() -> bool {
    true
}

pub(super) fn state_version() -> String {
    "1.0".to_owned()
}
