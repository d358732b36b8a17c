//! A plan's records as the data set of a native request.

use pairproof_abi::{Image, Prompt};
use pairproof_canon::{BareDigest, Result, bail, json};
use pairproof_evidence::native::Logical;

use super::{folder::DATASET, plan::Plan};
use crate::Json;

/// The file, and how a request describes it.
pub(super) fn write(plan: &Plan) -> Result<(Vec<u8>, Json)> {
    let mut bytes = Vec::new();
    for (case, record) in &plan.cases {
        let prompt = match &record.prompt {
            Prompt::Text(text) => text,
            Prompt::Chat(turns) if turns.len() == 1 => &turns[0].content,
            Prompt::Chat(_) => bail!(
                "a native record holds one prompt, so `--chat` cannot have `--shots` in a container"
            ),
        };
        let mut row = Json::default()
            .with("id", &case.id)
            .with("prompt", prompt)
            .with("expected", &case.expected);
        if let Some(image) = &record.image {
            row = (row.with("image_id", content_id(image)).with("image_sha256", &image.sha256))
                .with("image_byte_length", image.byte_length)
                .with("image_media_type", &image.media_type);
        }
        bytes.extend(json::to_line(&row)?);
    }
    let name = plan.task.parse::<Logical>().map_or("data".to_owned(), |name| name.to_string());
    let mut described =
        (Json::default().with("path", DATASET).with("sha256", BareDigest::of(&bytes)))
            .with("format", "jsonl")
            .with("name", name)
            .with("split", "test")
            .with("id_field", "id")
            .with("input_field", "prompt")
            .with("expected_output_field", "expected");
    if plan.images().next().is_some() {
        described = described.with("content_role", "image");
        for part in ["id", "sha256", "byte_length", "media_type"] {
            described = described.with(&format!("content_{part}_field"), format!("image_{part}"));
        }
    }
    Ok((bytes, described))
}

/// An image's name in the content store.
pub(super) fn content_id(image: &Image) -> String {
    format!("image_{:.32}", image.sha256)
}
