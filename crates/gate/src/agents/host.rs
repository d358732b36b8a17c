//! What a hook must know of its host, and the facts that it gives the rules.

use pairproof_canon::json::{Map, Value};
use pairproof_canon::{Result, error};
use pairproof_decision::Input;

pub(super) struct Host {
    pub(super) name: &'static str,
    /// The name of the event that precedes a tool call.
    pub(super) event: &'static str,
    /// The file that configures a project's hooks.
    pub(super) settings_file: &'static str,
    /// The environment variable with the project's folder, for a host whose `cwd` can leave that folder.
    pub(super) workspace_variable: Option<&'static str>,
    /// Builds the reply that stops a call, given the reason.
    pub(super) deny: fn(&str) -> Value,
    /// Builds the reply that asks the user about a call, if the host supports one.
    pub(super) ask: Option<fn(&str) -> Value>,
    /// Maps a call of one of the host's tools to its effect.
    pub(super) effect: fn(&str, Arguments<'_>) -> Result<Effect>,
}

/// What a call would do, in terms that are the same for every host.
pub(super) enum Effect {
    Read(Vec<String>),
    Write(Vec<String>),
    Shell {
        command: String,
        folder: Option<String>,
    },
    /// A web request. The list of URLs is empty if they cannot be determined.
    Web(Vec<String>),
    /// A change only to the agent's own state, such as its plan.
    Internal,
    Unknown,
}

/// Where an agent works. All paths are absolute.
pub(super) struct Place {
    pub(super) cwd: String,
    pub(super) workspace: String,
    /// The files that the gate itself depends on.
    pub(super) gate_files: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Arguments<'a>(&'a Map);

impl Host {
    /// Adds the tag and the facts that the shipped rules `coding` read.
    pub(super) fn describe(&self, input: &mut Input, place: &Place) -> Result<()> {
        let effect = (self.effect)(&input.action.name, Arguments(&input.action.arguments))?;
        let list =
            |items: &[String]| Value::Array(items.iter().map(|it| it.as_str().into()).collect());
        let facts = &mut input.facts;
        let (tag, paths) = match effect {
            Effect::Read(paths) => (Some("read"), paths),
            Effect::Write(paths) => {
                facts.insert("gate_files", list(&place.gate_files));
                (Some("write"), paths)
            }
            Effect::Shell { command, folder } => {
                facts.insert("command", Value::String(command));
                // The model rewords `description` on each try, but a confirmation is for one exact input.
                input.action.arguments.remove("description");
                (Some("shell"), vec![folder.unwrap_or_else(|| ".".to_owned())])
            }
            Effect::Web(urls) => {
                facts.insert("urls", list(&urls));
                (Some("web"), Vec::new())
            }
            Effect::Internal => (Some("internal"), Vec::new()),
            Effect::Unknown => (None, Vec::new()),
        };
        facts.insert("paths", list(&paths));
        facts.insert("cwd", place.cwd.as_str().into());
        facts.insert("workspace", place.workspace.as_str().into());
        input.action.tags.extend(tag.map(str::parse).transpose()?);
        input.surface = Some("hook".parse()?);
        Ok(())
    }
}

impl Arguments<'_> {
    pub(super) fn text(self, key: &str) -> Result<String> {
        let text = self.0.get(key).and_then(Value::as_str);
        text.map(str::to_owned).ok_or_else(|| error!("the call has no text as its `{key}`"))
    }

    /// The path under `key`. A missing, null or empty value gives `None`.
    pub(super) fn optional_path(self, key: &str) -> Result<Option<String>> {
        match self.0.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(_) => Ok(Some(self.text(key)?).filter(|path| !path.is_empty())),
        }
    }

    /// What a search reads: its folder, by default the current one, and its glob from there.
    pub(super) fn searched(self, folder_key: &str, glob_key: &str) -> Result<Effect> {
        let folder = self.optional_path(folder_key)?.unwrap_or_else(|| ".".to_owned());
        let from_folder = |glob: String| {
            if glob.starts_with(['/', '~']) { glob } else { format!("{folder}/{glob}") }
        };
        let glob = self.optional_path(glob_key)?.map(from_folder);
        Ok(Effect::Read([folder].into_iter().chain(glob).collect()))
    }
}

/// A reply in Claude Code's format, which Codex also uses.
pub(super) fn permission(decision: &str, reason: &str) -> Value {
    let output = [
        ("hookEventName", "PreToolUse".into()),
        ("permissionDecision", decision.into()),
        ("permissionDecisionReason", reason.into()),
    ];
    Value::object([("hookSpecificOutput", Value::object(output))])
}
