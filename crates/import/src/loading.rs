//! Reading a table from a file: CSV, TSV, JSON, Parquet or a workbook, compressed or not.

use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use pairproof_canon::json::Map;
use pairproof_canon::{Context, Digest, Error, Result, error};

use crate::clean::Clean;
use crate::decode::{Decoded, decode};
use crate::file::{Contents, TableFile};
use crate::json_extent::{self, Extent};
use crate::room::{self, MAX_CELLS, Room};
use crate::spelling::is_padding;
use crate::table::Table;
use crate::unpack::unpacked_name;
use crate::{delimited, json_rows, parquet_rows, plain_text, workbook};

/// How a table is read.
#[derive(Clone, Debug)]
pub struct TableOptions<'a> {
    /// Column names, one of which marks the header.
    pub(crate) header_names: Vec<&'a str>,
    pub(crate) encoding: Option<&'a str>,
    /// Whether `NaN` is read as null, and half of a surrogate pair as U+FFFD.
    pub(crate) mends_json: bool,
    /// Whether a text file that holds no table is one row, with the column `text`.
    pub(crate) takes_text: bool,
}

impl Table {
    /// Reads a file that messages call `origin`, or standard input for `-`.
    pub fn load(path: &Path, origin: &str, options: &TableOptions<'_>) -> Result<Self> {
        Self::parse(&TableFile::open(path, origin)?, options)
    }

    /// Reads all rows of a file.
    pub fn parse(file: &TableFile, options: &TableOptions<'_>) -> Result<Self> {
        let table = Self::read(file, options, &mut Room::for_all())?;
        Ok(Self { digest: Digest::of(&file.bytes), ..table })
    }

    /// Reads the rows of a file that fit the room. The digest is left out.
    pub(crate) fn read(
        file: &TableFile,
        options: &TableOptions<'_>,
        room: &mut Room,
    ) -> Result<Self> {
        let table = Self::unpack(file, options, room).within(&file.name)?;
        if table.rows.is_empty() {
            let empty = error!("there are no records"; hint: "write a header and a row for each record as CSV, or one JSON object a line");
            return Err(room.excess.clone().unwrap_or(empty).within(&file.name));
        }
        Ok(Self { origin: file.name.clone(), ..table })
    }

    fn unpack(file: &TableFile, options: &TableOptions<'_>, room: &mut Room) -> Result<Self> {
        // Parquet has its index at its end, so its first rows need the file and not the file's start.
        let is_parquet = file.bytes.starts_with(parquet_rows::MAGIC);
        if let Some(larger) = file.larger.as_ref().filter(|_| is_parquet && room.takes_start()) {
            return Self::of_rows(parquet_rows::rows(larger.try_clone()?, room)?, room);
        }
        let Contents { bytes, is_cut } = file.contents(room)?;
        let is_binary =
            [parquet_rows::MAGIC, workbook::MAGIC].iter().any(|it| bytes.starts_with(it));
        if let Some(excess) = room.excess.clone().filter(|_| is_binary && is_cut) {
            Err(Error::new(excess.message()).with_hint("save it as CSV, as JSON Lines or as a plain Parquet file, whose first rows can be read alone"))
        } else if bytes.starts_with(parquet_rows::MAGIC) {
            Self::of_rows(parquet_rows::rows(Bytes::from(bytes.into_owned()), room)?, room)
        } else if is_binary {
            Self::of_rows(workbook::rows(&bytes, &options.header_names, room)?, room)
        } else {
            let extension =
                unpacked_name(&file.name).rsplit_once('.').map(|(_, it)| it.to_lowercase());
            Self::of_text(
                &Contents { bytes, is_cut },
                &extension.unwrap_or_default(),
                options,
                room,
            )
        }
    }

    /// A table of these rows, unless one of them has too much text. As in CSV, a missing cell counts as one.
    fn of_rows(objects: Vec<(String, Map)>, room: &mut Room) -> Result<Self> {
        let mut table = Self::of_objects(objects)?;
        for row in &table.rows {
            room::check_row_bytes(row.text_bytes()).within(&row.place)?;
        }
        let width = table.columns().count();
        if let Err(excess) = room::check_size(0, width * table.rows.len()) {
            room.exceed(excess)?;
            table.rows.truncate(MAX_CELLS / width);
        }
        Ok(table)
    }

    fn of_text(
        contents: &Contents<'_>,
        extension: &str,
        options: &TableOptions<'_>,
        room: &mut Room,
    ) -> Result<Self> {
        let Contents { ref bytes, is_cut } = *contents;
        let Decoded { text, legacy_encoding } = decode(bytes, options.encoding, is_cut)?;
        let mut start = text.chars().filter(|letter| !is_padding(*letter));
        let is_json = matches!(extension, "json" | "jsonl" | "ndjson")
            || matches!(
                (start.next(), start.next()),
                (Some('{'), Some('"')) | (Some('['), Some('{' | ']'))
            );
        let table = match is_json {
            // JSON is Unicode by definition, so other bytes are damage unless the user says otherwise.
            true if legacy_encoding.is_some() && options.encoding.is_none() => {
                Self::of_json(&decode(bytes, Some("utf-8"), is_cut)?.text, is_cut, options, room)?
            }
            true => Self::of_json(&text, is_cut, options, room)?,
            false if options.takes_text && plain_text::is_prose(&text, extension) => {
                Self::of_objects(plain_text::rows(&text, room)?)?
            }
            false => {
                let (names, rows) = delimited::rows(&text, is_cut, &options.header_names, room)?;
                let is_spaced = names.len() > 1 && names[1..].iter().all(|it| it.starts_with(' '));
                let mut table = Self { rows, is_spaced, ..Self::of_objects(Vec::new())? };
                table
                    .columns
                    .add(names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()))?;
                table
            }
        };
        Ok(Self { legacy_encoding, ..table })
    }

    fn of_json(
        text: &str,
        is_cut: bool,
        options: &TableOptions<'_>,
        room: &mut Room,
    ) -> Result<Self> {
        let extent = json_extent::of(text, is_cut, room)?;
        let text = match &extent {
            Extent::Lines(text) | Extent::Object(text) => *text,
            Extent::Array(text) => text,
        };
        let mut mended = String::new();
        if options.mends_json {
            Clean::new(text.as_bytes(), &|| true).read_to_string(&mut mended)?;
        }
        let text = if options.mends_json { &mended } else { text };
        let mut rows = match extent {
            Extent::Lines(_) => json_rows::of_lines(text)?,
            _ => json_rows::of_document(text, &options.header_names)?,
        };
        if let Extent::Object(_) = extent {
            room.keep_fitting(&mut rows, |(_, cells)| cells.len())?;
        }
        let mut table = Self::of_rows(rows, room)?;
        let has = |column: &str| table.columns.get(column).is_some();
        let marks = ["tools", "response_format", "body", "request", "request_body"];
        if marks.into_iter().any(has) || (has("model") && has("messages")) {
            let sources = json_rows::sources(text);
            table.rows.iter_mut().zip(sources).for_each(|(row, it)| row.source = Some(it.into()));
        }
        Ok(table)
    }
}
