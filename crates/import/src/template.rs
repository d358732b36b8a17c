//! Text with `{column}` placeholders.

use pairproof_canon::json::{self, Value};
use pairproof_canon::{Result, bail, error};

use crate::table::{Row, Table};

const BRACE_HINT: &str = "write `{{` and `}}` for braces that are part of the text";

/// Reads `\n` as a line break and `\\` as a backslash, since shells make the former hard to type.
pub fn unescape(text: &str) -> String {
    text.split(r"\\").map(|part| part.replace(r"\n", "\n")).collect::<Vec<_>>().join(r"\")
}

pub(crate) struct Template(Vec<Part>);

enum Part {
    Text(String),
    Column(String),
}

impl Template {
    /// One column, verbatim.
    pub(crate) fn column(name: &str) -> Self {
        Self(vec![Part::Column(name.to_owned())])
    }

    pub(crate) fn parse(source: &str, table: &Table) -> Result<Self> {
        let (mut parts, mut rest) = (Vec::new(), source);
        while let Some(at) = rest.find(['{', '}']) {
            parts.push(Part::Text(rest[..at].to_owned()));
            let (brace, after) = rest[at..].split_at(1);
            rest = match (after.strip_prefix(brace), after.split_once('}')) {
                (Some(after), _) => {
                    parts.push(Part::Text(brace.to_owned()));
                    after
                }
                (None, Some((name, after))) if brace == "{" => {
                    let column = table.column(name).map_err(|error| error.with_hint(BRACE_HINT))?;
                    parts.push(Part::Column(column.to_owned()));
                    after
                }
                _ => bail!("a `{brace}` has no partner"; hint: "{BRACE_HINT}"),
            };
        }
        parts.push(Part::Text(rest.to_owned()));
        Ok(Self(parts))
    }

    pub(crate) fn has_columns(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Column(_)))
    }

    /// `structured` lets fractions, arrays and objects stand as their JSON text.
    pub(crate) fn render(&self, row: &Row, structured: bool) -> Result<String> {
        let text = |part: &Part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Column(name) => cell(row, name, structured),
        };
        self.0.iter().map(text).collect()
    }
}

/// A cell as text. Integers and booleans are spelled as in JSON.
pub(crate) fn cell(row: &Row, column: &str, structured: bool) -> Result<String> {
    match row.get(column).as_deref() {
        None => Err(error!("the column `{column}` is missing")),
        Some(Value::String(text)) => Ok(text.clone()),
        // Whether the file said 1.5 or 1.50 decides the score, and reading it as a number has lost that.
        Some(Value::Number(number)) if !number.is_integer() && !structured => Err(error!(
            "the column `{column}` holds the number {number}, whose spelling is not kept";
            hint: "write it in quotes, spelled as the model should"
        )),
        Some(value @ (Value::Number(_) | Value::Bool(_))) => json::to_string(value),
        Some(value @ (Value::Array(_) | Value::Object(_))) if structured => json::to_string(value),
        Some(other) => Err(error!("the column `{column}` holds {}, not text", other.kind())),
    }
}
