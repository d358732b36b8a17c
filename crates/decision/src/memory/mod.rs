//! The gate's memory: entries in a store, then a policy, a snapshot, and a projection. Only the projection
//! reaches a decision, and it holds nothing but names of constraints and two flags.

mod store;

use std::collections::BTreeSet;

use pairproof_canon::json::{Map, Value};
use pairproof_canon::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::store::Store;
use crate::{Label, Tag, Time, ir};

const CONSTRAINT: &str = "no_";
const LANGUAGE: &str = "language";
const TIMEZONE: &str = "timezone";

/// Something that the gate remembers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// The entry's name. `no_TAG` is a constraint; `language` and `timezone` are preferences.
    pub key: Tag,
    /// The entry's kind.
    pub memory_type: MemoryType,
    /// Who the entry came from.
    pub source: Source,
    /// The only actor that the entry applies to. By default, all actors.
    pub actor: Option<Label>,
    /// The remembered value. No decision ever sees it.
    pub value: Option<String>,
    /// Why the entry was added. No decision ever sees the notes.
    pub notes: Option<String>,
    /// When the entry was added.
    pub created_at: Time,
    /// When the entry expires, at most 30 days after `created_at`.
    pub expires_at: Option<Time>,
    /// When the entry was revoked.
    pub revoked_at: Option<Time>,
}

/// The kind of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MemoryType {
    /// Something that must not be done.
    Constraint,
    /// Background information.
    Context,
    /// Something that is preferred.
    Preference,
    /// A standing instruction.
    Rule,
    /// A manner of speaking.
    Style,
}

/// Who an entry came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// The user stated the entry.
    ExplicitUser,
    /// The entry was added during initial setup.
    Onboarding,
    /// Whoever governs the gate added the entry.
    Governance,
    /// A program proposed the entry.
    Proposed,
}

/// Whether an entry is in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The entry is in force.
    Active,
    /// The entry's expiry has passed.
    Expired,
    /// Someone revoked the entry.
    Revoked,
}

impl Entry {
    /// A user's entry that has no value, and lasts until it is revoked. The key determines the type.
    pub fn new(key: Tag, created_at: Time) -> Self {
        let memory_type = match &*key {
            LANGUAGE | TIMEZONE => MemoryType::Preference,
            _ if key.starts_with(CONSTRAINT) => MemoryType::Constraint,
            _ => MemoryType::Context,
        };
        let (actor, value, notes, expires_at, revoked_at) = Default::default();
        Self {
            key,
            memory_type,
            source: Source::ExplicitUser,
            actor,
            value,
            notes,
            created_at,
            expires_at,
            revoked_at,
        }
    }

    /// Whether the entry is in force at `time`.
    pub fn status(&self, time: Time) -> Status {
        match (self.revoked_at, self.expires_at) {
            (Some(_), _) => Status::Revoked,
            (None, Some(expiry)) if expiry <= time => Status::Expired,
            _ => Status::Active,
        }
    }

    /// If the entry is a constraint, the tag or the name of the actions that it stops.
    pub fn stops(&self) -> Option<&str> {
        self.key.strip_prefix(CONSTRAINT)
    }

    /// Whether any decision can see the entry.
    pub fn is_read(&self) -> bool {
        self.stops().is_some() || [LANGUAGE, TIMEZONE].contains(&&*self.key)
    }

    fn check(&self) -> Result<()> {
        ensure!(
            self.memory_type != MemoryType::Constraint || self.stops().is_some(),
            "the constraint `{}` would stop nothing", &*self.key;
            hint: "name it `no_TAG`, as in `no_release`"
        );
        let longest = [&self.value, &self.notes].into_iter().flatten().map(String::len).max();
        ensure!(longest.unwrap_or(0) <= 65_536, "a value or a note may have 64 KiB at most");
        self.expires_at.map_or(Ok(()), |expiry| self.created_at.check_expiry(expiry))
    }
}

/// The entries that are in force for one actor at one time. A snapshot is immutable.
#[derive(Clone, Debug)]
pub struct Snapshot(Vec<Entry>);

impl Snapshot {
    /// Applies the policy: drops entries that are revoked, expired or another actor's.
    pub fn new(mut entries: Vec<Entry>, actor: &str, time: Time) -> Self {
        entries.retain(|entry| {
            entry.status(time) == Status::Active
                && entry.actor.as_deref().is_none_or(|it| it == actor)
        });
        entries.sort_by(|a, b| {
            (a.created_at, &a.key, a.memory_type).cmp(&(b.created_at, &b.key, b.memory_type))
        });
        Self(entries)
    }

    /// The entries, oldest first.
    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    /// The part of the snapshot that a decision may see.
    pub fn project(&self) -> Projection {
        Projection::of_keys(self.0.iter().map(|entry| entry.key.clone()))
    }
}

/// All that a decision knows of memory. By default, an empty memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Projection {
    constraints: BTreeSet<Tag>,
    language: bool,
    timezone: bool,
}

impl Projection {
    /// The projection of entries with these keys.
    pub fn of_keys(keys: impl IntoIterator<Item = Tag>) -> Self {
        let mut constraints: BTreeSet<Tag> = keys.into_iter().collect();
        let [language, timezone] =
            [LANGUAGE, TIMEZONE].map(|wanted| constraints.iter().any(|key| **key == *wanted));
        constraints.retain(|key| key.starts_with(CONSTRAINT));
        Self { constraints, language, timezone }
    }

    /// The names of the constraints in force.
    pub fn constraints(&self) -> &BTreeSet<Tag> {
        &self.constraints
    }

    /// Whether a language is preferred.
    pub fn has_language(&self) -> bool {
        self.language
    }

    /// Whether a time zone is known.
    pub fn has_timezone(&self) -> bool {
        self.timezone
    }

    /// The keys that give this projection.
    pub(crate) fn keys(&self) -> Result<BTreeSet<Tag>> {
        let flags = [(LANGUAGE, self.language), (TIMEZONE, self.timezone)];
        let set = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key.parse());
        self.constraints.iter().cloned().map(Ok).chain(set).collect()
    }

    /// The projection that a decision recorded.
    pub(crate) fn journaled(context: &ir::Context) -> Result<Self> {
        let keys = context
            .long_memory_constraints
            .iter()
            .map(|name| name.parse())
            .collect::<Result<Vec<_>>>()?;
        Ok(Self {
            language: context.memory_has_language_pref,
            timezone: context.memory_has_timezone,
            ..Self::of_keys(keys)
        })
    }

    pub(crate) fn preferences(&self) -> Map {
        Map::from_iter([
            (LANGUAGE, Value::Bool(self.language)),
            (TIMEZONE, Value::Bool(self.timezone)),
        ])
    }

    /// Counts the constraints and preferences. Counting other keys would reveal something about them.
    pub(crate) fn key_count(&self) -> usize {
        self.constraints.len() + usize::from(self.language) + usize::from(self.timezone)
    }

    /// The constraints that stop an action with this name and these tags.
    pub(crate) fn stopping(
        &self,
        name: &Label,
        tags: &BTreeSet<Label>,
    ) -> impl Iterator<Item = &Tag> {
        let words: BTreeSet<String> =
            tags.iter().chain([name]).map(|word| Tag::spell(word)).collect();
        self.constraints
            .iter()
            .filter(move |it| it.strip_prefix(CONSTRAINT).is_some_and(|word| words.contains(word)))
    }
}
