//! A file of rows with named columns: CSV, TSV, JSON, Parquet or a workbook, compressed or not.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use pairproof_canon::files::{self, MIB};
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::text::listed;
use pairproof_canon::{ColumnRole, Context, Digest, Remedy, Result, bail, ensure, error};

use crate::clean::Clean;
use crate::decode::{Decoded, decode};
use crate::field::Field;
use crate::unpack::{self, TABLE_LIMIT, unpacked_name};
use crate::{delimited, json_rows, parquet_rows, plain_text, workbook};

/// The largest file of a table.
pub const FILE_LIMIT: u64 = 128 * MIB;

/// How a table is read.
#[derive(Clone, Debug)]
pub struct TableOptions<'a> {
    /// The header has one of these names.
    pub(crate) header_names: Vec<&'a str>,
    pub(crate) max_rows: usize,
    pub(crate) encoding: Option<&'a str>,
    /// Whether `NaN` is read as null, and half of a surrogate pair as U+FFFD.
    pub(crate) mends_json: bool,
    /// Whether a text file that holds no table is one row, with the column `text`.
    pub(crate) takes_text: bool,
}

/// The rows of a user's file.
#[derive(Debug)]
pub struct Table {
    /// The file, for messages.
    pub(crate) origin: String,
    /// The digest of its bytes.
    pub digest: Digest,
    /// The encoding that it was read in, unless that is UTF-8 or UTF-16.
    pub legacy_encoding: Option<&'static str>,

    pub(crate) rows: Vec<Row>,
    columns: BTreeSet<String>,
    /// Whether its header has a space after each delimiter.
    is_spaced: bool,
}

#[derive(Debug)]
pub(crate) struct Row {
    /// `line 3` or `item 3`.
    pub(crate) place: String,
    pub(crate) cells: Cells,
}

#[derive(Debug)]
pub(crate) enum Cells {
    Json(Map),
    /// The cells, and where each column's is.
    Delimited(csv::StringRecord, Arc<BTreeMap<String, usize>>),
}

impl Row {
    pub(crate) fn get(&self, column: &str) -> Option<Cow<'_, Value>> {
        match &self.cells {
            Cells::Json(cells) => cells.get(column).map(Cow::Borrowed),
            Cells::Delimited(cells, columns) => {
                Some(Cow::Owned(cells.get(*columns.get(column)?)?.into()))
            }
        }
    }

    /// A cell's text, or its JSON if it is something else. Null is no cell.
    pub(crate) fn text(&self, column: &str) -> Option<Cow<'_, str>> {
        match &self.cells {
            Cells::Json(cells) => text(cells.get(column)?),
            Cells::Delimited(cells, columns) => cells.get(*columns.get(column)?).map(Cow::Borrowed),
        }
    }

    /// Whether this is a line without any delimiter.
    pub(crate) fn is_lone_cell(&self) -> bool {
        matches!(&self.cells, Cells::Delimited(cells, _) if cells.len() == 1)
    }
}

impl Table {
    /// Reads a file that messages call `origin`, or standard input for `-`.
    pub fn load(path: &Path, origin: &str, options: &TableOptions<'_>) -> Result<Self> {
        Self::parse(&files::read_or_stdin(path, FILE_LIMIT)?, origin, options)
    }

    /// Reads the bytes of a file that messages call `origin`.
    pub fn parse(bytes: &[u8], origin: &str, options: &TableOptions<'_>) -> Result<Self> {
        let table = Self::unpack(bytes, origin, options).within(origin)?;
        ensure!(
            !table.rows.is_empty(), "{origin}: there are no records";
            hint: "write a header and a row for each record as CSV, or one JSON object a line"
        );
        Ok(Self { origin: origin.to_owned(), digest: Digest::of(bytes), ..table })
    }

