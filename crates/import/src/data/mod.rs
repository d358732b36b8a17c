//! A data set: the prompts that both models are given, and what is expected after each.

mod choices;
mod columns;
mod example;
mod expressions;
mod files;
mod grouping;
mod layout;
mod options;
mod passages;
mod preference;
mod prompt;
mod request_options;
mod right_choice;
mod sample;
mod set;

use std::collections::HashMap;

use pairproof_canon::text::{counted, grouped, listed, quoted};
use pairproof_canon::{Context, Error, Result, bail, ensure};

use self::layout::Layout;
use crate::FoundGroups;
use crate::room::Room;
use crate::table::Table;

pub use self::example::{Candidate, Example};
pub use self::files::DataFiles;
pub use self::options::{DataOptions, Expected, NamedGroups, Needs};
pub use self::set::DataSet;

/// How many rows show the layout of a table that is too large to read whole.
const AMPLE_ROWS: usize = 200_000;

/// How many of a table's rows are wanted.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// At least these first rows.
    First(usize),
    /// All rows, or else many of the first.
    AllThatFit,
    /// All rows, or else none.
    All,
}

impl DataSet {
    /// Reads up to `most + 1` records, so the caller can tell that there are too many. The shots
    /// come from their own files if there are any, and are otherwise the first rows.
    pub fn read(
        data: &DataFiles,
        shots: Option<&DataFiles>,
        options: &DataOptions,
        needs: Needs<'_>,
        most: usize,
    ) -> Result<Self> {
        let own_shots = if shots.is_some() { 0 } else { options.shots };
        let wanted = options.limit.unwrap_or(usize::MAX).min(most + 1);
        let tags: Vec<&str> =
            needs.tags.iter().copied().chain(options.shots_by.as_deref()).collect();
        let needs = Needs { tags: &tags, ..needs };
        let reach = match (needs.sample, &options.shots_by) {
            (Some(_), _) => Reach::All,
            (None, Some(_)) => Reach::AllThatFit,
            (None, None) => Reach::First(own_shots.saturating_add(wanted)),
        };
        let (mut set, excess) = Self::examples(data, options, needs, reach)?;
        set.shots_by.clone_from(&options.shots_by);
        match shots {
            Some(files) => {
                let answer_format = set.answer_format.clone();
                let options = DataOptions { answer_format, ..options.clone() };
                let reach = if options.shots_by.is_some() {
                    Reach::AllThatFit
                } else {
                    Reach::First(options.shots.max(1))
                };
                let needs = Needs { finds_groups: None, ..needs };
                let (pool, _) = Self::examples(files, &options, needs, reach)?;
                set.take_shots(pool.records, options.shots);
            }
            None => {
                let all = std::mem::take(&mut set.records);
                set.records = set.take_shots(all, options.shots);
            }
        }
        if let Some(excess) = excess.filter(|_| set.records.len() < wanted) {
            let fitting = set.records.len().max(1);
            let hint = format!("pass `--limit {fitting}` or less, or save fewer columns");
            return Err(Error::new(excess.message()).with_hint(hint).within(&data.origin));
        }
        ensure!(
            !set.records.is_empty(), "{}: no record is left after {} shots", data.origin, options.shots;
            hint: "shots are the first rows of the file, and are not scored"
        );
        set.total = set.total.map(|_| set.records.len());
        match needs.sample {
            Some(across) => sample::keep(&mut set.records, wanted, across),
            None => set.records.truncate(wanted),
        }
        set.check(&data.origin, options.shots)?;
        set.settle_groups();
        Ok(set)
    }

    /// The worked examples that precede a record.
    pub fn shots(&self, record: &Example) -> &[Example] {
        self.shots.get(self.shots_key(record)).map_or(&[], Vec::as_slice)
    }

