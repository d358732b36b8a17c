//! Gemini CLI.

use pairproof_canon::{Result, json::Value};

use crate::agents::host::{Arguments, Effect, Host};

pub(super) const HOST: Host = Host {
    name: "gemini",
    event: "BeforeTool",
    settings_file: ".gemini/settings.json",
    workspace_variable: None,
    deny: |reason| Value::object([("decision", "deny".into()), ("reason", reason.into())]),
    // Gemini's `ask` is undocumented, and would turn a denial by the user's own policy into a question.
    ask: None,
    effect,
};

fn effect(tool: &str, arguments: Arguments<'_>) -> Result<Effect> {
    Ok(match tool {
        "run_shell_command" => Effect::Shell {
            command: arguments.text("command")?,
            folder: arguments.optional_path("dir_path")?,
        },
        "read_file" => Effect::Read(vec![arguments.text("file_path")?]),
        "list_directory" => Effect::Read(vec![arguments.text("dir_path")?]),
        "glob" => arguments.searched("dir_path", "pattern")?,
        "grep_search" => arguments.searched("dir_path", "include_pattern")?,
        "write_file" | "replace" => Effect::Write(vec![arguments.text("file_path")?]),
        // `web_fetch` finds its addresses in free text.
        "web_fetch" | "google_web_search" => Effect::Web(Vec::new()),
        "ask_user" | "complete_task" | "enter_plan_mode" | "exit_plan_mode"
        | "get_internal_docs" | "update_topic" | "write_todos" => Effect::Internal,
        _ => Effect::Unknown,
    })
}
