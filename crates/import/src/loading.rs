//! Reading a table from a file: CSV, TSV, JSON, Parquet or a workbook, compressed or not.

use std::io::Read;
use std::path::Path;

use pairproof_canon::files::{self, MIB};
use pairproof_canon::{Context, Digest, Result, ensure};

use crate::clean::Clean;
use crate::decode::{Decoded, decode};
use crate::spelling::is_padding;
use crate::table::Table;
use crate::unpack::{self, TABLE_LIMIT, unpacked_name};
use crate::{delimited, json_rows, parquet_rows, plain_text, workbook};

/// The largest file of a table.
pub const FILE_LIMIT: u64 = 128 * MIB;

/// How a table is read.
#[derive(Clone, Debug)]
pub struct TableOptions<'a> {
    /// Column names, one of which marks the header.
    pub(crate) header_names: Vec<&'a str>,
    pub(crate) max_rows: usize,
    pub(crate) encoding: Option<&'a str>,
    /// Whether `NaN` is read as null, and half of a surrogate pair as U+FFFD.
    pub(crate) mends_json: bool,
    /// Whether a text file that holds no table is one row, with the column `text`.
    pub(crate) takes_text: bool,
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
        let mut table =
            Self::of_objects(json_rows::rows(text, &options.header_names, options.max_rows)?);
        let has = |column: &str| table.columns.contains(column);
        let marks = ["tools", "response_format", "body", "request", "request_body"];
        if marks.into_iter().any(has) || (has("model") && has("messages")) {
            let sources = json_rows::sources(text);
            table.rows.iter_mut().zip(sources).for_each(|(row, it)| row.source = Some(it.into()));
        }
        Ok(table)
    }
}