    /// Reads a table's rows as examples. Also returns the limit that the table is past, if it is.
    fn examples(
        data: &DataFiles,
        options: &DataOptions,
        needs: Needs<'_>,
        reach: Reach,
    ) -> Result<(Self, Option<Error>)> {
        let (table, room) = rows(data, options, reach)?;
        let text = passages::field(&table, options).within(&data.origin)?;
        table.check_text().within(&data.origin)?;
        let mut groups = FoundGroups::default();
        if let Some(named) = needs.finds_groups {
            groups = grouping::find(&table, options);
            groups.keep_beside(named.slice_by);
            groups.cluster_by = groups.cluster_by.filter(|_| !named.has_clusters);
        }
        let found = groups.slice_by.iter().chain(&groups.cluster_by).map(String::as_str);
        let tags = Vec::from_iter(needs.tags.iter().copied().chain(found));
        let with_groups = Needs { tags: &tags, ..needs };
        let mut set = match text {
            Some(field) => passages::read(&table, &field, options, with_groups)?,
            None => Layout::new(&table, options, with_groups).within(&data.origin)?.read()?,
        };
        set.groups = groups;
        for tag in needs.tags {
            ensure!(
                set.records.iter().any(|record| record.tags.get(tag).is_some()),
                "{}: no record has a value in a column `{tag}`; the columns are {}",
                data.origin,
                listed(table.columns())
            );
        }
        set.total = (!room.is_full()).then_some(set.records.len());
        set.doubts.extend(table.legacy_encoding.map(|name| {
            format!("The data was read as {name}. If that is wrong, `--encoding` names another.")
        }));
        Ok((set, room.excess))
    }

    /// Keeps the first `count` examples for each `shots_by` value as shots. Returns the others.
    fn take_shots(&mut self, examples: Vec<Example>, count: usize) -> Vec<Example> {
        let mut others = Vec::new();
        for example in examples {
            let shots = self.shots.entry(self.shots_key(&example).to_owned()).or_default();
            if shots.len() < count { shots } else { &mut others }.push(example);
        }
        others
    }

    fn shots_key<'a>(&self, example: &'a Example) -> &'a str {
        self.shots_by.as_ref().and_then(|column| example.tags.get(column)).map_or("", |it| it)
    }

    fn check(&mut self, origin: &str, shots: usize) -> Result<()> {
        let mut seen = HashMap::new();
        for record in &self.records {
            if let Some(first) = seen.insert(&record.id, &record.place) {
                let first = first.strip_prefix(&format!("{origin}: ")).unwrap_or(first);
                bail!(
                    "{}: duplicate id {}, first used on {first}", record.place, quoted(&record.id);
                    hint: "ids pair the two sides' results: make them unique, or use `--id-field`"
                );
            }
            let found = self.shots(record).len();
            ensure!(
                found == shots, "{}: its shots are {found} rows, and not {shots}", record.place;
                hint: "ask for fewer shots, or add rows to their file"
            );
        }
        let mut empty = self.records.iter().filter(|record| record.prompt.trim().is_empty());
        if let Some(first) = empty.next() {
            self.doubts.push(format!(
                "The prompt is empty in {} of {}, first in {}.",
                grouped(empty.count() + 1),
                counted(self.records.len(), "record"),
                quoted(&first.id)
            ));
        }
        Ok(())
    }
}

/// Reads the rows that are wanted, and all rows that fit if the meaning of one depends on the others.
fn rows(data: &DataFiles, options: &DataOptions, reach: Reach) -> Result<(Table, Room)> {
    let first = |count| {
        let mut room = Room::for_first(count);
        data.table(options, &mut room).map(|table| (table, room))
    };
    let mut fewest = 0;
    if let Reach::First(count) = reach {
        let (table, room) = first(count)?;
        let needs_others = passages::field(&table, options).within(&data.origin)?.is_some()
            || !table.find(&preference::LABELS).is_empty()
            || choices::may_have(&table, options);
        if room.rows_wanted() > 0 || !needs_others {
            return Ok((table, room));
        }
        fewest = count;
    }
    let mut room = Room::for_all();
    match (data.table(options, &mut room), room.excess.clone()) {
        (Ok(table), _) => Ok((table, room)),
        (Err(error), None) => Err(error),
        (Err(error), Some(_)) if reach == Reach::All => {
            Err(Error::new(error.message()).with_hint("a suite draws its records from all rows: save fewer, or pass the file as `--data` with `--limit`"))
        }
        (Err(_), excess) => {
            let (table, mut room) = first(fewest.max(AMPLE_ROWS))?;
            room.excess = room.excess.or(excess);
            Ok((table, room))
        }
    }
}
