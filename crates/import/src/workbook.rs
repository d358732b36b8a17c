//! Excel workbooks.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use pairproof_canon::json::{Map, Number, Value};
use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Context, Error, Result, bail, ensure};

use crate::delimited::TITLE_LINES;
use crate::room::{self, Room};
use crate::spelling::{loose, text};
use crate::unpack::{Budget, TABLE_LIMIT};
use crate::{MAX_ROWS, guarded};

pub(crate) const MAGIC: &[u8] = b"PK\x03\x04";

const FORMAT: &str = ".xlsx workbook";
/// The bytes that a cell counts as against the budget, apart from its text.
const CELL_BYTES: usize = 8;
/// Every whole number below this is exact in a cell.
const EXACT: f64 = 1e15;

/// The cells that are not blank, by row and then by column.
type Grid = BTreeMap<u32, BTreeMap<u32, Value>>;

/// The place and the cells of each of the first rows, in the one sheet that can be meant. The
/// header is the first row that has one of the `header_names`.
pub(crate) fn rows(
    bytes: &[u8],
    header_names: &[&str],
    room: &mut Room,
) -> Result<Vec<(String, Map)>> {
    let most = room.rows_wanted().min(MAX_ROWS + 1);
    let known: Vec<String> = header_names.iter().map(|name| loose(name)).collect();
    let is_known = |cell: &Value| cell.as_str().is_some_and(|name| known.contains(&loose(name)));
    let mut sheets = guarded::read(FORMAT, 0, || sheets(bytes, most.saturating_add(TITLE_LINES)))?;
    let has_header =
        |grid: &Grid| grid.values().take(TITLE_LINES).any(|row| row.values().any(is_known));
    if sheets.iter().any(|(_, grid)| has_header(grid)) {
        sheets.retain(|(_, grid)| has_header(grid));
    }
    ensure!(
        sheets.len() <= 1, "the sheets {} could each be meant", listed(sheets.iter().map(|(name, _)| name));
        hint: "save the one that you mean as a file of its own"
    );
    let Some((name, grid)) = sheets.pop() else { return Ok(Vec::new()) };
    let candidates = grid.iter().take(TITLE_LINES);
    let header = candidates.min_by_key(|(_, row)| (!row.values().any(is_known), row.len() < 2));
    let header = header.map_or(0, |(number, _)| *number);
    beneath(grid, header, room).within(format_args!("sheet {}", quoted(&name)))
}

/// The first rows of each visible sheet that has any.
fn sheets(bytes: &[u8], most: usize) -> Result<Vec<(String, Grid)>> {
    check_inflation(bytes)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let budget = Budget::default();
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.visible != SheetVisible::Visible || sheet.typ != SheetType::WorkSheet {
            continue;
        }
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
        let mut grid = Grid::new();
        while let Some(cell) = cells.next_cell().map_err(damaged)?.filter(|_| grid.len() <= most) {
            if let Some(value) = value(cell.get_value()) {
                budget.spend(CELL_BYTES + value.as_str().map_or(0, str::len))?;
                let (row, column) = cell.get_position();
                grid.entry(row).or_default().insert(column, value);
            }
        }
        let is_blank = |cell: &Value| cell.as_str().is_some_and(|text| text.trim().is_empty());
        grid.retain(|_, row| !row.values().all(is_blank));
        sheets.extend((!grid.is_empty()).then_some((sheet.name, grid)));
    }
    Ok(sheets)
}

/// The sizes that an archive states may lie, so its members are inflated and counted.
fn check_inflation(bytes: &[u8]) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let budget = Budget::default();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(damaged)?.take(TABLE_LIMIT + 1);
        budget.spend(io::copy(&mut member, &mut io::sink()).map_err(damaged)? as usize)?;
    }
    Ok(())
}

/// The rows under a header. As in CSV, a blank cell is empty text.
fn beneath(mut grid: Grid, header: u32, room: &mut Room) -> Result<Vec<(String, Map)>> {
    let mut columns = BTreeMap::new();
    for (column, cell) in grid.remove(&header).unwrap_or_default() {
        let name = text(&cell).unwrap_or_default().trim().to_owned();
        if !name.is_empty() && columns.insert(name.clone(), column).is_some() {
            bail!("two columns are named {}", quoted(&name); hint: "rename or remove one");
        }
    }
    room::check_columns(columns.len())?;
    let mut rows = Vec::from_iter(grid.split_off(&header));
    room.keep_fitting(&mut rows, |_| columns.len())?;
    let width: usize = columns.keys().map(|name| name.len() + CELL_BYTES).sum();
    Budget::default().spend(width.saturating_mul(rows.len()))?;
    let row = |(number, mut cells): (u32, BTreeMap<u32, Value>)| {
        let named = columns.iter().map(|(name, at)| (name, cells.remove(at).unwrap_or("".into())));
        (format!("row {}", u64::from(number) + 1), named.collect())
    };
    Ok(rows.into_iter().map(row).collect())
}

fn value(cell: &DataRef<'_>) -> Option<Value> {
    Some(match cell {
        DataRef::Empty => return None,
        DataRef::Int(integer) => Value::Number(Number::Integer(*integer)),
        DataRef::Float(number) if number.fract() == 0.0 && number.abs() < EXACT => {
            Value::Number(Number::Integer(*number as i64))
        }
        DataRef::Float(number) if number.is_finite() => Value::Number((*number).into()),
        DataRef::Float(_) => Value::Null,
        DataRef::Bool(value) => Value::Bool(*value),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.as_str().into()
        }
        DataRef::DateTime(moment) => Value::String(iso_text(moment)),
        DataRef::Error(error) => Value::String(error.to_string()),
    })
}

fn iso_text(moment: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second) {
        (0, 0, 0) => date,
        _ => format!("{date} {hour:02}:{minute:02}:{second:02}"),
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    guarded::damaged(FORMAT, cause)
}
