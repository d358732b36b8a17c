//! A data set: the prompts that both models are given, and what is expected after each.

mod choices;
mod columns;
mod example;
mod expressions;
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
use pairproof_canon::{Context, Result, bail, ensure};

use self::layout::Layout;
use crate::loading::TableOptions;
use crate::names::{EXPECTED_COLUMNS, PROMPT_COLUMNS};
use crate::table::Table;
use crate::{FoundGroups, MAX_ROWS, conversation, plain_text};

pub use self::example::{Candidate, Example};
pub use self::options::{DataOptions, Expected, NamedGroups, Needs};
pub use self::set::DataSet;

/// The bytes of a data set.
#[derive(Debug)]
pub struct DataFiles {
    /// The data set's name in messages.
    pub origin: String,
    /// The name and the bytes of each file, in order.
    pub files: Vec<(String, Vec<u8>)>,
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
        let is_whole = needs.sample.is_some() || options.shots_by.is_some();
        let rows = if is_whole { usize::MAX } else { own_shots.saturating_add(wanted) };
        let mut set = Self::examples(data, options, needs, rows)?;
        set.shots_by.clone_from(&options.shots_by);
        match shots {
            Some(files) => {
                let answer_format = set.answer_format.clone();
                let options = DataOptions { answer_format, ..options.clone() };
                let rows = if options.shots_by.is_some() { usize::MAX } else { options.shots };
                let needs = Needs { finds_groups: None, ..needs };
                let pool = Self::examples(files, &options, needs, rows.max(1))?;
                set.take_shots(pool.records, options.shots);
            }
            None => {
                let all = std::mem::take(&mut set.records);
                set.records = set.take_shots(all, options.shots);
            }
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

    /// Reads the first `rows` rows as examples, or all rows if reading one depends on the others.
    fn examples(
        data: &DataFiles,
        options: &DataOptions,
        needs: Needs<'_>,
        rows: usize,
    ) -> Result<Self> {
        let mut table = data.table(options, rows)?;
        let mut is_whole = table.row_count() < rows;
        let text = passages::field(&table, options).within(&data.origin)?;
        let may_leave_out = !table.find(&preference::LABELS).is_empty();
        if !is_whole && (text.is_some() || may_leave_out || choices::may_have(&table, options)) {
            table = data.table(options, usize::MAX)?;
            is_whole = true;
        }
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
        set.total = is_whole.then_some(set.records.len());
        set.doubts.extend(table.legacy_encoding.map(|name| {
            format!("The data was read as {name}. If that is wrong, `--encoding` names another.")
        }));
        Ok(set)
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

impl DataFiles {
    /// Reads up to `rows` rows from all the files together, and adds the computed columns.
    fn table(&self, options: &DataOptions, rows: usize) -> Result<Table> {
        let max_rows = rows.min(MAX_ROWS + 1);
        let mut whole: Option<Table> = None;
        for (name, bytes) in &self.files {
            let left = max_rows - whole.as_ref().map_or(0, Table::row_count);
            match &mut whole {
                Some(_) if left == 0 => break,
                Some(whole) => whole.append(Table::parse(bytes, name, &reading(options, left))?),
                None => whole = Some(Table::parse(bytes, name, &reading(options, left))?),
            }
        }
        let Some(mut table) = whole else { bail!("{}: it has no files", self.origin) };
        table.origin.clone_from(&self.origin);
        ensure!(
            table.row_count() <= MAX_ROWS,
            "{}: more than {} rows",
            self.origin,
            grouped(MAX_ROWS)
        );
        expressions::apply(&options.columns, &mut table).within(&self.origin)?;
        Ok(table)
    }
}

fn reading(options: &DataOptions, max_rows: usize) -> TableOptions<'_> {
    let fields = [
        &options.input_field,
        &options.expected_field,
        &options.id_field,
        &options.image_field,
        &options.choices_field,
        &options.text_field,
    ];
    let templates = [&options.prompt, &options.target].into_iter().flatten();
    let named: Vec<&str> = (fields.into_iter().flatten().map(String::as_str))
        .chain(templates.flat_map(|template| template.split(['{', '}']).skip(1).step_by(2)))
        .filter(|name| !name.is_empty())
        .collect();
    let usual = (PROMPT_COLUMNS.into_iter().chain(EXPECTED_COLUMNS))
        .chain(conversation::COLUMNS)
        .chain(["id", columns::CHOSEN, columns::INSTRUCTION, plain_text::COLUMN]);
    TableOptions {
        takes_text: named.is_empty(),
        header_names: named.into_iter().chain(usual).collect(),
        max_rows,
        encoding: options.encoding.as_deref(),
        mends_json: false,
    }
}
