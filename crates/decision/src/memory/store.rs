//! The SQLite file that holds memory and spent confirmations. Several processes may share it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pairproof_canon::files::{Access, Destination};
use pairproof_canon::json::{self, Value};
use pairproof_canon::{Context, Error, Result, ensure};
use rusqlite::{Connection, MAIN_DB, OpenFlags, Row, TransactionBehavior, params};

use super::{Entry, Snapshot, Status};
use crate::{Tag, Time};

/// `PPRF`, which marks the file as a store.
const APPLICATION_ID: i32 = 0x5050_5246;
const VERSION: i32 = 1;
const SCHEMA: &str = "
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL, memory_type TEXT NOT NULL, source TEXT NOT NULL,
        actor TEXT, value TEXT, notes TEXT, created_at TEXT NOT NULL, expires_at TEXT, revoked_at TEXT
    ) STRICT;
    CREATE TABLE spent (
        confirmation TEXT PRIMARY KEY, decision TEXT NOT NULL, spent_at TEXT NOT NULL
    ) STRICT, WITHOUT ROWID;";
/// Creates the store's identity. A store gains one with its first decision that an approver could confirm.
const IDENTITY: &str = "CREATE TABLE IF NOT EXISTS identity (id TEXT NOT NULL) STRICT;
    INSERT INTO identity SELECT lower(hex(randomblob(16))) WHERE NOT EXISTS (SELECT * FROM identity);";
const EVERYTHING: &str = "SELECT id, key, memory_type, source, actor, value, notes, created_at, expires_at, revoked_at FROM entries";
/// The query for unrevoked entries without values or notes, which a decision must never load.
const KEYS: &str = "SELECT id, key, memory_type, source, actor, NULL, NULL, created_at, expires_at, revoked_at FROM entries WHERE revoked_at IS NULL";
/// How long to wait for another process's write: `MOMENT` silently, then `PATIENCE` after saying so.
const MOMENT: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(30);

/// A store's path. The file is opened for each use, so a long-lived process sees every change.
#[derive(Clone, Debug)]
pub struct Store {
    path: PathBuf,
    must_exist: bool,
    on_wait: Option<fn(&Path)>,
}

impl Store {
    /// A store that must exist, since a mistyped name would otherwise lift every constraint.
    pub fn existing(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), must_exist: true, on_wait: None }
    }

    /// A store that counts as empty until something is written to it.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), must_exist: false, on_wait: None }
    }

    /// Sets a callback that gets the store's path before a wait for another program's lock.
    #[must_use]
    pub fn on_wait(self, on_wait: Option<fn(&Path)>) -> Self {
        Self { on_wait, ..self }
    }

    /// The store's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Creates the file if it is missing, accessible only to its owner.
    pub fn create(&self) -> Result<()> {
        self.write(|_| Ok(()))
    }

    /// Adds an entry, and returns its number.
    pub fn add(&self, entry: &Entry) -> Result<i64> {
        entry.check()?;
        let word = |value: Value| value.as_str().map(str::to_owned);
        let words = [json::convert(&entry.memory_type)?, json::convert(&entry.source)?].map(word);
        let times = [Some(entry.created_at), entry.expires_at, entry.revoked_at]
            .map(|time| time.map(String::from));
        self.write(|connection| {
            let values = params![
                &*entry.key,
                words[0],
                words[1],
                entry.actor.as_deref(),
                entry.value,
                entry.notes,
                times[0],
                times[1],
                times[2]
            ];
            connection
                .execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
                .map_err(Error::new)?;
            Ok(connection.last_insert_rowid())
        })
    }

    /// Every entry that the store ever had, with its number.
    pub fn entries(&self) -> Result<Vec<(i64, Entry)>> {
        self.read(EVERYTHING)
    }

    /// Revokes the active entries with this key, or the one with this number, and returns them.
    pub fn revoke(&self, key_or_number: &str, now: Time) -> Result<Vec<(i64, Entry)>> {
        let (key, number): (Tag, _) = (key_or_number.parse()?, key_or_number.parse::<i64>().ok());
        self.write(|connection| {
            let mut entries = select(connection, KEYS)?;
            entries.retain(|(id, entry)| entry.status(now) == Status::Active && number.map_or(entry.key == key, |it| it == *id));
            ensure!(!entries.is_empty(), "there is no active entry `{}`", &*key; hint: "`pairproof memory list` shows them");
            for (id, entry) in &mut entries {
                entry.revoked_at = Some(now);
                let update = "UPDATE entries SET revoked_at = ? WHERE id = ?";
                connection.execute(update, params![String::from(now), *id]).map_err(Error::new)?;
            }
            Ok(entries)
        })
    }

    /// The entries that are in force for an actor, without their values and notes.
    pub fn snapshot(&self, actor: &str, time: Time) -> Result<Snapshot> {
        Ok(Snapshot::new(
            self.read(KEYS)?.into_iter().map(|(_, entry)| entry).collect(),
            actor,
            time,
        ))
    }

    /// The random name that distinguishes this store from every other.
    pub(crate) fn identity(&self) -> Result<String> {
        self.write(|connection| {
            connection.execute_batch(IDENTITY).map_err(Error::new)?;
            connection
                .query_row("SELECT id FROM identity", [], |row| row.get(0))
                .map_err(Error::new)
        })
    }

    /// Marks a confirmation as used. Only the first call for a confirmation, in any process, gets `true`.
    pub(crate) fn spend(&self, confirmation: &str, decision: &str, now: Time) -> Result<bool> {
        self.write(|connection| {
            let insert = "INSERT INTO spent VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
            Ok(connection
                .execute(insert, [confirmation, decision, &String::from(now)])
                .map_err(Error::new)?
                == 1)
        })
    }

    fn read(&self, query: &str) -> Result<Vec<(i64, Entry)>> {
        if !self.is_there().within(self.path.display())? {
            return Ok(Vec::new());
        }
        self.transact(TransactionBehavior::Deferred, &|connection| select(connection, query))
    }

    fn write<T>(&self, change: impl Fn(&Connection) -> Result<T>) -> Result<T> {
        if !self.is_there().within(self.path.display())? {
            // A new store appears atomically with its tables, so an empty file always means that data was lost.
            let made = Destination::new(&self.path)
                .and_then(|it| it.publish_file(&empty_store()?, Access::Secret));
            made.or_else(|error| if self.path.exists() { Ok(()) } else { Err(error) })?;
        }
        self.transact(TransactionBehavior::Immediate, &change)
    }

    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: &dyn Fn(&Connection) -> Result<T>,
    ) -> Result<T> {
        let attempt = |patience| {
            let mut connection = self.connect(patience)?;
            let transaction = connection.transaction_with_behavior(behavior).map_err(Error::new)?;
            check_schema(&transaction)?;
            let outcome = work(&transaction)?;
            transaction.commit().map(|()| outcome).map_err(Error::new)
        };
        let outcome = attempt(MOMENT).or_else(|error| {
            if !error.message().contains("database is locked") {
                return Err(error);
            }
            self.on_wait.iter().for_each(|say| say(&self.path));
            attempt(PATIENCE)
        });
        outcome.within(self.path.display())
    }

    fn is_there(&self) -> Result<bool> {
        let is_there = self.path.try_exists()? || self.path.is_symlink();
        ensure!(is_there || !self.must_exist, "there is no such store"; hint: "check the name, or make it with `pairproof memory init`");
        Ok(is_there)
    }

    fn connect(&self, patience: Duration) -> Result<Connection> {
        // An absolute path is never one of SQLite's special names.
        let connection = Connection::open_with_flags(
            std::path::absolute(&self.path)?,
            OpenFlags::SQLITE_OPEN_READ_WRITE,
        );
        let connection = connection.map_err(Error::new)?;
        connection.busy_timeout(patience).map_err(Error::new)?;
        // A spent confirmation must stay spent through a loss of power.
        connection.execute_batch("PRAGMA synchronous = EXTRA").map_err(Error::new)?;
        Ok(connection)
    }
}