    fn unpack(bytes: &[u8], origin: &str, options: &TableOptions<'_>) -> Result<Self> {
        let mut inflated = Vec::new();
        let bytes = match unpack::is_compressed(bytes) {
            true => {
                unpack::open(bytes, TABLE_LIMIT)?.read_to_end(&mut inflated)?;
                &inflated
            }
            false => bytes,
        };
        let TableOptions { header_names, max_rows, .. } = options;
        if bytes.starts_with(parquet_rows::MAGIC) {
            parquet_rows::rows(bytes, *max_rows).map(Self::of_objects)
        } else if bytes.starts_with(workbook::MAGIC) {
            workbook::rows(bytes, header_names, *max_rows).map(Self::of_objects)
        } else {
            let extension = unpacked_name(origin).rsplit_once('.').map(|(_, it)| it.to_lowercase());
            Self::of_text(bytes, &extension.unwrap_or_default(), options)
        }
    }

    fn of_text(bytes: &[u8], extension: &str, options: &TableOptions<'_>) -> Result<Self> {
        let Decoded { text, legacy_encoding } = decode(bytes, options.encoding)?;
        let mut start = text.chars().filter(|letter| !is_padding(*letter));
        let is_json = matches!(extension, "json" | "jsonl" | "ndjson")
            || matches!(
                (start.next(), start.next()),
                (Some('{'), Some('"')) | (Some('['), Some('{' | ']'))
            );
        let table = match is_json {
            // JSON is Unicode by definition, so other bytes are damage unless the user says otherwise.
            true if legacy_encoding.is_some() && options.encoding.is_none() => {
                Self::of_json(&decode(bytes, Some("utf-8"))?.text, options)?
            }
            true => Self::of_json(&text, options)?,
            false if options.takes_text && plain_text::is_prose(&text, extension) => {
                Self::of_objects(plain_text::rows(&text))
            }
            false => {
                let (names, rows) =
                    delimited::rows(&text, &options.header_names, options.max_rows)?;
                let trimmed = names.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
                Self {
                    rows,
                    is_spaced: names.len() > 1 && names[1..].iter().all(|it| it.starts_with(' ')),
                    columns: trimmed.map(str::to_owned).collect(),
                    ..Self::of_objects(Vec::new())
                }
            }
        };
        Ok(Self { legacy_encoding, ..table })
    }

    fn of_json(text: &str, options: &TableOptions<'_>) -> Result<Self> {
        let mut mended = String::new();
        if options.mends_json {
            Clean::new(text.as_bytes(), &|| true).read_to_string(&mut mended)?;
        }
        let text = if options.mends_json { &mended } else { text };
        json_rows::rows(text, &options.header_names, options.max_rows).map(Self::of_objects)
    }

    /// A table of these rows, each with its place. It has no origin yet.
    fn of_objects(objects: Vec<(String, Map)>) -> Self {
        let columns: BTreeSet<&str> = objects.iter().flat_map(|(_, cells)| cells.keys()).collect();
        let columns = columns.into_iter().map(str::to_owned).collect();
        let row = |(place, cells)| Row { place, cells: Cells::Json(cells) };
        Self {
            origin: String::new(),
            digest: Digest::of(""),
            legacy_encoding: None,
            rows: objects.into_iter().map(row).collect(),
            columns,
            is_spaced: false,
        }
    }

    /// Adds the rows of a further file, whose places then name it.
    pub(crate) fn append(&mut self, other: Self) {
        let place = |row: Row| Row { place: format!("{} of {}", row.place, other.origin), ..row };
        self.rows.extend(other.rows.into_iter().map(place));
        self.columns.extend(other.columns);
    }

    /// Gives each row the further cells that follow from its own.
    pub(crate) fn derive(&mut self, further: impl Fn(&Map) -> Result<Map>) -> Result<()> {
        let own: Vec<String> = self.columns.iter().cloned().collect();
        for row in &mut self.rows {
            let cell = |column| Some((column, row.get(column)?.into_owned()));
            let mut cells: Map = own.iter().map(String::as_str).filter_map(cell).collect();
            for (column, value) in further(&cells).within(&row.place)?.iter() {
                self.columns.insert(column.to_owned());
                cells.insert(column, value.clone());
            }
            row.cells = Cells::Json(cells);
        }
        Ok(())
    }

