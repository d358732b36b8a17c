//! Text with `{column}` placeholders.

use pairproof_canon::json::Value;
use pairproof_canon::{Result, bail};

use crate::field::Field;
use crate::row::Row;
use crate::table::Table;

const BRACE_HINT: &str = "write `{{` and `}}` for braces that are part of the text";

/// Reads `\n` as a line break and `\\` as a backslash, since shells make the former hard to type.
pub fn unescape(text: &str) -> String {
    text.split(r"\\").map(|part| part.replace(r"\n", "\n")).collect::<Vec<_>>().join(r"\")
}

pub(crate) struct Template(Vec<Part>);

enum Part {
    Text(String),
    Field(Field),
    /// `{choice}`
    Choice,
    /// `{letter}`
    Letter,
    /// `{lettered_choices}`
    LetteredChoices,
}

/// What a template is filled from.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) row: &'a Row,
    /// Whether fractions, arrays and objects stand as their JSON text.
    pub(crate) structured: bool,
    pub(crate) choices: &'a [String],
    /// The choice that the text is for.
    pub(crate) current: usize,
}

impl<'a> Scope<'a> {
    pub(crate) fn of(row: &'a Row) -> Self {
        Self { row, structured: false, choices: &[], current: 0 }
    }
}

/// The letter of the choice at `index`. There are at most 26 choices.
pub(crate) fn letter(index: usize) -> String {
    ('A'..='Z').nth(index).into_iter().collect()
}

impl Template {
    /// One field, verbatim.
    pub(crate) fn field(field: Field) -> Self {
        Self(vec![Part::Field(field)])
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
                    parts.push(match (Field::parse(name, table), name) {
                        (Ok(field), _) => Part::Field(field),
                        (_, "choice") => Part::Choice,
                        (_, "letter") => Part::Letter,
                        (_, "lettered_choices") => Part::LetteredChoices,
                        (Err(error), _) => return Err(error.with_hint(BRACE_HINT)),
                    });
                    after
                }
                _ => bail!("a `{brace}` has no partner"; hint: "{BRACE_HINT}"),
            };
        }
        parts.push(Part::Text(rest.to_owned()));
        Ok(Self(parts))
    }

    pub(crate) fn has_placeholders(&self) -> bool {
        self.0.iter().any(|part| !matches!(part, Part::Text(_)))
    }

    /// Whether the template's text differs from choice to choice.
    pub(crate) fn varies_by_choice(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Choice | Part::Letter))
    }

    pub(crate) fn lists_choices(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::LetteredChoices))
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.0
            .iter()
            .filter_map(|part| if let Part::Field(field) = part { Some(field) } else { None })
    }

    /// Fills in the template. Each item of a list gets its own line.
    pub(crate) fn render(&self, scope: Scope<'_>) -> Result<String> {
        self.fill(scope, |field| match &*field.value(scope.row)? {
            Value::Array(items) if !scope.structured => {
                let lines = items.iter().map(|item| field.text_of(item, false));
                Ok(lines.collect::<Result<Vec<_>>>()?.join("\n"))
            }
            value => field.text_of(value, scope.structured),
        })
    }

    /// One text for each answer, if the template's only field holds a list of answers.
    pub(crate) fn render_accepted(&self, scope: Scope<'_>) -> Result<Option<Vec<String>>> {
        let [field] = self.fields().collect::<Vec<_>>()[..] else { return Ok(None) };
        let each = |answers: Vec<String>| {
            answers.iter().map(|answer| self.fill(scope, |_| Ok(answer.clone()))).collect()
        };
        field.accepted(scope.row).map(each).transpose()
    }

    fn fill(&self, scope: Scope<'_>, text: impl Fn(&Field) -> Result<String>) -> Result<String> {
        let lettered = |(index, choice)| format!("{}. {choice}", letter(index));
        let text = |part: &Part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Field(field) => text(field),
            Part::Choice => Ok(scope.choices.get(scope.current).cloned().unwrap_or_default()),
            Part::Letter => Ok(letter(scope.current)),
            Part::LetteredChoices => {
                Ok(scope.choices.iter().enumerate().map(lettered).collect::<Vec<_>>().join("\n"))
            }
        };
        self.0.iter().map(text).collect()
    }
}
