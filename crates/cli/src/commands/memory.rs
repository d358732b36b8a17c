//! `pairproof memory`

use pairproof_canon::text::printable;
use pairproof_canon::{ensure, json};
use pairproof_engine::decision::{Entry, Label, Status, Store, Tag, Time};
use pairproof_engine::{Json, Result, StoreFlag};

use crate::console::{self, word};

const RESULT: &str = "pairproof/memory-v1";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    store: StoreFlag,
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Remember something. The key `no_TAG` stops every action with that tag, as `no_release` does a gate
    Add(Add),
    /// Show the entries that are in force
    List {
        /// Show expired and revoked entries too
        #[arg(long)]
        all: bool,
        /// Show their values and notes too
        #[arg(long)]
        show_values: bool,
    },
    /// End the entries with a key, or the one with a number
    Revoke {
        /// The key, or the number that `list` shows
        key: String,
    },
    /// Make an empty store
    Init,
}

#[derive(Debug, clap::Args)]
struct Add {
    /// `no_TAG`, `language` or `timezone`
    key: Tag,
    /// When it lapses: a span such as 7d, or a time; at most 30 days ahead [default: never]
    #[arg(long, value_name = "WHEN")]
    expires: Option<String>,
    /// The only actor that it concerns [default: all]
    #[arg(long, value_name = "NAME")]
    actor: Option<Label>,
    /// What to remember. No decision ever sees it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    value: Option<String>,
    /// Why. No decision sees that either
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    notes: Option<String>,
    /// The entry's kind [default: by its key]
    #[arg(long = "type", value_parser = ["constraint", "context", "preference", "rule", "style"])]
    memory_type: Option<String>,
    /// Who it came from [default: explicit_user]
    #[arg(long, value_parser = ["explicit_user", "onboarding", "governance", "proposed"])]
    source: Option<String>,
}

pub(crate) fn run(Args { command, store, json: as_json }: Args) -> u8 {
    let (now, show_values) =
        (Time::now(), matches!(command, Command::List { show_values: true, .. }));
    match store.open().and_then(|store| carry_out(command, &store.on_wait(Some(say_waiting)), now))
    {
        Ok(entries) => {
            let described =
                entries.iter().map(|(id, entry)| describe(*id, entry, now, show_values));
            let (objects, lines): (Vec<_>, String) = described.unzip();
            console::finish(as_json, &Json::new(RESULT, true).with("entries", objects), &lines, 0)
        }
        Err(error) => console::fail(as_json, &Json::failure(RESULT, &error), &error),
    }
}

pub(super) fn say_waiting(store: &std::path::Path) {
    console::note(&format!("Waiting for {}, which another program has locked.", store.display()));
}

/// Returns the entries that the command concerns.
fn carry_out(command: Command, store: &Store, now: Time) -> Result<Vec<(i64, Entry)>> {
    let (is_new, new) =
        (!store.path().exists(), Store::at(store.path()).on_wait(Some(say_waiting)));
    let entries = match command {
        Command::Add(add) => {
            let entry = add.into_entry(now)?;
            ensure!(
                entry.is_read(), "no decision reads the key `{}`, so it would stop nothing", &*entry.key;
                hint: "`no_release` freezes releases, and `no_TAG` stops the actions with that tag or name"
            );
            vec![(new.add(&entry)?, entry)]
        }
        Command::List { all, .. } => {
            let mut entries = store.entries()?;
            entries.retain(|(_, entry)| all || entry.status(now) == Status::Active);
            if entries.is_empty() {
                console::note(&format!("Nothing is in force in {}.", word(store.path())));
            }
            entries
        }
        Command::Revoke { key } => store.revoke(&key, now)?,
        Command::Init => new.create().map(|()| Vec::new())?,
    };
    if is_new && store.path().exists() {
        console::note(&format!("Made the store {}.", word(store.path())));
    }
    Ok(entries)
}

impl Add {
    fn into_entry(self, now: Time) -> Result<Entry> {
        let mut entry = Entry::new(self.key, now);
        (entry.actor, entry.value, entry.notes) = (self.actor, self.value, self.notes);
        entry.expires_at = self.expires.map(|when| now.expiry(&when)).transpose()?;
        entry.memory_type =
            self.memory_type.map_or(Ok(entry.memory_type), |it| json::convert(&it))?;
        entry.source = self.source.map_or(Ok(entry.source), |it| json::convert(&it))?;
        Ok(entry)
    }
}

fn describe(id: i64, entry: &Entry, now: Time, show_values: bool) -> (Json, String) {
    let mut json =
        (Json::default().with("id", id).with("key", &entry.key).with("actor", &entry.actor))
            .with("memory_type", entry.memory_type)
            .with("source", entry.source)
            .with("status", entry.status(now))
            .with("created_at", entry.created_at)
            .with("expires_at", entry.expires_at)
            .with("revoked_at", entry.revoked_at);
    let mut parts = vec![match (entry.status(now), entry.revoked_at.or(entry.expires_at)) {
        (Status::Active, None) => "active until revoked".to_owned(),
        (Status::Active, Some(end)) => format!("active until {end}"),
        (Status::Expired, _) => "expired".to_owned(),
        _ => "revoked".to_owned(),
    }];
    parts.extend(entry.stops().map(|tag| format!("stops `{tag}`")));
    parts.extend(entry.actor.as_ref().map(|actor| format!("for `{actor}` alone")));
    if show_values {
        json = json.with("value", &entry.value).with("notes", &entry.notes);
        parts.extend(
            [&entry.value, &entry.notes].into_iter().flatten().map(|text| format!("\"{text}\"")),
        );
    }
    (json, format!("{id:>4}  {}  {}\n", &*entry.key, printable(&parts.join("; "))))
}
