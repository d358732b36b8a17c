//! Which columns of a table hold the prompt and what is expected, and how a row becomes an example.

use pairproof_abi::{Message, ToolCall};
use pairproof_canon::json::Value;
use pairproof_canon::text::{counted, listed, quoted};
use pairproof_canon::{Context, Result, bail, ensure, error};

use super::choices::{Choices, Source};
use super::columns::{EXPECTED, INSTRUCTION, as_saved, id, no_column};
use super::prompt::Prompt;
use super::request_options::RequestOptions;
use super::set::DataSet;
use super::{Candidate, DataOptions, Example, Expected, Needs, preference};
use crate::conversation::{self, is_conversation};
use crate::field::Field;
use crate::names::EXPECTED_COLUMNS;
use crate::row::Row;
use crate::table::{ColumnRole, Table};
use crate::template::{Scope, Template, letter};
use crate::tools;

/// Columns that hold what some model wrote, which need not be right.
const COMPLETIONS: [&str; 3] = ["completion", "output", "response"];
const SYSTEM: [&str; 2] = ["system", "system_prompt"];
/// Further columns that a model is usually meant to see.
const CONTEXT: [&str; 3] = [INSTRUCTION, "context", "passage"];

pub(super) struct Layout<'a> {
    table: &'a Table,
    options: &'a DataOptions,
    needs: Needs<'a>,
    prompt: Prompt,
    /// The expected text's template. A conversation or a set of choices may supply that text instead.
    target: Option<Template>,
    choices: Option<Choices>,
    is_unanswered: bool,
    preamble: Option<Template>,
    system: Option<&'a str>,
    id: Option<&'a str>,
    image: Option<&'a str>,
}

impl<'a> Layout<'a> {
    pub(super) fn new(
        table: &'a Table,
        options: &'a DataOptions,
        needs: Needs<'a>,
    ) -> Result<Self> {
        let parse = |template: &Option<String>, what: &str| {
            let parsed = template.as_ref().map(|source| Template::parse(source, table));
            parsed.transpose().within(format_args!("the {what} template"))
        };
        let prompt = Prompt::find(table, options, parse(&options.prompt, "prompt")?)?;
        let mut layout = Self {
            table,
            options,
            needs: Needs { chat: needs.chat || matches!(prompt, Prompt::Conversation(_)), ..needs },
            prompt,
            target: parse(&options.target, "target")?,
            choices: None,
            is_unanswered: false,
            preamble: parse(&options.preamble, "preamble")?,
            system: None,
            id: table.choose_first(
                options.id_field.as_deref(),
                &[&["id"], &["custom_id"]],
                ColumnRole::Id,
            )?,
            image: table.choose(options.image_field.as_deref(), &[], ColumnRole::Image)?,
        };
        if layout.needs.chat && options.system.is_none() {
            layout.system = SYSTEM.iter().find_map(|name| table.column(name).ok());
        }
        layout.choices = layout.find_choices()?;
        if layout.choices.is_none() && layout.target.is_none() {
            layout.target = layout.find_expected()?.map(Template::field);
            layout.is_unanswered =
                layout.target.is_none() && layout.open_questions() == table.rows.len();
        }
        if layout.is_unanswered && (!needs.takes_unanswered || options.shots > 0) {
            let error = no_column(table, EXPECTED_COLUMNS, ColumnRole::Expected);
            return Err(error.within(
                "these are prompts without answers, which only a metric such as `kl` or `agreement` can score, without shots",
            ));
        }
        Ok(layout)
    }

