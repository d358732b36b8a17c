//! The input to a decision.

use std::collections::BTreeSet;
use std::ffi::OsString;

use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::{Digest, Hasher, Result, ensure, files};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::label::Label;
use crate::{Confirmation, Time};

/// The maximum size of an input, in bytes.
pub const INPUT_LIMIT: u64 = 4 * files::MIB;
const MAX_DEPTH: usize = 64;

/// A proposed action. Of `arguments` and `facts`, a decision records only what a rule reads.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Input {
    /// The proposed action.
    pub action: Action,
    /// Who would carry out the action.
    pub actor: Label,
    /// Text that the decision records as given, such as a ticket or a digest. Rules cannot read bindings.
    #[serde(default)]
    pub bindings: Map<String>,
    /// An approver's confirmation of the pending decision on this same input.
    #[serde(default, skip_serializing)]
    pub confirmation: Option<Confirmation>,
    /// The kind of conversation in which the action was proposed.
    #[serde(default)]
    pub conversation_mode: Option<Label>,
    /// Whatever else the rules may need, such as a declared `risk` from 0 to 1.
    #[serde(default)]
    pub facts: Map,
    /// The session in which the action was proposed.
    #[serde(default)]
    pub session: Option<Label>,
    /// Where the input came from. By default, `tool`.
    #[serde(default)]
    pub surface: Option<Label>,
    /// The time of the decision. By default, `decision make` takes the clock's time.
    #[serde(default, skip_serializing)]
    pub time: Option<Time>,
    /// The user on whose behalf the actor acts. By default, the actor.
    #[serde(default)]
    pub user: Option<Label>,
    /// The program that would carry out the action.
    #[serde(skip)]
    pub command: Option<Command>,
    /// Whether the input is known to be unsound, which refuses it whatever the rules say.
    #[serde(skip)]
    pub unsound: bool,
}

/// A tool call or an operation that is proposed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Action {
    /// The action's arguments.
    #[serde(default)]
    pub arguments: Map,
    /// The tool or the operation.
    pub name: Label,
    /// The action's tags. The constraint `no_TAG` stops an action with that tag, or that name.
    #[serde(default)]
    pub tags: BTreeSet<Label>,
}

/// A program and its arguments, which are recorded only as a digest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub(crate) digest: Digest,
    pub(crate) program: String,
}

impl Command {
    /// Records the program's name, and a digest of all words, each followed by a zero byte.
    pub fn new(program: &OsString, arguments: &[OsString]) -> Self {
        let mut hasher = Hasher::default();
        for word in [program].into_iter().chain(arguments) {
            hasher.update([word.as_encoded_bytes(), &[0]].concat());
        }
        Self { digest: hasher.finish(), program: program.to_string_lossy().into_owned() }
    }
}

impl Input {
    /// An action with no arguments, tags or facts.
    pub fn new(actor: &str, action: &str) -> Result<Self> {
        let action = Value::object([("name", action.into())]);
        json::convert(&Value::object([("actor", actor.into()), ("action", action)]))
    }

    /// Reads one JSON object, which begins on line `line` of its file. An error does not quote the
    /// text, since that may hold secrets.
    pub fn parse(bytes: &[u8], line: usize) -> Result<Self> {
        files::check_size(bytes.len() as u64, INPUT_LIMIT)
            .map_err(|it| it.within(format_args!("line {line}")))?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let input: Self = json::from_slice(bytes).map_err(|fault| fault.without_text(line))?;
        input.check_limits().map_err(|it| it.within(format_args!("line {line}"))).map(|()| input)
    }

    /// A placeholder input for bytes that could not be parsed, so that their refusal can be recorded.
    pub fn unreadable(bytes: &[u8]) -> Result<Self> {
        let mut input = Self::new("unknown", "unknown")?;
        input.bindings.insert("unreadable", Digest::of(bytes).to_string());
        input.unsound = true;
        Ok(input)
    }

    /// The digest of everything but the time and the confirmation. Key order and JSON spelling do not matter.
    pub fn digest(&self) -> Result<Digest> {
        self.check_limits().and_then(|()| Digest::of_json(self))
    }

    fn check_limits(&self) -> Result<()> {
        let always = (&self.action.tags, &self.bindings, &self.confirmation);
        files::check_size(json::to_vec(&always)?.len() as u64, 64 * files::KIB)
            .map_err(|it| it.within("the tags, bindings and confirmation are"))?;
        let mut values = self.facts.iter().chain(self.action.arguments.iter());
        ensure!(
            values.all(|(_, value)| value.depth() < MAX_DEPTH),
            "facts or arguments are nested more than {MAX_DEPTH} deep"
        );
        Ok(())
    }
}
