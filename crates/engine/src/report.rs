//! `report`: show authenticated evidence.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, Access, Destination};
use pairproof_canon::{Context, Error, Result, ensure};
use pairproof_evidence::pack::Family;
use pairproof_report::Report;

use crate::{Assessment, Json, describe::describe};

const RESULT: &str = "invarlock/evidence-report-v2";

/// What to report, and where. Each file must be new, and outside the pack.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReportOptions {
    /// The pack.
    pub evidence: PathBuf,
    /// A self-contained web page.
    pub html: Option<PathBuf>,
    /// Markdown.
    pub markdown: Option<PathBuf>,
    /// JUnit XML.
    pub junit: Option<PathBuf>,
    /// Whether the terminal text shows settings and bindings too.
    pub explain: bool,
}

type Render = fn(&Report) -> Result<String>;

impl ReportOptions {
    /// Reports a pack without writing any file.
    pub fn new(evidence: impl Into<PathBuf>) -> Self {
        Self { evidence: evidence.into(), html: None, markdown: None, junit: None, explain: false }
    }

    /// What `--json` prints when [`report`] has failed.
    pub fn failure_json(&self, error: &Error) -> Json {
        (self.json(Json::failure(RESULT, error)))
            .with("pack_manifest_digest", ())
            .with("written_outputs", Json::default())
    }

    fn json(&self, json: Json) -> Json {
        let is_captured =
            matches!(crate::verify::open(&self.evidence), Ok(Ok((_, Family::Captured))));
        json.with("kind", if is_captured { "captured" } else { "runtime" })
            .with("requested_outputs", self.outputs_json())
            .with("failed_output", ())
    }

    fn outputs_json(&self) -> Json {
        self.outputs().fold(Json::default(), |json, (format, path, _)| json.with_path(format, path))
    }

    fn outputs(&self) -> impl Iterator<Item = (&'static str, &Path, Render)> {
        let formats: [(_, _, Render); 3] = [
            ("html", &self.html, Report::html),
            ("markdown", &self.markdown, |report| Ok(report.markdown())),
            ("junit", &self.junit, |report| Ok(report.junit())),
        ];
        formats
            .into_iter()
            .filter_map(|(format, path, render)| Some((format, path.as_deref()?, render)))
    }
}

/// A rendered report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reported {
    /// The verdict and its rows.
    pub assessment: Assessment,
    /// Reasons to doubt the verdict.
    pub caveats: Vec<String>,
    /// The report for a terminal, with ANSI colours.
    pub terminal: String,
    /// The files that were written.
    pub written: Vec<PathBuf>,
    /// What `--json` prints.
    pub json: Json,
}

/// Checks that a pack is whole, and renders it. Either every file is written, or none.
pub fn report(options: &ReportOptions) -> Result<Reported> {
    let place = options.evidence.display();
    let (pack, _) =
        crate::verify::open(&options.evidence)?.map_err(|it| it.error).within(&place)?;
    let (mut destinations, mut distinct) = (Vec::new(), BTreeSet::new());
    for (_, path, render) in options.outputs() {
        pack.keep_outside("report", path)?;
        ensure!(
            distinct.insert(files::resolve(path)?),
            "{}: named for two formats",
            path.display()
        );
        destinations.push((Destination::new(path)?, render));
    }
    let report = describe(&pack).map_err(|it| it.error).within(&place)?;

    let mut written: Vec<PathBuf> = Vec::new();
    for (destination, render) in destinations {
        let published = render(&report)
            .and_then(|it| destination.publish_file(it.as_bytes(), Access::Editable));
        if published.is_err() {
            written.iter().for_each(|path| drop(std::fs::remove_file(path)));
        }
        published?;
        written.push(destination.path().to_owned());
    }
    let json = (options.json(Json::new(RESULT, true)).with("errors", [(); 0]))
        .with("pack_manifest_digest", pack.manifest_digest())
        .with("written_outputs", options.outputs_json())
        .with("assessment", &report.assessment);
    let terminal = report.terminal(options.explain);
    Ok(Reported { assessment: report.assessment, caveats: report.caveats, terminal, written, json })
}
