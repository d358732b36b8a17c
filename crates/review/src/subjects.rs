//! The folder that `compare` writes for several subjects: a comparison for each.

use std::path::Path;

use pairproof_report::{Candidate, Lineup};

use crate::Json;

/// Adds what `--json` says of several subjects whose folders are in `root`.
pub fn with_subjects(json: Json, lineup: &Lineup, root: &Path) -> Json {
    let subject = |it: &Candidate| {
        (Json::default().with("name", &it.name).with("bytes", it.bytes))
            .with("verdict", it.assessment.verdict)
            .with("rows", &it.assessment.rows)
            .with("causes", &it.assessment.causes)
            .with("warnings", &it.caveats)
            .with_path("folder", &root.join(&it.folder))
    };
    json.with("verdict", lineup.verdict())
        .with("subjects", Vec::from_iter(lineup.subjects().iter().map(subject)))
        .with("pick", lineup.is_picking().then_some("smallest"))
        .with("picked", lineup.picked().map(|it| &it.name))
        .with("warnings", lineup.caveats())
}

/// The list of subjects in such a folder. It is not signed, so it gives only their names, sizes and order.
#[derive(serde::Deserialize)]
pub(crate) struct Listing {
    pub(crate) subjects: Vec<Listed>,
    #[serde(default)]
    pub(crate) pick: Option<String>,
    pub(crate) picked: Option<String>,
}

#[derive(serde::Deserialize)]
pub(crate) struct Listed {
    pub(crate) name: String,
    pub(crate) bytes: Option<u64>,
    pub(crate) folder: String,
}
