//! The flags that say how the rows of data become questions.

use std::num::NonZeroUsize;

use pairproof_import::{DataOptions, unescape};
use pairproof_tasks::Recipe;

use super::texts::text_or_file;

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct LayoutFlags {
    /// The encoding of tables, such as windows-1251 [default: detected]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The column of the prompt [default: prompt, question or input]
    #[arg(long, value_name = "COLUMN")]
    input_field: Option<String>,
    /// The column of the expected text, or of the right choice [default: expected, answer or target]
    #[arg(long, value_name = "COLUMN")]
    expected_field: Option<String>,
    /// The column of the id [default: id, or else the row's number]
    #[arg(long, value_name = "COLUMN")]
    id_field: Option<String>,
    /// The column of each record's image: a path, counted from the data file
    #[arg(long, value_name = "COLUMN")]
    image_field: Option<String>,
    /// The column with a list of choices, or one for each, as in sol1,sol2 [default: choices, options, or A, B, …]
    #[arg(long, value_name = "COLUMNS")]
    choices_field: Option<String>,
    /// How the right choice is given [default: the only way that fits every row]
    #[arg(long, value_name = "WAY", value_parser = ["index0", "index1", "label", "text"])]
    answer_format: Option<String>,
    /// The column of plain text, which is cut into records [default: text]
    #[arg(long, value_name = "COLUMN")]
    text_field: Option<String>,
    /// Build the prompt from columns, as in 'Q: {question}\nA:'; or @FILE
    #[arg(long, value_name = "TEMPLATE", value_parser = text_or_file, allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Build the expected text from columns, as in ' {answer}'
    #[arg(long, value_name = "TEMPLATE", allow_hyphen_values = true)]
    target: Option<String>,
    /// A system prompt for every record, or @FILE; it implies --chat
    #[arg(long, value_name = "TEXT", value_parser = text_or_file, allow_hyphen_values = true)]
    system: Option<String>,
    /// Put the first K rows before every prompt as worked examples [default: 0, or a suite's own]
    #[arg(long, value_name = "K")]
    shots: Option<usize>,
    /// Only the first N records; of each task of a suite, a seeded sample of N
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Put prompts through each model's chat template
    #[arg(long)]
    chat: bool,
}

impl LayoutFlags {
    /// The task that these flags describe, without its data or its scoring.
    pub(crate) fn recipe(&self) -> Recipe {
        let flags = self.clone();
        let layout = DataOptions {
            encoding: flags.encoding,
            input_field: flags.input_field,
            expected_field: flags.expected_field,
            id_field: flags.id_field,
            image_field: flags.image_field,
            choices_field: flags.choices_field,
            answer_format: flags.answer_format,
            text_field: flags.text_field,
            prompt: flags.prompt,
            target: flags.target.as_deref().map(unescape),
            system: flags.system,
            shots: flags.shots.unwrap_or(0),
            limit: flags.limit.map(NonZeroUsize::get),
            ..DataOptions::default()
        };
        Recipe { layout, chat: flags.chat, zero_shot: flags.shots == Some(0), ..Recipe::default() }
    }
}
