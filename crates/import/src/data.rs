//! A data set: the prompts that both models are given, and the text expected after each.

use std::collections::HashMap;

use pairproof_canon::json::Map;
use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{ColumnRole, Context, Remedy, Result, bail, ensure, error};

use crate::table::{Row, Table, TableOptions};
use crate::template::{Template, cell};

pub(crate) const PROMPT_COLUMNS: [&str; 3] = ["prompt", "question", "input"];
pub(crate) const EXPECTED_COLUMNS: [&str; 3] = ["expected", "answer", "target"];

/// How a table's rows become examples.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DataOptions {
    /// The column of the prompt, if it has no usual name.
    pub input_field: Option<String>,
    /// The column of the expected text, if it has no usual name.
    pub expected_field: Option<String>,
    /// For results, the column of the model's answer, if it has no usual name.
    pub output_field: Option<String>,
    /// The column of the id, if it is not `id`. Without one, rows are numbered.
    pub id_field: Option<String>,
    /// The column that holds the path of each record's image.
    pub image_field: Option<String>,
    /// For scores, whether a comma marks a fraction and a point thousands, or the other way round.
    pub decimal_comma: Option<bool>,
    /// The files' encoding, such as `windows-1251`. By default it is detected.
    pub encoding: Option<String>,
    /// A template for the prompt, with `{column}` placeholders.
    pub prompt: Option<String>,
    /// A template for the expected text.
    pub target: Option<String>,
    /// How many leading rows are worked examples rather than records.
    pub shots: usize,
    /// The most records to take.
    pub limit: Option<usize>,
}

/// One row, as text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Example {
    /// The file and line, for messages.
    pub place: String,
    /// Unique among the records.
    pub id: String,
    /// What the model is given.
    pub prompt: String,
    /// What should follow.
    pub expected: String,
    /// The path of the image that the prompt is about, as the file has it.
    pub image: Option<String>,
    /// The tags that were asked for, where the row has them.
    pub tags: Map<String>,
}

/// A table's rows, split into worked examples and records.
#[derive(Debug)]
pub struct DataSet {
    /// They precede every prompt, and are not scored.
    pub shots: Vec<Example>,
    /// They are scored.
    pub records: Vec<Example>,
}

impl DataSet {
    /// How up to `max_rows` rows of such a table are read.
    pub fn table_options(options: &DataOptions, max_rows: usize) -> TableOptions<'_> {
        let fields = [
            &options.input_field,
            &options.expected_field,
            &options.id_field,
            &options.image_field,
        ];
        let templates = [&options.prompt, &options.target].into_iter().flatten();
        let header_names = (fields.into_iter().flatten().map(String::as_str))
            .chain(templates.flat_map(|template| template.split(['{', '}']).skip(1).step_by(2)))
            .chain(PROMPT_COLUMNS.into_iter().chain(EXPECTED_COLUMNS).chain(["id"]))
            .filter(|name| !name.is_empty())
            .collect();
        let encoding = options.encoding.as_deref();
        TableOptions { header_names, max_rows, encoding, mends_json: false }
    }

    /// Builds the examples. `tags` are looked up among the columns and in a `metadata` object;
    /// `structured` lets the expected value be a fraction, an array or an object.
    pub fn new(
        table: &Table,
        options: &DataOptions,
        tags: &[&str],
        structured: bool,
    ) -> Result<Self> {
        let layout =
            table.check_text().and_then(|()| Layout::new(table, options)).within(&table.origin)?;
        let wanted = options.shots.saturating_add(options.limit.unwrap_or(usize::MAX));
        let example = |(index, row): (usize, &Row)| {
            let place = format!("{}: {}", table.origin, row.place);
            layout.example(index, row, place.clone(), tags, structured).within(place)
        };
        let mut shots: Vec<_> =
            table.rows.iter().take(wanted).enumerate().map(example).collect::<Result<_>>()?;
        ensure!(
            shots.len() > options.shots,
            "{}: no record is left after {} shots", table.origin, options.shots;
            hint: "shots are the first rows of the file, and are not scored"
        );
        let records = shots.split_off(options.shots);

        let mut seen = HashMap::new();
        for (record, row) in records.iter().zip(&table.rows[options.shots..]) {
            if let Some(first) = seen.insert(&record.id, &row.place) {
                bail!(
                    "{}: duplicate id {}, first used on {first}", record.place, quoted(&record.id);
                    remedy: Remedy::MakeIdsUnique
                );
            }
        }
        for tag in tags {
            let is_used = records.iter().any(|record| record.tags.get(tag).is_some());
            ensure!(
                is_used,
                "{}: no record has a value in a column `{tag}`; the columns are {}",
                table.origin,
                listed(table.columns())
            );
        }
        Ok(Self { shots, records })
    }
}

struct Layout<'a> {
    prompt: Template,
    expected: Template,
    id: Option<&'a str>,
    image: Option<&'a str>,
    table: &'a Table,
}

impl<'a> Layout<'a> {
    fn new(table: &'a Table, options: &DataOptions) -> Result<Self> {
        let text = |template: &Option<String>,
                    field: &Option<String>,
                    usual: [&str; 3],
                    role: ColumnRole| {
            if let Some(template) = template {
                let what = if role == ColumnRole::Input { "prompt" } else { "target" };
                return Template::parse(template, table)
                    .within(format_args!("the {what} template"));
            }
            let column = table.choose(field.as_deref(), &usual, role)?;
            column.map(Template::column).ok_or_else(|| {
                error!(
                    "there is no column `{}`, `{}` or `{}`; the columns are {}",
                    usual[0], usual[1], usual[2], listed(table.columns());
                    remedy: Remedy::NameColumnOrTemplate(role)
                )
            })
        };

        let prompt =
            text(&options.prompt, &options.input_field, PROMPT_COLUMNS, ColumnRole::Input)?;
        ensure!(
            prompt.has_columns(), "the prompt template has no placeholder, so every prompt would be the same";
            hint: "name a column in braces, as in `Q: {{question}}`"
        );

        Ok(Self {
            prompt,
            expected: text(
                &options.target,
                &options.expected_field,
                EXPECTED_COLUMNS,
                ColumnRole::Expected,
            )?,
            id: table.choose(options.id_field.as_deref(), &["id"], ColumnRole::Id)?,
            image: table.choose(options.image_field.as_deref(), &[], ColumnRole::Image)?,
            table,
        })
    }

    fn example(
        &self,
        index: usize,
        row: &Row,
        place: String,
        tags: &[&str],
        structured: bool,
    ) -> Result<Example> {
        Ok(Example {
            place,
            id: self
                .id
                .map_or_else(|| Ok(format!("record/{index:08}")), |id| cell(row, id, false))?,
            prompt: self.prompt.render(row, false)?,
            expected: self.expected.render(row, structured)?,
            image: self
                .image
                .map(|column| cell(row, column, false).map(|path| path.trim().to_owned()))
                .transpose()?,
            tags: self.table.tags(row, tags),
        })
    }
}
