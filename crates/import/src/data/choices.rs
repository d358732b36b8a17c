//! Multiple-choice questions: which columns hold the choices, and which choice is right.

use pairproof_canon::json::Value;
use pairproof_canon::text::{counted, listed, quoted};
use pairproof_canon::{Context, Result, bail, ensure, error};

use super::DataOptions;
use super::right_choice::{Format, Offered};
use crate::field::Field;
use crate::names::EXPECTED_COLUMNS;
use crate::row::Row;
use crate::spelling::loose;
use crate::table::{ColumnRole, Table};
use crate::template::letter;

const LISTS: [&str; 3] = ["choices", "options", "endings"];
/// What precedes the letter or number in the name of one choice's column.
const STEMS: [&str; 7] = ["", "choice", "option", "ending", "sol", "op", "answer"];
const ANSWERS: [&[&str]; 3] = [
    &EXPECTED_COLUMNS,
    &["answerkey", "answer_key", "answer_index", "answer_idx", "correct_answer", "gold"],
    &["label", "correct"],
];
/// One choice for each letter from A to Z.
const MOST_CHOICES: usize = 26;

/// Where a table has its choices.
pub(super) enum Source {
    List(Field),
    Columns(Vec<Field>),
}

pub(super) struct Choices {
    pub(super) source: Source,
    pub(super) answer: Field,
    pub(super) format: Format,
}

pub(super) fn may_have(table: &Table, options: &DataOptions) -> bool {
    options.choices_field.is_some() || Source::usual(table).is_some()
}

impl Source {
    /// The columns that the caller named, or else those with usual names.
    pub(super) fn find(table: &Table, options: &DataOptions) -> Result<Option<Self>> {
        let Some(named) = &options.choices_field else { return Ok(Self::usual(table)) };
        let source = match Field::parse(named, table) {
            Err(_) if named.contains(',') => {
                let columns = named.split(',').map(|name| Field::parse(name.trim(), table));
                columns.collect::<Result<_>>().map(Self::Columns)
            }
            list => list.map(Self::List),
        };
        source.map(Some).hint("check `--choices-field`")
    }

    fn usual(table: &Table) -> Option<Self> {
        let list = LISTS.iter().find_map(|name| table.column(name).ok());
        let series = |stem: &str, mark: &dyn Fn(usize) -> String| {
            let column = |index| {
                let wanted = format!("{stem}{}", mark(index)).to_lowercase();
                table.columns().find(|name| loose(name).replace('_', "") == wanted)
            };
            let columns: Vec<_> = (0..MOST_CHOICES).map_while(column).map(Field::column).collect();
            (columns.len() >= 2).then_some(Self::Columns(columns))
        };
        let of_stem = |stem: &str| {
            let numbered = |first: usize| series(stem, &|index| (first + index).to_string());
            series(stem, &letter).or_else(|| numbered(0)).or_else(|| numbered(1))
        };
        list.map(|name| Self::List(Field::column(name)))
            .or_else(|| STEMS.into_iter().find_map(of_stem))
    }

    pub(super) fn fields(&self) -> &[Field] {
        match self {
            Self::List(field) => std::slice::from_ref(field),
            Self::Columns(fields) => fields,
        }
    }

    fn looks_like_choices(&self, row: &Row, is_readable: bool) -> bool {
        match self {
            Self::List(field) => {
                is_readable || field.structure(row).is_ok_and(|it| matches!(*it, Value::Array(_)))
            }
            // Two columns such as `a` and `b` are too easily something else.
            Self::Columns(fields) => fields.len() > 2,
        }
    }

    fn offered(&self, row: &Row, answer: &Field) -> Result<Offered> {
        let (texts, labels) = match self {
            Self::List(field) => list(field, &*field.structure(row)?)?,
            Self::Columns(fields) => {
                let is_blank = |field: &Field| {
                    field
                        .value(row)
                        .map_or(true, |it| *it == Value::Null || it.as_str() == Some(""))
                };
                // A question with fewer choices leaves the last columns blank.
                let count =
                    fields.iter().rposition(|field| !is_blank(field)).map_or(0, |at| at + 1);
                let texts = fields[..count].iter().map(|field| field.text(row, false));
                (texts.collect::<Result<_>>()?, Vec::new())
            }
        };
        ensure!(
            (2..=MOST_CHOICES).contains(&texts.len()),
            "it has {}, and a question takes 2 to {MOST_CHOICES}", counted(texts.len(), "choice");
            hint: "correct or remove the row"
        );
        Ok(Offered { texts, labels, answer: answer.text(row, true)? })
    }
}

