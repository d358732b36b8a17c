//! Columns that Jinja expressions compute from a row's other cells.

use std::cell::RefCell;
use std::collections::BTreeMap;

use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use pairproof_canon::json::{self, Map};
use pairproof_canon::{Context, Error, Result, ensure};
use regex::Regex;

use crate::table::Table;

/// The step limit of one expression: far more than cleaning a row takes.
const FUEL: u64 = 100_000;

pub(super) fn apply(columns: &BTreeMap<String, String>, table: &mut Table) -> Result<()> {
    if columns.is_empty() {
        return Ok(());
    }
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.add_filter("regex_replace", regex_replace);
    let place = |name: &str| format!("the computed column `{name}`");
    let mut expressions = Vec::new();
    for (name, source) in columns {
        let expression = environment.compile_expression(source).map_err(Error::new);
        expressions.push((name, expression.within(place(name))?));
    }
    table.derive(|cells| {
        // minijinja's values are made by way of serde_json, whose numbers it knows.
        let row: serde_json::Value = json::convert(cells)?;
        let mut further = Map::default();
        for (name, expression) in &expressions {
            let value = expression.eval(Serde(&row)).map_err(Error::new).and_then(|value| {
                ensure!(!value.is_undefined(), "it has no value");
                json::convert(&value)
            });
            further
                .insert(*name, value.within(place(name)).hint("check the columns that it names")?);
        }
        Ok(further)
    })
}

fn regex_replace(text: &str, pattern: &str, with: &str) -> Result<String, minijinja::Error> {
    thread_local! {
        /// The last pattern, kept because compiling it takes far longer than applying it to a cell.
        static LAST: RefCell<Option<Regex>> = const { RefCell::new(None) };
    }
    let last = LAST.take().filter(|regex| regex.as_str() == pattern);
    let regex = last
        .map_or_else(|| Regex::new(pattern), Ok)
        .map_err(|cause| minijinja::Error::new(ErrorKind::InvalidOperation, cause.to_string()))?;
    let replaced = regex.replace_all(text, with).into_owned();
    LAST.set(Some(regex));
    Ok(replaced)
}
