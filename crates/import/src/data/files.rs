//! A data set's files, as one table.

use pairproof_canon::{Context, Result, bail};

use super::options::DataOptions;
use super::{columns, expressions};
use crate::file::{self, TableFile};
use crate::loading::TableOptions;
use crate::names::{EXPECTED_COLUMNS, PROMPT_COLUMNS};
use crate::room::Room;
use crate::table::Table;
use crate::{conversation, plain_text};

/// The files of a data set.
#[derive(Debug)]
pub struct DataFiles {
    /// The data set's name in messages.
    pub origin: String,
    /// The files, in order.
    pub files: Vec<TableFile>,
    /// Whether further files were left out, because these have more than [`FILE_LIMIT`](crate::FILE_LIMIT) bytes in all.
    pub is_cut: bool,
}

impl DataFiles {
    /// A data set of one file.
    pub fn of_one(file: TableFile) -> Self {
        Self { origin: file.name.clone(), files: vec![file], is_cut: false }
    }

    /// Reads the rows of all the files that fit the room, and adds the computed columns.
    pub(super) fn table(&self, options: &DataOptions, room: &mut Room) -> Result<Table> {
        let reading = reading(options);
        let Some((first, others)) = self.files.split_first() else {
            bail!("{}: it has no files", self.origin)
        };
        let mut table = Table::read(first, &reading, room)?;
        for file in others {
            if !room.is_full() {
                table.append(Table::read(file, &reading, room)?)?;
            }
        }
        if self.is_cut {
            room.exceed(file::excess()).within(&self.origin)?;
        }
        table.origin.clone_from(&self.origin);
        expressions::apply(&options.columns, &mut table).within(&self.origin)?;
        Ok(table)
    }
}

fn reading(options: &DataOptions) -> TableOptions<'_> {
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
        encoding: options.encoding.as_deref(),
        mends_json: false,
    }
}