impl Choices {
    /// Finds the answer column and its format. Unless `required`, gives `None` if most rows name no choice.
    pub(super) fn new(
        source: Source,
        table: &Table,
        options: &DataOptions,
        required: bool,
    ) -> Result<Option<Self>> {
        let answer = match &options.expected_field {
            Some(name) => Field::parse(name, table).hint("check `--expected-field`")?,
            None => match table.choose_first(None, &ANSWERS, ColumnRole::Expected)? {
                Some(column) => Field::column(column),
                None if required => bail!(
                    "no column says which choice is right; the columns are {}", listed(table.columns());
                    hint: "choose one with `--expected-field`"
                ),
                None => return Ok(None),
            },
        };
        if let Some(name) = &options.answer_format {
            return Ok(Some(Self { source, answer, format: Format::named(name)? }));
        }
        let all: Vec<_> = table.rows.iter().map(|row| source.offered(row, &answer)).collect();
        let rows: Vec<&Offered> = all.iter().flatten().collect();
        let counts_from_0 = matches!(&source, Source::Columns(it) if it[0].column.ends_with('0'));
        let likeliest = Format::likeliest(&rows, counts_from_0);
        // A number or a letter beside choices must not be scored as text, even if it names none of them
        // or they cannot be read.
        let is_mark = |text: String| text.trim().len() == 1 || text.trim().parse::<f64>().is_ok();
        let marked = table.rows.iter().zip(&all).filter(|(row, offered)| {
            source.looks_like_choices(row, offered.is_ok())
                && answer.text(row, true).is_ok_and(is_mark)
        });
        if !required && 2 * likeliest[0].1 < all.len() && 2 * marked.count() < all.len() {
            return Ok(None);
        }
        let formats: Vec<Format> = likeliest.iter().map(|(format, _)| *format).collect();
        let format = match likeliest[0].1 == rows.len() {
            true => Format::settle(&formats, &rows, &answer.to_string())?,
            // The first row that does not fit is refused when it is read.
            false => formats[0],
        };
        Ok(Some(Self { source, answer, format }))
    }

    /// A row's choices, and the index of the right one.
    pub(super) fn of(&self, row: &Row) -> Result<(Vec<String>, usize)> {
        let offered = self.source.offered(row, &self.answer)?;
        let right = self.format.find(&offered).ok_or_else(|| {
            error!(
                "the answer {} is not {} among its {}",
                quoted(&offered.answer), self.format.words(), counted(offered.texts.len(), "choice");
                hint: "correct or remove the row; test sets are often published without their answers"
            )
        })?;
        Ok((offered.texts, right))
    }
}

/// The texts and labels in a list of texts or of `{label, text}`, in one such object of two lists,
/// or in an object from labels to texts.
fn list(field: &Field, value: &Value) -> Result<(Vec<String>, Vec<String>)> {
    let (texts, labels): (Vec<&Value>, Vec<Value>) = match (value, value.get("text")) {
        (Value::Array(items), _) => (
            items.iter().map(|item| item.get("text").unwrap_or(item)).collect(),
            items.iter().filter_map(|item| item.get("label").cloned()).collect(),
        ),
        (_, Some(Value::Array(texts))) => match value.get("label") {
            Some(Value::Array(labels)) => (texts.iter().collect(), labels.clone()),
            _ => (texts.iter().collect(), Vec::new()),
        },
        (Value::Object(entries), _) => {
            let filled = entries.iter().filter(|(_, text)| **text != Value::Null);
            filled.map(|(label, text)| (text, Value::from(label))).unzip()
        }
        _ => bail!(
            "the column `{field}` holds {}, and no list of choices", value.kind();
            hint: r#"write a list such as ["yes", "no"], or give each choice a column: A, B, C and so on"#
        ),
    };
    let text = |value: &Value| field.text_of(value, false);
    let labels = labels.iter().map(text).collect::<Result<_>>()?;
    Ok((texts.into_iter().map(text).collect::<Result<_>>()?, labels))
}
