//! Where a table has its prompts.

use pairproof_canon::{Context, Result, ensure};

use super::DataOptions;
use super::columns::{CHOSEN, INSTRUCTION, PROMPTS, as_saved, no_column};
use super::request_options::prompt_in_request;
use crate::conversation::{self, is_conversation};
use crate::field::Field;
use crate::names::{EXPECTED_COLUMNS, PROMPT_COLUMNS};
use crate::table::{ColumnRole, Table};
use crate::template::Template;

pub(super) enum Prompt {
    Template(Template),
    /// Alpaca's `instruction`, and then its `input` where that is not empty.
    Instruction(Vec<Field>),
    Conversation(Field),
}

impl Prompt {
    pub(super) fn find(
        table: &Table,
        options: &DataOptions,
        template: Option<Template>,
    ) -> Result<Self> {
        if let Some(template) = template {
            ensure!(
                template.has_placeholders(), "the prompt template has no placeholder, so every prompt would be the same";
                hint: "name a column in braces, as in `Q: {{question}}`"
            );
            return Ok(Self::Template(template));
        }
        let has = |names: &[&str]| !table.find(names).is_empty();
        let is_paired = has(&PROMPT_COLUMNS)
            && (has(&EXPECTED_COLUMNS)
                || options.expected_field.is_some()
                || options.target.is_some());
        let field = match (&options.input_field, table.find(&conversation::COLUMNS).first()) {
            (Some(name), _) => Field::parse(name, table).hint("check `--input-field`")?,
            (None, Some(column)) if !is_paired => {
                return Ok(Self::Conversation(Field::column(column)));
            }
            _ if !has(&PROMPT_COLUMNS)
                && let Some(field) = prompt_in_request(table) =>
            {
                field
            }
            _ if let Ok(instruction) = table.column(INSTRUCTION)
                && !has(&["prompt", "question"]) =>
            {
                let columns = [instruction].into_iter().chain(table.find(&["context", "input"]));
                return Ok(Self::Instruction(columns.map(Field::column).collect()));
            }
            _ => {
                let column = table.choose_first(None, &PROMPTS, ColumnRole::Input)?;
                let holds_chats = |it: &&str| {
                    as_saved(&Field::column(it), &table.rows[0])
                        .is_some_and(|it| is_conversation(&it))
                };
                let column = column.or(table.column(CHOSEN).ok().filter(holds_chats));
                Field::column(
                    column.ok_or_else(|| no_column(table, PROMPT_COLUMNS, ColumnRole::Input))?,
                )
            }
        };
        // In JSON, a string that spells a conversation is a plain prompt, unless its column is named for chats.
        let cell = match table.find(&conversation::COLUMNS).contains(&&*field.column) {
            true => field.structure(&table.rows[0]).ok().map(|cell| cell.into_owned()),
            false => as_saved(&field, &table.rows[0]),
        };
        Ok(match cell.is_some_and(|cell| is_conversation(&cell)) {
            true => Self::Conversation(field),
            false => Self::Template(Template::field(field)),
        })
    }

    pub(super) fn template(&self) -> Option<&Template> {
        if let Self::Template(template) = self { Some(template) } else { None }
    }

    /// The first field that the prompt shows.
    pub(super) fn field(&self) -> Option<&Field> {
        match self {
            Self::Template(template) => template.fields().next(),
            Self::Instruction(fields) => fields.first(),
            Self::Conversation(field) => Some(field),
        }
    }

    pub(super) fn shows(&self, column: &str) -> bool {
        match self {
            Self::Template(template) => template.fields().any(|field| field.column == column),
            Self::Instruction(fields) => fields.iter().any(|field| field.column == column),
            Self::Conversation(field) => field.column == column,
        }
    }
}
