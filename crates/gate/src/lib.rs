//! The gate: decisions on releases and on agents' actions, through commands, hooks and the MCP proxy.
//!
//! `evidence` and `decision` do not depend on each other. This crate passes verified facts between them.

mod agents;
mod decisions;
mod lines;

pub use agents::{HookOptions, HookReply, McpOptions, hook, hook_hosts, hook_settings, proxy_mcp};
pub use agents::{RuleTestOptions, TestedCase, TestedRules, test_rules};
pub use decisions::{
    CheckOptions, CheckedDecision, CheckedDecisions, ConfirmOptions, GateOptions, Gated, Made,
    MakeOptions, Permit, Ran,
};
pub use decisions::{CheckedLog, GuardOptions, LogOptions, read_log};
pub use decisions::{check_decisions, confirm, gate, make_decisions};
pub use decisions::{memory, seal, shipped_rules};