    pub(super) fn read(&self) -> Result<DataSet> {
        let is_chat = matches!(self.prompt, Prompt::Conversation(_));
        let requests = RequestOptions::of(self.table, self.prompt.field(), is_chat, |it| {
            self.prompt.shows(it)
        });
        let DataOptions { system, shots, .. } = self.options;
        let is_as_saved =
            system.is_none() && self.system.is_none() && *shots == 0 && self.preamble.is_none();
        let example = |(index, row): (usize, &Row)| {
            let place = format!("{}: {}", self.table.origin, row.place);
            let mut example = self.example(index, row).within(&place)?;
            requests.apply(row, is_as_saved, &mut example).within(&place)?;
            ensure!(
                self.needs.chat || (example.tools.is_none() && example.call.is_none()),
                "{place}: it has tools, which only a chat template can show a model";
                hint: "pass `--chat`"
            );
            Ok(Example { place, ..example })
        };
        let label = self.label_column();
        let is_good =
            |(_, row): &(usize, &Row)| !label.is_some_and(|it| preference::is_marked_bad(row, it));
        let records: Vec<_> = self
            .table
            .rows
            .iter()
            .enumerate()
            .filter(is_good)
            .map(example)
            .collect::<Result<_>>()?;
        let bad = self.table.rows.len() - records.len();
        ensure!(
            !records.is_empty(), "{}: the column `{}` marks every answer as bad", self.table.origin, label.unwrap_or_default();
            hint: "if it means something else, rename it"
        );
        let left_out = label.filter(|_| bad > 0).map(|column| {
            format!(
                "The column {} marks the answer of {} as bad, so those are left out.",
                quoted(column),
                counted(bad, "row")
            )
        });
        Ok(DataSet {
            records,
            notes: Vec::from_iter(left_out),
            shape: match (&self.choices, &self.prompt) {
                _ if self.is_unanswered => "prompts without answers",
                (Some(_), _) => "multiple choice",
                (_, Prompt::Template(_)) => "prompts",
                (_, Prompt::Instruction(_)) => "instructions",
                (_, Prompt::Conversation(_)) => "conversations",
            },
            is_chat: self.needs.chat,
            is_unanswered: self.is_unanswered,
            doubts: self.unused_columns().into_iter().chain(self.unscored_questions()).collect(),
            answer_format: self.choices.as_ref().map(|choices| choices.format.name().to_owned()),
            ..DataSet::default()
        })
    }

    /// The column that tells good answers from bad ones, unless it is a part of the question or the answer.
    fn label_column(&self) -> Option<&str> {
        let fields = || self.templates().flat_map(Template::fields);
        let completions = self.table.find(&COMPLETIONS);
        let holds_completions = self
            .target
            .as_ref()
            .is_none_or(|it| it.fields().any(|it| completions.contains(&&*it.column)));
        let column = preference::label_column(self.table, holds_completions)?;
        let is_used =
            self.choices.is_some() || self.is_unanswered || fields().any(|it| it.column == column);
        (!is_used).then_some(column)
    }

    fn templates(&self) -> impl Iterator<Item = &Template> {
        self.prompt.template().into_iter().chain(&self.target).chain(&self.preamble)
    }

    /// Choices are scored unless the caller has laid the question out, or chosen a metric of text.
    /// Even then, an index is not scored as text after a question that does not show the choices.
    fn find_choices(&self) -> Result<Option<Choices>> {
        let (table, options) = (self.table, self.options);
        let is_required = self.needs.choices == Some(true)
            || options.choices_field.is_some()
            || options.answer_format.is_some()
            || self.templates().any(|it| it.varies_by_choice() || it.lists_choices());
        let Some(source) = Source::find(table, options)? else {
            ensure!(
                !is_required, "no column holds choices; the columns are {}", listed(table.columns());
                hint: "choose one with `--choices-field`"
            );
            return Ok(None);
        };
        let is_shown = source.fields().iter().any(|choice| self.prompt.shows(&choice.column));
        let is_laid_out = self.target.is_some()
            || self.image.is_some()
            || (is_shown && (self.needs.choices.is_some() || matches!(source, Source::Columns(_))));
        if is_laid_out && !is_required {
            return Ok(None);
        }
        ensure!(self.image.is_none(), "choices about an image cannot be scored"; hint: "choose a metric of generated answers, such as `--metric normalized_match`");
        ensure!(
            self.target.is_none() || self.templates().any(Template::varies_by_choice),
            "the target template is the same for every choice";
            hint: "put `{{choice}}` or `{{letter}}` into it, or leave it out"
        );
        let choices = Choices::new(source, table, options, is_required)?;
        Ok(choices.filter(|it| is_required || self.needs.choices.is_none() || it.format.is_index()))
    }

    fn find_expected(&self) -> Result<Option<Field>> {
        if let Some(name) = &self.options.expected_field {
            let field = Field::parse(name, self.table);
            return field.map(Some).hint("check `--expected-field`");
        }
        let column = self.table.choose_first(None, &EXPECTED, ColumnRole::Expected)?;
        // A log of requests may have each server's whole reply, which need not be right.
        let is_reply = |it: &Field| {
            as_saved(it, &self.table.rows[0]).is_some_and(|it| it.get("choices").is_some())
        };
        Ok(column
            .filter(|column| !self.prompt.shows(column))
            .map(Field::column)
            .filter(|it| !is_reply(it)))
    }

    /// How many conversations end without an answer. An unreadable one is refused later, with its row.
    fn open_questions(&self) -> usize {
        let Prompt::Conversation(field) = &self.prompt else { return self.table.rows.len() };
        let last = |row| conversation::turns(&*field.structure(row).ok()?).ok()?.pop();
        self.table
            .rows
            .iter()
            .map(last)
            .filter(|turn| turn.as_ref().is_none_or(|it| it.role != "assistant"))
            .count()
    }

