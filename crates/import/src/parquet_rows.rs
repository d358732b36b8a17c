//! Parquet files.

use bytes::Bytes;
use pairproof_canon::files::{self, MIB};
use pairproof_canon::json::{Map, Number, Value};
use pairproof_canon::{Context, Error, Result, ensure};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::record::{self, Field};

use crate::guarded;
use crate::unpack::Budget;

pub(crate) const MAGIC: &[u8] = b"PAR1";

const FORMAT: &str = "Parquet file";
const FOOTER_LIMIT: u64 = 8 * MIB;
/// Ample stack for the library, which reads a schema by recursion before its depth can be checked.
const STACK_PER_FOOTER_BYTE: usize = 256;
const MAX_DEPTH: usize = 32;
/// The bytes that a value counts as against the budget, apart from its text.
const VALUE_BYTES: usize = 8;
/// Where pandas puts an index without a name.
const INDEX_PREFIX: &str = "__index_level_";

/// The place and the cells of each of the first rows.
pub(crate) fn rows(bytes: &[u8], most: usize) -> Result<Vec<(String, Map)>> {
    let footer = bytes.strip_suffix(MAGIC).and_then(<[u8]>::last_chunk);
    let footer = footer.ok_or_else(|| guarded::damaged(FORMAT, "its end is missing"))?;
    let footer = u32::from_le_bytes(*footer);
    files::check_size(footer.into(), FOOTER_LIMIT).within("its footer")?;
    guarded::read(FORMAT, footer as usize * STACK_PER_FOOTER_BYTE, || read(bytes, most))
}

fn read(bytes: &[u8], most: usize) -> Result<Vec<(String, Map)>> {
    let file = SerializedFileReader::new(Bytes::copy_from_slice(bytes)).map_err(damaged)?;
    let columns = file.metadata().file_metadata().schema_descr().columns();
    ensure!(
        columns.iter().all(|column| column.path().parts().len() <= MAX_DEPTH),
        "its columns are nested more than {MAX_DEPTH} deep"
    );
    let mut rows = Vec::new();
    let mut pages = Budget::default();
    let mut cells = Budget::default();
    for index in 0..file.num_row_groups() {
        if rows.len() == most {
            break;
        }
        let group = file.get_row_group(index).map_err(damaged)?;
        measure(&*group, &mut pages)?;
        for row in group.get_row_iter(None).map_err(damaged)?.take(most - rows.len()) {
            let row = object(&row.map_err(damaged)?, &mut cells)?;
            rows.push((format!("row {}", rows.len() + 1), row));
        }
    }
    Ok(rows)
}

/// The sizes in the footer may lie, so the pages are counted before any row is built from them.
fn measure(group: &dyn RowGroupReader, budget: &mut Budget) -> Result<()> {
    for column in 0..group.num_columns() {
        for page in group.get_column_page_reader(column).map_err(damaged)? {
            let page = page.map_err(damaged)?;
            budget.spend(page.buffer().len().max(page.num_values() as usize * VALUE_BYTES))?;
        }
    }
    Ok(())
}

fn object(row: &record::Row, budget: &mut Budget) -> Result<Map> {
    let mut cells = Map::default();
    for (name, field) in row.get_column_iter().filter(|(name, _)| !name.starts_with(INDEX_PREFIX)) {
        budget.spend(name.len())?;
        let is_new = cells.insert(name, value(field, budget)?).is_none();
        ensure!(is_new, "two columns are named `{name}`"; hint: "rename or remove one");
    }
    Ok(cells)
}

fn value(field: &Field, budget: &mut Budget) -> Result<Value> {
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
