//! From a pinned JSONL file to a schedule, and the description of that step that a pack keeps.

use pairproof_canon::files::RootedPath;
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::{BareDigest, Context, Result, checked_string, constant, ensure, error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_RECORDS;
use super::schedule::{DatasetIdentity, Part, Schedule, ScheduledRecord};
use super::words::{Logical, Slug};
use crate::rules::{check_count, check_unique};

constant!(Jsonl = "jsonl");
constant!(PreparationFormat = "invarlock/local-jsonl-preparation-v1");

checked_string!(
    Field,
    "a field name (a letter or `_`, then up to 127 of those, digits and `-`)",
    |text| {
        text.len() <= 128
            && text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
    }
);

/// A JSONL file, and which of its fields hold what.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dataset {
    /// The file.
    pub path: RootedPath,
    sha256: BareDigest,
    format: Jsonl,
    name: Logical,
    split: Logical,
    input_field: Field,
    expected_output_field: Field,
    #[serde(skip_serializing_if = "Option::is_none")]
    id_field: Option<Field>,
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_role: Option<Slug>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_id_field: Option<Field>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_sha256_field: Option<Field>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_byte_length_field: Option<Field>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_media_type_field: Option<Field>,
}

/// A [`Dataset`] as a pack holds it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Preparation {
    content_byte_length_field: Option<Field>,
    content_id_field: Option<Field>,
    content_media_type_field: Option<Field>,
    content_role: Option<Slug>,
    content_sha256_field: Option<Field>,
    expected_output_field: Field,
    format_version: PreparationFormat,
    id_field: Option<Field>,
    input_field: Field,
    limit: Option<usize>,
    name: Logical,
    selected_record_count: usize,
    source_format: Jsonl,
    source_sha256: BareDigest,
    split: Logical,
}

impl Dataset {
    /// A file with these bytes, whose rows have a `prompt` and an `expected`.
    pub fn new(path: RootedPath, bytes: &[u8], name: Logical) -> Result<Self> {
        Ok(Self {
            path,
            sha256: BareDigest::of(bytes),
            format: Jsonl::Tag,
            name,
            split: "test".parse()?,
            input_field: "prompt".parse()?,
            expected_output_field: "expected".parse()?,
            id_field: None,
            limit: None,
            content_role: None,
            content_id_field: None,
            content_sha256_field: None,
            content_byte_length_field: None,
            content_media_type_field: None,
        })
    }

    /// Declares that the rows also have an `id`.
    pub fn with_ids(self) -> Result<Self> {
        Ok(Self { id_field: Some("id".parse()?), ..self })
    }

    /// Declares that rows also have `image_id`, `image_sha256`, `image_byte_length` and `image_media_type`.
    pub fn with_images(self) -> Result<Self> {
        Ok(Self {
            content_role: Some("image".parse()?),
            content_id_field: Some("image_id".parse()?),
            content_sha256_field: Some("image_sha256".parse()?),
            content_byte_length_field: Some("image_byte_length".parse()?),
            content_media_type_field: Some("image_media_type".parse()?),
            ..self
        })
    }

    /// The schedule that the file's bytes give.
    pub(super) fn prepare(&self, bytes: &[u8], task: &Slug) -> Result<(Schedule, Preparation)> {
        self.sha256.demand("the request's `sha256`", BareDigest::of(bytes))?;
        let lines = || {
            let lines = bytes.split_inclusive(|byte| *byte == b'\n');
            let lines = lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line));
            lines.flat_map(|line| {
                line.strip_suffix(b"\r").unwrap_or(line).split(|byte| *byte == b'\r')
            })
        };
        let count = self.limit.unwrap_or_else(|| lines().count());
        check_count("records", count, 1..=MAX_RECORDS)?;
        let preparation = self.describe(count);
        preparation.check_mapping(task)?;
        let record = |(index, line): (usize, &[u8])| {
            let row: Map =
                json::from_slice(line).map_err(|fault| fault.on_line(index + 1, line))?;
            preparation.record(index, &row).within(format_args!("line {}", index + 1))
        };
        let records: Vec<_> = lines().take(count).enumerate().map(record).collect::<Result<_>>()?;
        ensure!(
            records.len() == count,
            "`limit` is {count}, but there are only {} lines",
            records.len()
        );
        let (dataset_identity, task) = (preparation.identity()?, task.clone());
        let schedule =
            Schedule { dataset_identity, format_version: Default::default(), records, task };
        schedule.check().map(|()| (schedule, preparation))
    }

    fn describe(&self, selected_record_count: usize) -> Preparation {
        let dataset = self.clone();
        Preparation {
            content_byte_length_field: dataset.content_byte_length_field,
            content_id_field: dataset.content_id_field,
            content_media_type_field: dataset.content_media_type_field,
            content_role: dataset.content_role,
            content_sha256_field: dataset.content_sha256_field,
            expected_output_field: dataset.expected_output_field,
            format_version: PreparationFormat::Tag,
            id_field: dataset.id_field,
            input_field: dataset.input_field,
            limit: dataset.limit,
            name: dataset.name,
            selected_record_count,
            source_format: Jsonl::Tag,
            source_sha256: dataset.sha256,
            split: dataset.split,
        }
    }
}

