//! The schedule: the records that both sides score, in order.

use std::num::NonZeroU64;

use pairproof_canon::json;
use pairproof_canon::{
    BareDigest, Context, Error, Result, bail, checked_string, constant, ensure, files,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words::{Logical, Slug, check_length};
use super::{MAX_RECORDS, SCHEDULE_LIMIT};
use crate::rules::{check_count, check_unique};
use crate::scorer::is_space;

constant!(pub(super) ScheduleFormat = "invarlock/runtime-behavioral-schedule-v1");
constant!(TextKind = "text");
constant!(pub(super) ContentKind = "content");

checked_string!(
/// The type of some content.
MediaType, "a media type such as `image/png`", |text| {
    let is_token = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.bytes().all(|it| {
                it.is_ascii_lowercase() || it.is_ascii_digit() || b"!#$&^_.+-".contains(&it)
            })
    };
    text.len() <= 255
        && text.split_once('/').is_some_and(|(kind, subtype)| is_token(kind) && is_token(subtype))
});

/// The records that both sides score.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub(super) dataset_identity: DatasetIdentity,
    pub(super) format_version: ScheduleFormat,
    /// The records, in order.
    #[serde(deserialize_with = "json::at_most::<MAX_RECORDS, _, _>")]
    pub records: Vec<ScheduledRecord>,
    /// What the model does with each record, such as `text_causal`.
    pub task: Slug,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DatasetIdentity {
    pub(super) config_name: Option<Logical>,
    pub(super) dataset_name: Option<Logical>,
    pub(super) provider: Slug,
    pub(super) revision: Option<super::words::Revision>,
    pub(super) split: Logical,
}

/// One input, and the output that is expected of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduledRecord {
    /// The right answer.
    pub expected_output: String,
    pub(super) input_parts: Vec<Part>,
    pub(super) input_sha256: BareDigest,
    /// The record's id, unique in the schedule.
    pub record_id: Logical,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, try_from = "AnyPart")]
pub(super) enum Part {
    Text(TextPart),
    Content(ContentPart),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TextPart {
    kind: TextKind,
    role: Slug,
    sha256: BareDigest,
    text: String,
}

/// An input that is not text. The schedule binds its bytes, and does not hold them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContentPart {
    /// The content's size in bytes.
    pub byte_length: NonZeroU64,
    /// The name of the content's file in the content store.
    pub content_id: Slug,
    kind: ContentKind,
    /// The content's media type.
    pub media_type: MediaType,
    role: Slug,
    /// The digest of the content's bytes.
    pub sha256: BareDigest,
}

/// The keys of both kinds of part, so that one is read in a single pass.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AnyPart {
    byte_length: Option<NonZeroU64>,
    content_id: Option<Slug>,
    kind: PartKind,
    media_type: Option<MediaType>,
    role: Slug,
    sha256: BareDigest,
    text: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum PartKind {
    Text,
    Content,
}

impl TryFrom<AnyPart> for Part {
    type Error = Error;

    fn try_from(part: AnyPart) -> Result<Self> {
        let AnyPart { role, sha256, .. } = part;
        Ok(match (part.kind, part.text, part.byte_length, part.content_id, part.media_type) {
            (PartKind::Text, Some(text), None, None, None) => {
                Self::Text(TextPart { kind: TextKind::Tag, role, sha256, text })
            }
            (PartKind::Content, None, Some(byte_length), Some(content_id), Some(media_type)) => {
                let kind = ContentKind::Tag;
                Self::Content(ContentPart {
                    byte_length,
                    content_id,
                    kind,
                    media_type,
                    role,
                    sha256,
                })
            }
            (PartKind::Text, ..) => {
                bail!("a text part has only `kind`, `role`, `sha256` and `text`, and needs each")
            }
            (PartKind::Content, ..) => bail!(
                "a content part needs `byte_length`, `content_id` and `media_type`, and has no `text`"
            ),
        })
    }
}

impl Part {
    pub(super) fn prompt(text: &str) -> Result<Self> {
        let (role, sha256) = ("prompt".parse()?, BareDigest::of(text));
        Ok(Self::Text(TextPart { kind: TextKind::Tag, role, sha256, text: text.to_owned() }))
    }

    pub(super) fn role(&self) -> &Slug {
        match self {
            Self::Text(part) => &part.role,
            Self::Content(part) => &part.role,
        }
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }
}

