//! `hook`: one event of a host, one decision, one reply.

use std::path::{self, Path, PathBuf};

use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::text::{quoted, shell_word};
use pairproof_canon::{Context, Result, ensure, files, own_keys};
use pairproof_decision::{INPUT_LIMIT, Input, Label, Rules, Verdict};
use serde::Deserialize;

use super::host::{Host, Place};
use super::hosts;
use crate::decisions::{Guard, GuardOptions};

/// Which host's event to judge, and by which rules.
#[derive(Clone, Debug)]
pub struct HookOptions {
    /// One of [`hook_hosts`](crate::hook_hosts).
    pub host: String,
    /// The rules, the store and the log.
    pub guard: GuardOptions,
    /// The folder that the agent may work in. By default, the host's project.
    pub workspace: Option<PathBuf>,
}

/// What to tell the host.
#[derive(Clone, Debug)]
pub struct HookReply {
    /// The verdict.
    pub verdict: Verdict,
    /// The text to print. Empty if the call may go ahead, since an explicit `allow` would skip the
    /// host's own permissions.
    pub text: String,
}

/// A host's hook event. Unknown keys are ignored, because hosts add keys between versions.
#[derive(Deserialize)]
struct Event {
    cwd: Option<PathBuf>,
    hook_event_name: Option<String>,
    session_id: Option<String>,
    tool_input: Map,
    tool_name: Label,
}

impl HookOptions {
    fn read(&self, host: &Host, event: &[u8]) -> Result<Input> {
        files::check_size(event.len() as u64, INPUT_LIMIT)?;
        let event: Event = json::from_slice(event).map_err(|fault| fault.without_text(1))?;
        let name = event.hook_event_name.as_deref().unwrap_or(host.event);
        ensure!(
            name == host.event, "it is {}, and the hook of `{}` judges `{}`", quoted(name), host.name, host.event;
            hint: "`--print-config` prints the host's settings"
        );
        let mut input =
            Input::new(self.guard.actor.as_deref().unwrap_or(host.name), &event.tool_name)?;
        input.action.arguments = event.tool_input;
        input.session = event.session_id.and_then(|id| id.parse().ok());
        let cwd = event.cwd.unwrap_or_else(|| ".".into());
        let place = Place {
            workspace: absolute(self.workspace.as_ref().unwrap_or(&cwd))?,
            cwd: absolute(&cwd)?,
            gate_files: self.gate_files()?,
        };
        host.describe(&mut input, &place)?;
        input.digest().map(|_| input)
    }

    /// Resolves relative paths against the project, for a host that runs hooks in the agent's current
    /// folder. Otherwise a `cd` could substitute other rules.
    fn anchored(mut self, host: &Host) -> Self {
        let project = host.workspace_variable.and_then(std::env::var_os);
        let Some(project) = project.filter(|it| !it.is_empty()).map(PathBuf::from) else {
            return self;
        };
        let guard = &mut self.guard;
        if let Some(file) = guard.rules_file() {
            guard.rules = Some(project.join(file));
        }
        guard.store.memory = guard.store.named();
        for path in
            [&mut guard.store.memory, &mut guard.log, &mut guard.signing_key, &mut self.workspace]
        {
            *path = path.as_ref().map(|path| project.join(path));
        }
        self.workspace.get_or_insert(project);
        self
    }

    fn gate_files(&self) -> Result<Vec<String>> {
        let GuardOptions { store, log, signing_key, .. } = self.guard.clone();
        let rules = self.guard.rules_file().map(Path::to_owned);
        let own = [std::env::current_exe().ok(), own_keys::config_folder().ok()];
        let files = [rules, store.named(), log, signing_key].into_iter().chain(own).flatten();
        files.map(|path| absolute(&path)).collect()
    }
}

/// Judges one event. An error must stop the call too, which exit code 2 does for every host.
pub fn hook(options: &HookOptions, event: &[u8]) -> Result<HookReply> {
    let host = hosts::named(&options.host)?;
    let options = options.clone().anchored(host);
    let guard = Guard::open(&options.guard)?;
    let input = match options.read(host, event) {
        Ok(input) => input,
        Err(fault) => {
            guard.decide(&Input::unreadable(event)?)?;
            return Err(fault.within("the host's event"));
        }
    };
    let decided = guard.decide(&input)?;
    let verdict = decided.envelope.ir().gate.verdict;
    let reply = match (verdict, host.ask) {
        _ if guard.dry_run => None,
        (Verdict::Allow, _) => None,
        (Verdict::RequireConfirmation, Some(ask)) => Some(ask(&guard.objection(&decided, true))),
        _ => Some((host.deny)(&guard.objection(&decided, false))),
    };
    let text = reply.map(|it| json::to_ascii(&it)).transpose()?;
    Ok(HookReply { verdict, text: text.map(|line| line + "\n").unwrap_or_default() })
}

/// The host's settings file, and the JSON for that file which runs `program` with these options.
pub fn hook_settings(options: &HookOptions, program: &Path) -> Result<(&'static str, String)> {
    let host = hosts::named(&options.host)?;
    let guard = &options.guard;
    let mut words = vec![absolute(program)?, "hook".to_owned(), host.name.to_owned()];
    match guard.rules_file() {
        Some(file) => words.extend(["--rules".to_owned(), Rules::load(file).and(absolute(file))?]),
        None if guard.rules.is_some() => {
            words.extend(["--rules", guard.shipped_rules()].map(str::to_owned))
        }
        None => {}
    }
    for (flag, path) in [
        ("--memory", &guard.store.memory),
        ("--log", &guard.log),
        ("--signing-key", &guard.signing_key),
        ("--workspace", &options.workspace),
    ] {
        if let Some(path) = path {
            words.extend([flag.to_owned(), absolute(path)?]);
        }
    }
    words.extend(guard.actor.iter().map(|actor| format!("--actor={actor}")));
    let command = words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
    // A host runs the call if its hook is missing or crashes, unless the shell turns that into exit code 2.
    let command = command + if guard.dry_run { " --dry-run" } else { " || exit 2" };
    let one = |entries: Value| Value::Array(vec![entries]);
    let handler = Value::object([("type", "command".into()), ("command", Value::String(command))]);
    let group = Value::object([("hooks", one(handler))]);
    let settings = Value::object([("hooks", Value::object([(host.event, one(group))]))]);
    Ok((host.settings_file, String::from_utf8_lossy(&json::to_pretty(&settings)?).into_owned()))
}

fn absolute(path: &Path) -> Result<String> {
    Ok(path::absolute(path).within(path.display())?.to_string_lossy().into_owned())
}
