//! The gate in front of real agents: as a host's hook, as a proxy, and on a table of cases.

mod cases;
mod hook;
mod host;
mod hosts;
mod mcp;

pub use self::cases::{RuleTestOptions, TestedCase, TestedRules, test_rules};
pub use self::hook::{HookOptions, HookReply, hook, hook_settings};
pub use self::hosts::hook_hosts;
pub use self::mcp::{McpOptions, proxy_mcp};