/// The bytes of a store without entries.
fn empty_store() -> Result<Vec<u8>> {
    let mut connection = Connection::open_in_memory().map_err(Error::new)?;
    let marks =
        format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};");
    connection.execute_batch(&format!("{SCHEMA} {marks}")).map_err(Error::new)?;
    Ok(connection.serialize(MAIN_DB).map_err(Error::new)?.to_vec())
}

fn check_schema(connection: &Connection) -> Result<()> {
    let number =
        |query| connection.query_row(query, [], |row| row.get::<_, i32>(0)).map_err(Error::new);
    let application = number("PRAGMA application_id")?;
    ensure!(
        application != 0 || number("SELECT count(*) FROM sqlite_schema")? > 0,
        "the store is empty, so its constraints and spent confirmations may have been lost";
        hint: "restore it; to start afresh, delete it and run `pairproof memory init`"
    );
    ensure!(application == APPLICATION_ID, "this is another program's database"; hint: "name another file as the memory");
    let version = number("PRAGMA user_version")?;
    ensure!(version == VERSION, "this store is of version {version}, and this Pairproof reads {VERSION}"; hint: "upgrade Pairproof");
    Ok(())
}

fn select(connection: &Connection, query: &str) -> Result<Vec<(i64, Entry)>> {
    let mut statement = connection.prepare(query).map_err(Error::new)?;
    let (mut rows, mut entries) = (statement.query([]).map_err(Error::new)?, Vec::new());
    while let Some(row) = rows.next().map_err(Error::new)? {
        let id = row.get(0).map_err(Error::new)?;
        entries.push((id, entry(row).within(format_args!("entry {id}"))?));
    }
    Ok(entries)
}

/// Parses a row. An unreadable entry is an error rather than skipped, since it might be a constraint.
fn entry(row: &Row<'_>) -> Result<Entry> {
    fn cell<T: serde::de::DeserializeOwned>(row: &Row<'_>, at: usize) -> Result<T> {
        json::convert(&row.get::<_, Option<String>>(at).map_err(Error::new)?)
    }
    Ok(Entry {
        key: cell(row, 1)?,
        memory_type: cell(row, 2)?,
        source: cell(row, 3)?,
        actor: cell(row, 4)?,
        value: cell(row, 5)?,
        notes: cell(row, 6)?,
        created_at: cell(row, 7)?,
        expires_at: cell(row, 8)?,
        revoked_at: cell(row, 9)?,
    })
}
