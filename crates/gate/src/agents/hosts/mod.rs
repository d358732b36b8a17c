//! The programs that run a hook before each tool call. Each is one file here.

mod claude_code;
mod codex;
mod gemini;

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Result, error};

use super::host::Host;

const HOSTS: [&Host; 3] = [&claude_code::HOST, &codex::HOST, &gemini::HOST];

/// The names of the hosts that [`hook`](crate::hook) knows.
pub fn hook_hosts() -> Vec<&'static str> {
    HOSTS.iter().map(|host| host.name).collect()
}

pub(super) fn named(name: &str) -> Result<&'static Host> {
    let host = HOSTS.into_iter().find(|host| host.name == name);
    host.ok_or_else(|| {
        error!("there is no host {}; there are {}", quoted(name), listed(hook_hosts()))
    })
}
