//! A task's records as the data set of a native request.

use pairproof_abi::Image;
use pairproof_canon::{Result, bail, json};
use pairproof_evidence::native::Dataset;
use pairproof_measure::folder::DATASET;
use pairproof_measure::measure::Question;
use pairproof_measure::task::Task;
use serde::Serialize;

#[derive(Serialize)]
struct Row<'a> {
    id: &'a str,
    prompt: &'a str,
    expected: &'a json::Value,
    #[serde(flatten)]
    image: Option<ImageColumns<'a>>,
}

#[derive(Serialize)]
struct ImageColumns<'a> {
    image_id: String,
    image_sha256: &'a str,
    image_byte_length: u64,
    image_media_type: &'a str,
}

/// The data set file's bytes, and the request's description of that file.
pub(super) fn write(task: &Task) -> Result<(Vec<u8>, Dataset)> {
    let mut bytes = Vec::new();
    for Question { case, record, .. } in &task.questions {
        let Some(prompt) = record.prompt.as_one_text() else {
            bail!(
                "a native record holds one prompt, so a chat in a container cannot have `--shots`, a system prompt, tools or several turns";
                hint: "run on the host"
            )
        };
        let image = record.image.as_ref().map(|image| ImageColumns {
            image_id: content_id(image),
            image_sha256: &image.sha256,
            image_byte_length: image.byte_length,
            image_media_type: &image.media_type,
        });
        bytes.extend(json::to_line(&Row {
            id: &case.id,
            prompt,
            expected: &case.expected,
            image,
        })?);
    }
    let name = task.name.parse().or_else(|_| "data".parse())?;
    let described = Dataset::new(DATASET.parse()?, &bytes, name)?.with_ids()?;
    let has_images = task.images().next().is_some();
    Ok((bytes, if has_images { described.with_images()? } else { described }))
}

/// An image's name in the content store.
pub(super) fn content_id(image: &Image) -> String {
    format!("image_{:.32}", image.sha256)
}
