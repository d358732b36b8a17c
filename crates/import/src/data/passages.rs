//! Plain text, cut into passages at places that depend on no tokenizer.

use std::collections::HashSet;

use pairproof_canon::text::counted;
use pairproof_canon::{Context, Digest, Result, ensure};

use super::columns::{self, EXPECTED, PROMPTS};
use super::set::DataSet;
use super::{DataOptions, Example, Needs};
use crate::field::Field;
use crate::row::Row;
use crate::table::{ColumnRole, Table};
use crate::{conversation, plain_text};

/// The longest passage, in bytes. Even at one token a byte, it fits a context of 1,024.
const PASSAGE: usize = 1000;
/// How far a cut may move to reach a space, in bytes.
const REACH: usize = 100;
/// Scores such as NLL cannot pass on fewer clusters than this.
const FEWEST_DOCUMENTS: usize = 30;

/// The column of the text, if the table holds plain text and nothing to ask.
pub(super) fn field(table: &Table, options: &DataOptions) -> Result<Option<Field>> {
    let DataOptions {
        input_field, expected_field, prompt, target, choices_field, image_field, ..
    } = options;
    let is_laid_out = [input_field, expected_field, prompt, target, choices_field, image_field]
        .iter()
        .any(|option| option.is_some());
    if let Some(name) = &options.text_field {
        ensure!(!is_laid_out, "plain text has no prompt, expected text, choices or image"; hint: "name either the text's column or theirs");
        return Field::parse(name, table).map(Some).hint("check `--text-field`");
    }
    let asking = [&PROMPTS.concat()[..], &EXPECTED.concat(), &conversation::COLUMNS].concat();
    let asks =
        is_laid_out || !table.find(&asking).is_empty() || table.has_column(columns::INSTRUCTION);
    Ok(table.column(plain_text::COLUMN).ok().filter(|_| !asks).map(Field::column))
}

pub(super) fn read(
    table: &Table,
    field: &Field,
    options: &DataOptions,
    needs: Needs<'_>,
) -> Result<DataSet> {
    let origin = &table.origin;
    ensure!(
        !needs.chat && options.shots == 0 && needs.choices != Some(true),
        "{origin}: this is plain text, which has no chat, shots or choices";
        hint: "name one with `--input-field`, or write a template with `--prompt`"
    );
    let id = table.choose(options.id_field.as_deref(), &["id"], ColumnRole::Id).within(origin)?;
    let place = |row: &Row| format!("{origin}: {}", row.place);
    let mut documents = Vec::new();
    for row in &table.rows {
        let text = row.text(&field.column).map(|_| field.text(row, false)).transpose();
        documents.push((row, text.within(place(row))?.unwrap_or_default()));
    }
    if options.join {
        let whole = documents
            .iter()
            .flat_map(|(_, line)| [line.strip_suffix('\n').unwrap_or(line), "\n"])
            .collect();
        documents = vec![(&table.rows[0], whole)];
    }

    let mut records = Vec::new();
    let mut distinct = HashSet::new();
    let mut skipped = 0;
    for (index, (row, text)) in documents.iter().enumerate() {
        let name = columns::id(id, index, row).within(place(row))?;
        let document = format!("{:.16}", Digest::of(text).hex());
        let before = records.len();
        for (number, (prompt, expected)) in cut(text.trim()).filter_map(split).enumerate() {
            records.push(Example {
                place: place(row),
                id: format!("{name}/{number:04}"),
                prompt: prompt.to_owned(),
                expected: expected.to_owned(),
                document: Some(document.clone()),
                tags: table.tags(row, needs.tags),
                ..Example::default()
            });
        }
        if records.len() == before {
            skipped += 1;
        } else {
            distinct.insert(document);
        }
    }
    ensure!(!records.is_empty(), "{origin}: there is no text of more than one word");

    let mut notes = Vec::new();
    if skipped > 0 {
        notes.push(format!("Texts of one word or none are left out: {}.", counted(skipped, "row")));
    }
    let is_cut = records.len() > documents.len() - skipped;
    let scored = &records[..records.len().min(options.limit.unwrap_or(usize::MAX))];
    let among_scored: HashSet<_> = scored.iter().map(|record| &record.document).collect();
    let count = if needs.sample.is_some() { distinct.len() } else { among_scored.len() };
    if !is_cut || count < FEWEST_DOCUMENTS {
        records.iter_mut().for_each(|record| record.document = None);
        notes.extend(is_cut.then(|| format!(
            "The passages come from {}, so each counts by itself, and the verdict is about this text alone.",
            counted(count, "document")
        )));
    }
    Ok(DataSet { records, shape: "plain text", notes, ..DataSet::default() })
}

/// Cuts a text into passages that end before a space, if one is near. The last two passages share
/// what is left, so that neither is very short.
fn cut(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = match rest.len() {
            0 => return None,
            length @ ..=PASSAGE => length,
            length => {
                let far = rest.floor_char_boundary(PASSAGE.min(length / 2));
                let space = rest[..far].rfind(char::is_whitespace);
                let word_end = space.map(|space| rest[..space].trim_end().len());
                word_end.filter(|end| far - end <= REACH).unwrap_or(far)
            }
        };
        let (passage, after) = rest.split_at(end);
        rest = after;
        Some(passage)
    })
}

/// A passage's first word and the rest, since a model without a BOS needs something to predict from.
/// In a script without spaces, the first letter is that word.
fn split(passage: &str) -> Option<(&str, &str)> {
    let start = passage.find(|letter: char| !letter.is_whitespace())?;
    let end = match passage[start..].find(char::is_whitespace) {
        Some(length @ ..=REACH) => start + length,
        None if passage.is_ascii() && passage.len() <= REACH => return None,
        _ => passage.ceil_char_boundary(start + 1),
    };
    Some(passage.split_at(end)).filter(|(_, rest)| !rest.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_cover_the_text_and_none_is_too_long_or_a_scrap() {
        for word in ["ab ", "é\n\n", "長", "x"] {
            for count in [1, 333, 334, 335, 1000, 1001, 5000] {
                let text = word.repeat(count);
                let passages: Vec<_> = cut(&text).collect();
                assert_eq!(passages.concat(), text);
                let fits = |it: &&str| (400..=PASSAGE).contains(&it.len());
                assert!(passages.len() == 1 || passages.iter().all(fits), "{word} {count}");
            }
        }
    }

    #[test]
    fn the_first_word_is_the_prompt() {
        assert_eq!(split("\n The end."), Some(("\n The", " end.")));
        assert_eq!(split("今日は"), Some(("今", "日は")));
        assert_eq!([split("Hello"), split(" ")], [None, None]);
    }
}
