//! `evaluate --init` and `--freeze-cases`: starting points for those who write their own requests.

mod import;

use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, Access, Destination};
use pairproof_canon::json::{self, Value};
use pairproof_canon::{Context, Digest, Result};
use pairproof_evidence::captured::{CaseSet, PAYLOAD_LIMIT};
use pairproof_evidence::native::Metric;

use crate::{Json, Side, Sides, compare::request_text};

/// A worked example with made-up results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Example {
    /// Labels, matched once normalized.
    Classification,
    /// JSON objects, compared field by field.
    Extraction,
    /// Ratings that a judge recorded.
    Judge,
    /// A native request in import mode, with the sidecars that workers would leave.
    Import,
}

const README: &str = "\
An example request. Its results are made up: put your own runs in inputs/, and your limits in policy.json.

  pairproof evaluate --keygen keys
  pairproof evaluate request.yaml --signing-key keys/private.pem
  pairproof report artifacts/evidence --html report.html
  pairproof anchors request.yaml --signer keys/public.pem --out trust
  pairproof verify artifacts/evidence --trust-profile trust/trust.json --receipt receipt.json
";

/// Makes a new folder with a request, a policy and two runs. Returns the request's path.
pub fn init(folder: &Path, example: Example) -> Result<PathBuf> {
    match example {
        Example::Import => init_import(folder, 40, false),
        _ => publish(folder, &captured_files(example)?),
    }
}

/// [`Example::Import`] at any size, and with likelihoods if asked: the benchmark's input.
#[doc(hidden)]
pub fn init_import(folder: &Path, records: usize, is_nll: bool) -> Result<PathBuf> {
    publish(folder, &import::files(records, if is_nll { Metric::Nll } else { Metric::ExactMatch })?)
}

fn publish(folder: &Path, files: &[(String, Vec<u8>)]) -> Result<PathBuf> {
    let files = files
        .iter()
        .map(|(path, bytes)| (&**path, &**bytes))
        .chain([("README.txt", README.as_bytes())]);
    Destination::new(folder)?
        .publish_folder(files.map(|(path, bytes)| (path, bytes, Access::Editable)))?;
    Ok(folder.join("request.yaml"))
}

fn captured_files(example: Example) -> Result<Vec<(String, Vec<u8>)>> {
    let paths = Sides { baseline: "inputs/baseline.json", subject: "inputs/subject.json" };
    let request = request_text(paths, "artifacts/evidence");
    let runs = Sides::try_new(|side| json::to_pretty(&example.run(side)?))?;
    let policy = json::to_pretty(&example.policy())?;
    let files = [
        ("request.yaml", request.into_bytes()),
        ("policy.json", policy),
        (paths.baseline, runs.baseline),
        (paths.subject, runs.subject),
    ];
    Ok(files.map(|(path, bytes)| (path.to_owned(), bytes)).into())
}

impl Example {
    fn policy(self) -> Json {
        let metric = (Json::default().with("name", "quality").with("aggregation", "mean"))
            .with("direction", "higher")
            .with("unit", "score")
            .with("minimum_count", 10)
            .with("maximum_regression", 0.15)
            .with("maximum_interval_width", 0.5);
        let (kind, configuration) = match self {
            Self::Classification => {
                ("normalized_match", Json::default().with("unicode_version", "15.0.0"))
            }
            Self::Extraction => {
                ("json_fields", Json::default().with("fields", ["/order", "/topic"]))
            }
            Self::Judge | Self::Import => ("recorded", Json::default()),
        };
        let mut metric = metric.with("kind", kind).with("configuration", configuration);
        if self == Self::Judge {
            metric = metric.with("score_key", "rating").with("accepted_provenance", provenance());
        }
        let slice = Json::default()
            .with("name", "refunds")
            .with("where", Json::default().with("topic", "refund"));
        (Json::default().with("format", "invarlock/comparison-policy-v1"))
            .with("metrics", [metric])
            .with("slices", [slice])
    }

    fn run(self, side: Side) -> Result<Json> {
        let records = (0..80).map(|order| self.record(side, order)).collect::<Result<Vec<_>>>()?;
        let provenance = (self == Self::Judge).then(|| ("rating", provenance()));
        Ok((Json::default()
            .with("format", "invarlock/evaluation-run-v1")
            .with("run_id", side.name()))
        .with("source", Json::default().with("name", "made-up example").with("version", "1"))
        .with("artifact_digest", Digest::of(format!("made-up {side}")))
        .with("source_digest", ())
        .with("score_provenance", json::Map::from_iter(provenance))
        .with("records", records))
    }

    fn record(self, side: Side, order: usize) -> Result<Json> {
        let asks = [("refund", "I want my money back for"), ("delivery", "When will you bring")];
        let (topic, ask) = asks[order % 2];
        // The baseline errs on every ninth ticket, and the subject on every other one of those.
        let is_wrong = order.is_multiple_of(if side == Side::Baseline { 9 } else { 18 });
        let answer = |topic: &str| match self {
            Self::Extraction => {
                json::convert(&Json::default().with("order", order).with("topic", topic))
            }
            _ => Ok(Value::from(topic)),
        };
        let rating = (self == Self::Judge).then_some(("rating", if is_wrong { 0.25 } else { 1.0 }));
        Ok((Json::default().with("id", format!("ticket-{order:02}")))
            .with("input", format!("{ask} order {order}"))
            .with("expected", answer(topic)?)
            .with("output", answer(if is_wrong { "other" } else { topic })?)
            .with("scores", json::Map::from_iter(rating))
            .with("metadata", Json::default().with("topic", topic))
            .with("context", Json::default())
            .with("error", ()))
    }
}

fn provenance() -> Json {
    (Json::default().with("kind", "judge").with("source", "made-up judge").with("version", "1"))
        .with("unit", "score")
        .with("rubric_digest", Digest::of("made-up rubric"))
}

/// A case set's identity.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FrozenCases {
    /// How many cases it has.
    pub count: usize,
    /// What a policy's `expected_case_set_digest` pins.
    pub digest: Digest,
}

/// Checks a case set and, if asked, writes its sorted canonical form to a new file.
pub fn freeze_cases(cases: &Path, output: Option<&Path>) -> Result<FrozenCases> {
    let set = CaseSet::parse(&files::read(cases, PAYLOAD_LIMIT)?).within(cases.display())?;
    if let Some(output) = output {
        Destination::new(output)?.publish_file(&json::to_line(&set)?, Access::Editable)?;
    }
    Ok(FrozenCases { count: set.cases().len(), digest: set.digest()? })
}