impl Schedule {
    /// Reads and checks a schedule in any layout.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let schedule: Self = json::from_exact(bytes)?;
        schedule.check().map(|()| schedule)
    }

    /// Reads and checks the bytes that a pack holds.
    pub(super) fn parse_canonical(bytes: &[u8]) -> Result<Self> {
        files::check_size(bytes.len() as u64, SCHEDULE_LIMIT)?;
        let schedule: Self = json::from_slice(bytes)?;
        let (checked, canonical) =
            rayon::join(|| schedule.check(), || json::spells(bytes, &schedule));
        if !canonical {
            Self::parse(bytes)?;
            bail!("not canonical JSON");
        }
        checked.map(|()| schedule)
    }

    /// The bytes that a pack holds, and whose digest is the schedule's.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let bytes = json::to_vec(self)?;
        files::check_size(bytes.len() as u64, SCHEDULE_LIMIT).within("the schedule").map(|()| bytes)
    }

    /// The data set's name, if it has one.
    pub fn dataset_name(&self) -> Option<&str> {
        self.dataset_identity.dataset_name.as_deref()
    }

    pub(super) fn check(&self) -> Result<()> {
        let DatasetIdentity { config_name, dataset_name, provider, revision, split } =
            &self.dataset_identity;
        ensure!(
            !["hf_text", "hf_seq2seq", "wikitext2"].contains(&&**provider)
                || (config_name.is_some() && dataset_name.is_some() && revision.is_some()),
            "a data set of `{provider}` needs a name, a configuration and a revision"
        );
        config_name
            .iter()
            .chain(dataset_name)
            .try_for_each(|name| check_length("a data set's name", name, 512))?;
        check_length("`split`", split, 128)?;
        check_count("records", self.records.len(), 1..=MAX_RECORDS)?;
        check_unique("record id", self.records.iter().map(|record| &record.record_id))?;
        let check =
            |it: &ScheduledRecord| it.check().within(format_args!("record `{}`", it.record_id));
        self.records.par_iter().find_map_first(|record| check(record).err()).map_or(Ok(()), Err)
    }
}

impl ScheduledRecord {
    pub(super) fn new(
        record_id: Logical,
        input_parts: Vec<Part>,
        expected_output: String,
    ) -> Result<Self> {
        Ok(Self {
            expected_output,
            input_sha256: BareDigest::of_json(&input_parts)?,
            input_parts,
            record_id,
        })
    }

    /// The prompt, if that is all of the input.
    pub fn prompt(&self) -> Option<&str> {
        match &self.input_parts[..] {
            [Part::Text(part)] if *part.role == *"prompt" => Some(&part.text),
            _ => None,
        }
    }

    /// The prompt and any image before it, if that is all of the input.
    pub fn image_and_prompt(&self) -> Option<(Option<&ContentPart>, &str)> {
        match &self.input_parts[..] {
            [Part::Content(image), Part::Text(text)]
                if (&*image.role, &*text.role) == ("image", "prompt") =>
            {
                Some((Some(image), &text.text))
            }
            _ => Some((None, self.prompt()?)),
        }
    }

    /// The whole input, for people.
    pub fn input_text(&self) -> std::borrow::Cow<'_, str> {
        let part = |part: &Part| match part {
            Part::Text(part) => format!("{}: {}", part.role, part.text),
            Part::Content(part) => format!("{}: [{}]", part.role, part.content_id),
        };
        let parts = || self.input_parts.iter().map(part).collect::<Vec<_>>().join("\n").into();
        self.prompt().map_or_else(parts, Into::into)
    }

    /// A key that is equal for two records exactly if they have the same input and expected output.
    pub(crate) fn question(&self) -> (pairproof_canon::Digest, &str) {
        (self.input_sha256.0, &self.expected_output)
    }

    fn check(&self) -> Result<()> {
        let check_text = |what: &str, text: &str| {
            ensure!(!text.chars().all(is_space), "{what} is blank");
            check_length(what, text, 65_536)
        };
        check_length("its id", &self.record_id, 256)?;
        check_text("the expected output", &self.expected_output)?;
        check_count("input parts", self.input_parts.len(), 1..=64)?;
        if self.input_parts.len() > 1 {
            check_unique("role", self.input_parts.iter().map(Part::role))?;
        }
        ensure!(self.input_parts.iter().any(Part::is_text), "it has no text part");
        for part in &self.input_parts {
            if let Part::Text(TextPart { text, sha256, .. }) = part {
                check_text("the input", text)?;
                BareDigest::of(text).demand("a text's `sha256`", *sha256)?;
            }
        }
        BareDigest::of_json(&self.input_parts)?.demand("`input_sha256`", self.input_sha256)
    }
}
