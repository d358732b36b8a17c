//! Claude Code.

use pairproof_canon::Result;

use crate::agents::host::{Arguments, Effect, Host, permission};

pub(super) const HOST: Host = Host {
    name: "claude-code",
    event: "PreToolUse",
    settings_file: ".claude/settings.local.json",
    workspace_variable: Some("CLAUDE_PROJECT_DIR"),
    deny: |reason| permission("deny", reason),
    ask: Some(|reason| permission("ask", reason)),
    effect,
};

fn effect(tool: &str, arguments: Arguments<'_>) -> Result<Effect> {
    Ok(match tool {
        "Bash" => Effect::Shell { command: arguments.text("command")?, folder: None },
        "Read" => Effect::Read(vec![arguments.text("file_path")?]),
        "Glob" => arguments.searched("path", "pattern")?,
        "Grep" => arguments.searched("path", "glob")?,
        "Write" | "Edit" | "MultiEdit" => Effect::Write(vec![arguments.text("file_path")?]),
        "NotebookEdit" => Effect::Write(vec![arguments.text("notebook_path")?]),
        "WebFetch" => Effect::Web(vec![arguments.text("url")?]),
        "WebSearch" => Effect::Web(Vec::new()),
        // A subagent's own calls come to the hook too.
        "Agent" | "Task" | "AskUserQuestion" | "EnterPlanMode" | "ExitPlanMode" | "TaskCreate"
        | "TaskGet" | "TaskList" | "TaskStop" | "TaskUpdate" | "TodoWrite" | "ToolSearch" => {
            Effect::Internal
        }
        _ => Effect::Unknown,
    })
}
