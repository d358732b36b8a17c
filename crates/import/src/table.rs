//! Rows with named columns, and finding a column by its name.

use pairproof_canon::json::Map;
use pairproof_canon::text::listed;
use pairproof_canon::{Context, Digest, Result, bail, ensure, error};

use crate::column_names::ColumnNames;
use crate::row::{Cells, Row};
use crate::spelling::text;

/// The rows of a user's file.
#[derive(Debug)]
pub struct Table {
    /// The file, for messages.
    pub(crate) origin: String,
    /// The digest of the file's bytes.
    pub digest: Digest,
    /// The encoding that the file was read in, unless that is UTF-8 or UTF-16.
    pub legacy_encoding: Option<&'static str>,

    pub(crate) rows: Vec<Row>,
    pub(crate) columns: ColumnNames,
    /// Whether the header has a space after each delimiter.
    pub(crate) is_spaced: bool,
}

impl Table {
    /// A table of these rows, each with its place. The origin is left empty.
    pub(crate) fn of_objects(objects: Vec<(String, Map)>) -> Result<Self> {
        let mut columns = ColumnNames::default();
        for (place, cells) in &objects {
            columns.add(cells.keys()).within(place)?;
        }
        let row = |(place, cells)| Row::new(place, Cells::Json(cells));
        Ok(Self {
            origin: String::new(),
            digest: Digest::of(""),
            legacy_encoding: None,
            rows: objects.into_iter().map(row).collect(),
            columns,
            is_spaced: false,
        })
    }

    /// Appends another file's rows, adding that file's name to their places.
    pub(crate) fn append(&mut self, other: Self) -> Result<()> {
        let place = |row: Row| Row { place: format!("{} of {}", row.place, other.origin), ..row };
        self.rows.extend(other.rows.into_iter().map(place));
        self.columns.add(other.columns.iter()).within(&other.origin)
    }

    /// Adds to each row the cells that `further` computes from it.
    pub(crate) fn derive(&mut self, further: impl Fn(&Map) -> Result<Map>) -> Result<()> {
        let own: Vec<String> = self.columns.iter().map(str::to_owned).collect();
        for row in &mut self.rows {
            let cell = |column| Some((column, row.get(column)?.into_owned()));
            let mut cells: Map = own.iter().map(String::as_str).filter_map(cell).collect();
            for (column, value) in further(&cells).within(&row.place)?.iter() {
                self.columns.add([column])?;
                cells.insert(column, value.clone());
            }
            row.cells = Cells::Json(cells);
        }
        Ok(())
    }

    /// Fails if it is unclear where the text of a cell begins.
    pub(crate) fn check_text(&self) -> Result<()> {
        ensure!(
            !self.is_spaced, "the header has a space after each delimiter, so a space before a text may or may not be part of it";
            hint: "remove those spaces: from the header alone if the texts are as they should be, and otherwise from every line"
        );
        Ok(())
    }

    /// Whether the table has a column of this name, in any case or spacing.
    pub fn has_column(&self, name: &str) -> bool {
        self.column(name).is_ok()
    }

    /// A row's values for these columns, or for these keys of a `metadata` object. Blanks are left out.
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
            _ => bail!("there is no column `{name}`; the columns are {}", listed(self.columns())),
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
            (Some(name), _) => {
                self.column(name).map(Some).hint(format_args!("check `{}`", role.flag()))
            }
            (None, []) => Ok(None),
            (None, [only]) => Ok(Some(only)),
            (None, several) => Err(error!(
                "the columns {} could each be meant", listed(several);
                hint: "choose one with `{}`", role.flag()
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
        self.columns.iter()
    }

    /// The columns with one of these names, in any case or spacing.
    pub(crate) fn find(&self, names: &[&str]) -> Vec<&str> {
        self.columns.like(names)
    }
}

/// What a column of a table is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnRole {
    Id,
    Input,
    Expected,
    Output,
    Image,
}

impl ColumnRole {
    /// The flag that names such a column.
    pub(crate) fn flag(self) -> &'static str {
        match self {
            Self::Id => "--id-field",
            Self::Input => "--input-field",
            Self::Expected => "--expected-field",
            Self::Output => "--output-field",
            Self::Image => "--image-field",
        }
    }
}