    fn unscored_questions(&self) -> Option<String> {
        let has_none = self.is_unanswered || self.target.is_some() || self.choices.is_some();
        let count = if has_none { 0 } else { self.open_questions() };
        (count > 0).then(|| {
            format!(
                "In {}, the user's last turn has no answer, and is left out.",
                counted(count, "conversation")
            )
        })
    }

    fn example(&self, index: usize, row: &Row) -> Result<Example> {
        let text = |column: &str| Field::column(column).text(row, false);
        let system =
            self.system.filter(|column| row.text(column).is_some()).map(text).transpose()?;
        let mut example = Example {
            id: id(self.id, index, row)?,
            system: system.filter(|text| !text.trim().is_empty()),
            image: self.image.map(text).transpose()?.map(|path| path.trim().to_owned()),
            tags: self.table.tags(row, self.needs.tags),
            ..Example::default()
        };
        let (choices, answer) =
            self.choices.as_ref().map_or(Ok(Default::default()), |it| it.of(row))?;
        let scope = Scope { choices: &choices, current: answer, ..Scope::of(row) };
        example.preamble =
            self.preamble.as_ref().map_or(Ok(String::new()), |it| it.render(scope))?;
        let mut reply = None;
        match &self.prompt {
            Prompt::Template(template) => example.prompt = template.render(scope)?,
            Prompt::Instruction(fields) => example.prompt = self.instruction(fields, row)?,
            Prompt::Conversation(field) => {
                let read = self.converse(&*field.structure(row)?, &mut example);
                reply = read.within(format_args!("column `{field}`"))?;
            }
        }
        example.system = self.options.system.clone().or(example.system);
        let is_named = self.options.target.is_some() || self.options.expected_field.is_some();
        match (&self.target, reply) {
            _ if self.choices.is_some() => self.offer(scope, &mut example)?,
            (None, Some(reply)) => example.expected = reply,
            (Some(column), Some(reply)) if !is_named => {
                let is_same =
                    column.render(scope).map_or(true, |it| [reply.trim(), ""].contains(&it.trim()));
                ensure!(
                    is_same, "the assistant's last turn and the column `{}` could each be the answer",
                    column.fields().map(ToString::to_string).collect::<String>();
                    hint: "choose one with `--expected-field`"
                );
                example.expected = reply;
            }
            (Some(target), _) => {
                example.call = None;
                self.expect(target, scope, &mut example)?;
            }
            (None, _) if self.is_unanswered => {}
            (None, _) => bail!(
                "the assistant says nothing, so there is no expected text, although other rows end with one";
                hint: "keep only one kind of row, or name the answers with `--expected-field` or `--target`"
            ),
        }
        Ok(example)
    }

    /// Joins an instruction and its inputs. Outside a chat, a line break separates them from the answer.
    fn instruction(&self, fields: &[Field], row: &Row) -> Result<String> {
        let mut parts = vec![fields[0].text(row, false)?];
        for input in fields[1..].iter().filter(|input| row.text(&input.column).is_some()) {
            parts.extend(Some(input.text(row, false)?).filter(|text| !text.trim().is_empty()));
        }
        Ok(parts.join("\n\n") + if self.needs.chat { "" } else { "\n" })
    }

    /// Fills in the turns up to the last reply, and returns that reply. If a column has the answer,
    /// or none is wanted, a conversation may end without a reply.
    fn converse(&self, value: &Value, example: &mut Example) -> Result<Option<String>> {
        let mut turns = conversation::turns(value)?;
        example.tools = turns.iter_mut().fold(None, |tools, turn| turn.tools.take().or(tools));
        let may_be_open = self.target.is_some() || self.choices.is_some() || self.is_unanswered;
        let last = turns.iter().rposition(|turn| turn.role == "assistant");
        let reply = last.filter(|at| !may_be_open || at + 1 == turns.len());
        let reply = reply.map(|at| turns.split_off(at).swap_remove(0));
        let Some(asking) = turns.pop().filter(|turn| ["user", "tool"].contains(&&*turn.role))
        else {
            bail!("the turn before the answer is neither the user's nor a tool's"; hint: "correct or remove the row");
        };
        if turns.first().is_some_and(|turn| turn.role == "system") {
            example.system = Some(turns.remove(0).content);
        }
        example.prompt = asking.content.clone();
        example.result = Some(asking).filter(|turn| turn.role == "tool");
        example.history = turns;
        example.call = reply.clone().filter(|turn| !turn.tool_calls.is_empty());
        Ok(reply.map(|turn| turn.spelled()))
    }