impl Preparation {
    /// Fails unless this preparation could have made the schedule.
    pub(super) fn check(&self, schedule: &Schedule) -> Result<()> {
        self.check_mapping(&schedule.task)?;
        json::demand_same(&self.identity()?, &schedule.dataset_identity).within("the data set")?;
        let count = schedule.records.len();
        ensure!(
            self.selected_record_count == count && self.limit.is_none_or(|limit| limit == count),
            "it does not select the schedule's {count} records"
        );
        let content = self.content_role.iter().map(|role| (&**role, false));
        let parts: Vec<_> = content.chain([("prompt", true)]).collect();
        for (index, record) in schedule.records.iter().enumerate() {
            let id = &record.record_id;
            ensure!(
                self.id_field.is_some() || **id == positional_id(index),
                "record `{id}` is not numbered"
            );
            let found = record.input_parts.iter().map(|part| (&**part.role(), part.is_text()));
            ensure!(
                found.eq(parts.iter().copied()),
                "record `{id}` does not have the parts that are mapped"
            );
        }
        Ok(())
    }

    fn content_fields(&self) -> [(&str, &Option<Field>); 4] {
        [
            ("content_id", &self.content_id_field),
            ("sha256", &self.content_sha256_field),
            ("byte_length", &self.content_byte_length_field),
            ("media_type", &self.content_media_type_field),
        ]
    }

    fn check_mapping(&self, task: &str) -> Result<()> {
        let (role, content) =
            (self.content_role.as_deref(), self.content_fields().map(|(_, field)| field));
        ensure!(
            content.iter().all(|field| field.is_some() == role.is_some()),
            "`content_role` and the four `content_*_field` keys come together"
        );
        let optional = content.into_iter().chain([&self.id_field]).flatten();
        check_unique("field", optional.chain([&self.input_field, &self.expected_output_field]))?;
        match task {
            "vision_text_generation" => {
                ensure!(role == Some("image"), "`{task}` needs `content_role: image`")
            }
            "text_causal" | "text_seq2seq" | "masked_language" => {
                ensure!(role.is_none(), "`{task}` takes no content")
            }
            _ => {}
        }
        Ok(())
    }

    fn identity(&self) -> Result<DatasetIdentity> {
        Ok(DatasetIdentity {
            config_name: Some("evaluation-records-jsonl-v1".parse()?),
            dataset_name: Some(self.name.clone()),
            provider: "local".parse()?,
            revision: Some(self.source_sha256.0.hex().try_into()?),
            split: self.split.clone(),
        })
    }

    fn record(&self, index: usize, row: &Map) -> Result<ScheduledRecord> {
        let value =
            |field: &Field| row.get(field).ok_or_else(|| error!("the field `{field}` is missing"));
        let text = |field| {
            value(field)?.as_str().ok_or_else(|| error!("the field `{field}` is not a string"))
        };
        let mut parts = Vec::new();
        if let Some(role) = &self.content_role {
            let mut part =
                Map::from_iter([("kind", Value::from("content")), ("role", Value::from(&**role))]);
            for (key, field) in self.content_fields() {
                part.insert(
                    key,
                    field.as_ref().map(value).transpose()?.cloned().unwrap_or_default(),
                );
            }
            parts.push(json::convert(&part)?);
        }
        parts.push(Part::prompt(text(&self.input_field)?)?);
        let id = self
            .id_field
            .as_ref()
            .map(text)
            .transpose()?
            .map_or_else(|| positional_id(index), str::to_owned);
        ScheduledRecord::new(id.try_into()?, parts, text(&self.expected_output_field)?.to_owned())
    }
}

fn positional_id(index: usize) -> String {
    format!("record/{index:08}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prepare(text: &str, task: &str, more: &str) -> Result<Schedule> {
        let dataset = format!(
            r#"{{"path":"d","sha256":"{}","format":"jsonl","name":"n","split":"s",
                "input_field":"q","expected_output_field":"a"{more}}}"#,
            BareDigest::of(text).0.hex()
        );
        let dataset: Dataset = json::from_slice(dataset.as_bytes())?;
        let (schedule, preparation) = dataset.prepare(text.as_bytes(), &task.parse()?)?;
        preparation.check(&schedule).map(|()| schedule)
    }

    #[test]
    fn lines_end_in_any_way_but_none_is_blank() {
        let line = r#"{"q":" x ","a":"y"}"#;
        let schedule = prepare(&format!("{line}\r\n{line}\r{line}\n"), "text_causal", "").unwrap();
        let last = &schedule.records[2];
        assert_eq!((&*last.record_id, last.prompt()), ("record/00000002", Some(" x ")));
        for (text, more, message) in [
            (&*format!("{line}\n\n{line}"), "", "line 2, column 1"),
            (line, r#","limit":2"#, "`limit` is 2, but there are only 1 lines"),
            (line, r#","id_field":"q""#, "duplicate field `q`"),
            (r#"{"q":"x","a":4}"#, "", "line 1: the field `a` is not a string"),
        ] {
            assert!(
                prepare(text, "text_causal", more).unwrap_err().message().starts_with(message),
                "{message}"
            );
        }
    }

    #[test]
    fn content_comes_before_the_prompt_and_only_where_the_task_takes_it() {
        let line = format!(
            r#"{{"q":"x","a":"y","i":"cat","h":"{}","n":9,"t":"image/png"}}"#,
            "0".repeat(64)
        );
        let content = r#","content_role":"image","content_id_field":"i","content_sha256_field":"h",
            "content_byte_length_field":"n","content_media_type_field":"t""#;
        let schedule = prepare(&line, "vision_text_generation", content).unwrap();
        assert!(
            schedule.records[0]
                .input_parts
                .iter()
                .map(|part| &**part.role())
                .eq(["image", "prompt"])
        );
        assert!(prepare(&line, "text_causal", content).is_err());
        assert!(prepare(&line, "vision_text_generation", "").is_err());
    }
}
