//! Codex.

use pairproof_canon::{Result, ensure};

use crate::agents::host::{Arguments, Effect, Host, permission};

pub(super) const HOST: Host = Host {
    name: "codex",
    event: "PreToolUse",
    settings_file: ".codex/hooks.json",
    workspace_variable: None,
    deny: |reason| permission("deny", reason),
    // Codex treats `ask` as a failure of the hook, and runs the call.
    ask: None,
    effect,
};

/// The prefixes of the patch lines that name a file.
const HEADERS: [&str; 4] =
    ["*** Add File:", "*** Delete File:", "*** Update File:", "*** Move to:"];

fn effect(tool: &str, arguments: Arguments<'_>) -> Result<Effect> {
    Ok(match tool {
        "Bash" => Effect::Shell { command: arguments.text("command")?, folder: None },
        "apply_patch" => Effect::Write(patched(&arguments.text("command")?)?),
        "view_image" => Effect::Read(vec![arguments.text("path")?]),
        "update_plan" => Effect::Internal,
        _ => Effect::Unknown,
    })
}

fn patched(patch: &str) -> Result<Vec<String>> {
    let named = |line: &str| {
        let rest = HEADERS.iter().find_map(|header| line.trim().strip_prefix(header))?;
        Some(rest.strip_prefix(' ').unwrap_or(rest).to_owned())
    };
    let paths: Vec<_> = patch.lines().filter_map(named).collect();
    ensure!(!paths.is_empty(), "the patch names no file");
    Ok(paths)
}
