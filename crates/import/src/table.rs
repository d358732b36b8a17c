//! A file of rows with named columns: JSON Lines, or one JSON array of objects.

use std::collections::BTreeSet;
use std::path::Path;

use pairproof_canon::files::{self, MIB};
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::text::listed;
use pairproof_canon::{Context, Result, bail, ensure, error};

use crate::decode::decode;

const FILE_LIMIT: u64 = 128 * MIB;
const FORMAT_HINT: &str = r#"write one JSON object a line: {"prompt": "…", "expected": "…"}"#;

/// The rows of a user's file.
#[derive(Debug)]
pub struct Table {
    /// The file, for messages.
    pub(crate) origin: String,
    pub(crate) rows: Vec<Row>,
    columns: BTreeSet<String>,
}

#[derive(Debug)]
pub(crate) struct Row {
    /// `line 3` or `item 3`.
    pub(crate) place: String,
    pub(crate) cells: Map,
}

impl Table {
    /// Reads up to `max_rows` rows of a file.
    pub fn load(path: &Path, max_rows: usize) -> Result<Self> {
        Self::parse(&files::read(path, FILE_LIMIT)?, &path.display().to_string(), max_rows)
    }

    /// Reads up to `max_rows` rows of a file that messages call `origin`.
    pub fn parse(bytes: &[u8], origin: &str, max_rows: usize) -> Result<Self> {
        let rows = decode(bytes).and_then(|text| rows(&text, max_rows)).within(origin)?;
        ensure!(!rows.is_empty(), "{origin}: there are no records"; hint: "{FORMAT_HINT}");
        let columns: BTreeSet<&str> = rows.iter().flat_map(|row| row.cells.keys()).collect();
        let columns = columns.into_iter().map(str::to_owned).collect();
        Ok(Self { origin: origin.to_owned(), rows, columns })
    }

    /// The column of this name; failing that, the only one that differs in case or spacing.
    pub(crate) fn column(&self, name: &str) -> Result<&str> {
        match self.find(&[name])[..] {
            [only] => Ok(only),
            _ if let Some(exact) = self.columns.get(name) => Ok(exact),
            _ => bail!("there is no column `{name}`; the columns are {}", listed(&self.columns)),
        }
    }

    /// The column that `flag` named, or else the only one with a usual name, if there is one.
    pub(crate) fn choose(
        &self,
        named: Option<&str>,
        usual: &[&str],
        flag: &str,
    ) -> Result<Option<&str>> {
        match (named, &self.find(usual)[..]) {
            (Some(name), _) => self.column(name).map(Some).hint(format_args!("check `{flag}`")),
            (None, []) => Ok(None),
            (None, [only]) => Ok(Some(only)),
            (None, several) => Err(error!(
                "the columns {} could each be meant", listed(several);
                hint: "choose one with `{flag}`"
            )),
        }
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(String::as_str)
    }

    fn find(&self, names: &[&str]) -> Vec<&str> {
        let loose = |name: &str| name.trim().to_lowercase().replace([' ', '-'], "_");
        self.columns()
            .filter(|column| names.iter().any(|name| loose(name) == loose(column)))
            .collect()
    }
}

fn rows(text: &str, max_rows: usize) -> Result<Vec<Row>> {
    if text.trim_start().starts_with('[') {
        let items: Vec<Map> = json::from_slice(text.as_bytes()).hint(FORMAT_HINT)?;
        let row = |(number, cells)| Row { place: format!("item {number}"), cells };
        return Ok((1_usize..).zip(items).take(max_rows).map(row).collect());
    }
    // A byte-order mark starts a line wherever files were joined; old editors end on Ctrl-Z.
    let is_padding = |letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\x1a');
    let lines = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    let lines = (1..).zip(lines.map(|line| line.trim_matches(is_padding)));
    let row = |(number, line): (usize, &str)| match json::from_slice::<Map<Value>>(line.as_bytes())
    {
        Ok(cells) => Ok(Row { place: format!("line {number}"), cells }),
        Err(fault) => Err(fault.on_line(number, line.as_bytes()).with_hint(FORMAT_HINT)),
    };
    lines.filter(|(_, line)| !line.is_empty()).take(max_rows).map(row).collect()
}
