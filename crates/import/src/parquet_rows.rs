//! Parquet files.

use std::sync::Arc;

use pairproof_canon::files::{self, MIB};
use pairproof_canon::json::{Map, Number, Value};
use pairproof_canon::{Context, Error, Result, ensure};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, RowGroupReader, SerializedFileReader};
use parquet::record::{self, Field};

use crate::guarded;
use crate::parquet_pages::{Counted, VALUE_BYTES};
use crate::room::{self, Room};
use crate::unpack::{self, Budget};

pub(crate) const MAGIC: &[u8] = b"PAR1";

const FORMAT: &str = "Parquet file";
const FOOTER_LIMIT: u64 = 8 * MIB;
/// Ample stack for the library, which reads a schema by recursion before its depth can be checked.
const STACK_PER_FOOTER_BYTE: usize = 256;
const MAX_DEPTH: usize = 32;
/// Where pandas puts an index without a name.
const INDEX_PREFIX: &str = "__index_level_";

/// The place and the cells of each row that fits the room.
pub(crate) fn rows(
    file: impl ChunkReader + 'static,
    room: &mut Room,
) -> Result<Vec<(String, Map)>> {
    let end = file.len().checked_sub(8).and_then(|start| file.get_bytes(start, 8).ok());
    let footer = end.as_ref().and_then(|end| end.strip_suffix(MAGIC)?.last_chunk());
    let footer = footer.ok_or_else(|| guarded::damaged(FORMAT, "its end is missing"))?;
    let footer = u32::from_le_bytes(*footer);
    files::check_size(footer.into(), FOOTER_LIMIT).within("its footer")?;
    guarded::read(FORMAT, footer as usize * STACK_PER_FOOTER_BYTE, || {
        let file = SerializedFileReader::new(file).map_err(damaged)?;
        check_footer(&file, room)?;
        let mut rows = Vec::new();
        let (pages, cells) = (Arc::default(), Budget::default());
        match read(&file, (&pages, &cells), room, &mut rows) {
            Err(_) if pages.is_spent() || cells.is_spent() => room.exceed(unpack::excess()),
            other => other,
        }
        .map(|()| rows)
    })
}

/// Refuses a file whose footer says that it is too large.
fn check_footer(file: &dyn FileReader, room: &mut Room) -> Result<()> {
    let columns = file.metadata().file_metadata().schema_descr().columns();
    room::check_columns(columns.len())?;
    ensure!(
        columns.iter().all(|column| column.path().parts().len() <= MAX_DEPTH),
        "its columns are nested more than {MAX_DEPTH} deep"
    );
    let count = |stated: i64| usize::try_from(stated).unwrap_or(0);
    let chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
    let cells = chunks.map(|chunk| count(chunk.num_values())).fold(0, usize::saturating_add);
    room.foresee(count(file.metadata().file_metadata().num_rows()), cells)
}

/// Adds the file's rows to `rows`. The pages and the cells that are built from them each have a budget.
fn read(
    file: &dyn FileReader,
    (pages, cells): (&Arc<Budget>, &Budget),
    room: &mut Room,
    rows: &mut Vec<(String, Map)>,
) -> Result<()> {
    for index in 0..file.num_row_groups() {
        if room.is_full() {
            break;
        }
        let source = file.get_row_group(index).map_err(damaged)?;
        let group = Counted { source, budget: Arc::clone(pages) };
        for row in group.get_row_iter(None).map_err(damaged)?.take(room.rows_wanted()) {
            let row = object(&row.map_err(damaged)?, cells)?;
            if !room.admits(row.len())? {
                break;
            }
            rows.push((format!("row {}", rows.len() + 1), row));
        }
    }
    Ok(())
}

fn object(row: &record::Row, budget: &Budget) -> Result<Map> {
    let mut cells = Map::default();
    for (name, field) in row.get_column_iter().filter(|(name, _)| !name.starts_with(INDEX_PREFIX)) {
        budget.spend(name.len())?;
        let is_new = cells.insert(name, value(field, budget)?).is_none();
        ensure!(is_new, "two columns are named `{name}`"; hint: "rename or remove one");
    }
    Ok(cells)
}

fn value(field: &Field, budget: &Budget) -> Result<Value> {
    let integer = |integer: i64| Value::Number(Number::Integer(integer));
    let value = match field {
        Field::Null => Value::Null,
        Field::Bool(value) => Value::Bool(*value),
        Field::Byte(value) => integer((*value).into()),
        Field::Short(value) => integer((*value).into()),
        Field::Int(value) => integer((*value).into()),
        Field::Long(value) => integer(*value),
        Field::UByte(value) => integer((*value).into()),
        Field::UShort(value) => integer((*value).into()),
        Field::UInt(value) => integer((*value).into()),
        Field::ULong(value) => Value::Number((*value).into()),
        // Through decimal text, so that 0.85 in 32 bits is 0.85 and not 0.8500000238.
        Field::Float(value) => float(value.to_string().parse().unwrap_or(f64::NAN)),
        Field::Float16(value) => float(value.to_f64()),
        Field::Double(value) => float(*value),
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(bytes) => bytes.as_utf8().map_or(Value::Null, Value::from),
        Field::Group(row) => Value::Object(object(row, budget)?),
        Field::ListInternal(list) => {
            let items = list.elements().iter().map(|item| value(item, budget));
            Value::Array(items.collect::<Result<_>>()?)
        }
        Field::MapInternal(map) => {
            let mut entries = Map::default();
            for (key, item) in map.entries() {
                let name = value(key, budget)?.as_str().map_or(key.to_string(), str::to_owned);
                entries.insert(name, value(item, budget)?);
            }
            Value::Object(entries)
        }
        decimal_or_time => Value::String(decimal_or_time.to_string()),
    };
    budget.spend(VALUE_BYTES + value.as_str().map_or(0, str::len))?;
    Ok(value)
}

/// As in a table of JSON, NaN is no value.
fn float(value: f64) -> Value {
    if value.is_finite() { Value::Number(value.into()) } else { Value::Null }
}

fn damaged(cause: ParquetError) -> Error {
    guarded::damaged(FORMAT, cause)
}