    fn expect(&self, target: &Template, scope: Scope<'_>, example: &mut Example) -> Result<()> {
        let scope = Scope { structured: self.needs.expected != Expected::Text, ..scope };
        let cell = target.fields().next().and_then(|field| as_saved(field, scope.row));
        let names_calls = target.fields().any(|it| it.column.ends_with("calls"));
        if let Some(tool_calls) = cell.as_ref().and_then(|it| expected_calls(it, names_calls))
            && self.needs.expected == Expected::Text
            && self.needs.chat
        {
            let reply = Message { tool_calls, ..Message::new("assistant", "") };
            example.expected =
                Some(reply.spelled()).filter(|it| !it.is_empty()).unwrap_or("[]".to_owned());
            example.call = Some(reply).filter(|turn| !turn.tool_calls.is_empty());
            return Ok(());
        }
        // ShareGPT's preference data has the answer as one turn.
        let cell = cell.map(|cell| match cell {
            Value::Object(_) if self.needs.expected != Expected::Json => Value::Array(vec![cell]),
            other => other,
        });
        if let Some(reply) = cell.filter(is_conversation) {
            let reply = conversation::turns(&reply)?.pop().unwrap_or_default();
            example.expected = reply.spelled();
            example.call = Some(reply).filter(|turn| !turn.tool_calls.is_empty());
            return Ok(());
        }
        match target.render_accepted(scope)?.filter(|_| self.needs.expected != Expected::Json) {
            Some(accepted) => {
                let first = accepted.first().cloned();
                example.expected = first.ok_or_else(
                    || error!("its list of answers is empty"; hint: "remove the row"),
                )?;
                example.accepted = if accepted.len() > 1 { accepted } else { Vec::new() };
            }
            None => example.expected = target.render(scope)?,
        }
        Ok(())
    }

    /// Without a template, a choice is its text, or its letter if the prompt lists the choices. A
    /// choice follows one space, except in a chat.
    fn offer(&self, scope: Scope<'_>, example: &mut Example) -> Result<()> {
        let template = self.prompt.template();
        for (current, text) in scope.choices.iter().enumerate() {
            let scope = Scope { current, ..scope };
            let space = if self.needs.chat { "" } else { " " };
            let continuation = match &self.target {
                Some(target) => target.render(scope)?,
                None if template.is_some_and(Template::lists_choices) => {
                    space.to_owned() + &letter(current)
                }
                None => space.to_owned() + text,
            };
            ensure!(!continuation.trim().is_empty(), "choice {} is empty", letter(current); hint: "correct or remove the row");
            let prompt = template.map_or(Ok(example.prompt.clone()), |it| it.render(scope))?;
            example.choices.push(Candidate { prompt, continuation });
        }
        example.answer = scope.current;
        example.expected.clone_from(&example.choices[scope.current].continuation);
        Ok(())
    }

    /// A warning for each column that looks like a part of the prompt, but is not used.
    fn unused_columns(&self) -> Vec<String> {
        let (table, options) = (self.table, self.options);
        let is_used = |column: &str| {
            self.prompt.shows(column)
                || self.templates().flat_map(Template::fields).any(|field| field.column == column)
                || self.system == Some(column)
                || self.needs.tags.contains(&column)
                || options.columns.values().any(|expression| expression.contains(column))
        };
        let is_filled = |column: &str| {
            table.rows.iter().any(|row| row.text(column).is_some_and(|it| !it.trim().is_empty()))
        };
        let choices =
            Source::find(table, options).ok().flatten().filter(|_| self.choices.is_none());
        let choices = choices.iter().map(|source| source.fields()[0].column.as_str());
        let system = if options.system.is_some() { Vec::new() } else { table.find(&SYSTEM) };
        let groups = [
            (system, "`--chat` makes it the system turn"),
            (choices.collect(), "`--metric acc` scores the choices"),
            (table.find(&CONTEXT), "`--prompt` can put it into the prompt"),
            (table.find(&conversation::COLUMNS), "`--input-field` can make it the prompt"),
        ];
        let mut warnings = Vec::new();
        for (columns, advice) in groups {
            let unused = columns.into_iter().filter(|column| !is_used(column) && is_filled(column));
            warnings.extend(
                unused.map(|it| format!("The column {} is not used: {advice}.", quoted(it))),
            );
        }
        warnings
    }
}

/// The calls in a cell, if it is a call or a list of them. Only a column that is named for calls may have none.
fn expected_calls(cell: &Value, may_be_empty: bool) -> Option<Vec<ToolCall>> {
    let calls = Some(cell).filter(|it| it.as_str().is_none()).and_then(|it| tools::calls(it).ok());
    calls.filter(|it| may_be_empty || !it.is_empty())
}