    /// Makes a column of each name, such as `doc.id`, that is a key within one.
    pub fn lift(&mut self, names: &[&str]) -> Result<()> {
        let nested = names.iter().filter(|name| !self.has_column(name));
        let fields =
            Vec::from_iter(nested.filter_map(|name| Some((*name, Field::parse(name, self).ok()?))));
        if fields.is_empty() {
            return Ok(());
        }
        self.derive(|cells| {
            let row = Row { place: String::new(), cells: Cells::Json(cells.clone()) };
            let value = |(name, field): &(&str, Field)| {
                Some(((*name).to_owned(), field.value(&row).ok()?.into_owned()))
            };
            Ok(fields.iter().filter_map(value).collect())
        })
    }

    /// Fails if it is unclear where the text of a cell begins.
    pub(crate) fn check_text(&self) -> Result<()> {
        ensure!(
            !self.is_spaced, "the header has a space after each delimiter, so a space before a text may or may not be part of it";
            hint: "remove those spaces: from the header alone if the texts are as they should be, and otherwise from every line"
        );
        Ok(())
    }

    /// How many rows were read.
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Whether it has a column of this name, in any case or spacing.
    pub fn has_column(&self, name: &str) -> bool {
        self.column(name).is_ok()
    }

    /// A row's values for these columns, or for these keys of a `metadata` object. A blank is none.
    pub(crate) fn tags(&self, row: &Row, names: &[&str]) -> Map<String> {
        let tag = |name: &str| {
            let nested = || Some(text(row.get("metadata")?.get(name)?)?.into_owned().into());
            let value = row.text(self.column(name).unwrap_or(name)).or_else(nested)?;
            let is_json = matches!(row.cells, Cells::Json(_));
            Some(if is_json { &value } else { value.trim() }.to_owned()).filter(|it| !it.is_empty())
        };
        names.iter().filter_map(|name| Some((*name, tag(name)?))).collect()
    }

    /// The column of this name; failing that, the only one that differs in case or spacing.
    pub(crate) fn column(&self, name: &str) -> Result<&str> {
        match self.find(&[name])[..] {
            [only] => Ok(only),
            _ if let Some(exact) = self.columns.get(name) => Ok(exact),
            _ => bail!("there is no column `{name}`; the columns are {}", listed(&self.columns)),
        }
    }

    /// The column that the caller named, or else the only one with a usual name, if there is one.
    pub(crate) fn choose(
        &self,
        named: Option<&str>,
        usual: &[&str],
        role: ColumnRole,
    ) -> Result<Option<&str>> {
        match (named, &self.find(usual)[..]) {
            (Some(name), _) => self.column(name).map(Some).remedy(Remedy::CheckColumn(role)),
            (None, []) => Ok(None),
            (None, [only]) => Ok(Some(only)),
            (None, several) => Err(error!(
                "the columns {} could each be meant", listed(several);
                remedy: Remedy::ChooseColumn(role)
            )),
        }
    }

    /// Like [`Self::choose`]. A later set of names counts only if the table has none of an earlier one.
    pub(crate) fn choose_first(
        &self,
        named: Option<&str>,
        usual: &[&[&str]],
        role: ColumnRole,
    ) -> Result<Option<&str>> {
        let names = usual.iter().find(|names| !self.find(names).is_empty());
        self.choose(named, names.unwrap_or(&&[][..]), role)
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(String::as_str)
    }

    /// The columns with one of these names, in any case or spacing.
    pub(crate) fn find(&self, names: &[&str]) -> Vec<&str> {
        self.columns()
            .filter(|column| names.iter().any(|name| loose(name) == loose(column)))
            .collect()
    }
}

/// A name without the case and spacing that people vary.
pub(crate) fn loose(name: &str) -> String {
    let words = name.split(|letter: char| is_padding(letter) || matches!(letter, '-' | '_'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase()
}

/// A byte-order mark starts a line wherever files were joined; old editors end on Ctrl-Z.
pub(crate) fn is_padding(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\u{feff}' | '\x1a')
}

pub(crate) fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        other => json::to_string(other).ok().map(Cow::Owned),
    }
}
