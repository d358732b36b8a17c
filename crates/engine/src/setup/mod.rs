//! `evaluate --init` and `--freeze-cases`: starting points for those who write their own requests.

mod import;

use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, Access, Destination};
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::{Context, Digest, Result};
use pairproof_evidence::captured::writing::{self, RunOrigin};
use pairproof_evidence::captured::{
    self, Case, CaseSet, Direction, PAYLOAD_LIMIT, Policy, Provenance, Record, Run, Slice, Source,
    Tags,
};
use pairproof_evidence::native::Metric;
use pairproof_evidence::{Side, Sides};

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
Its margin is wider than the default, so `anchors` asks for the reviewer's own copy of the policy.

  pairproof keygen keys
  pairproof evaluate request.yaml --signing-key keys/private.pem
  pairproof report artifacts/evidence --html report.html
  pairproof anchors request.yaml --signer keys/public.pem --policy policy.json --out trust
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
    let request = writing::text(paths, "artifacts/evidence");
    let policy = example.policy()?;
    let runs = Sides::try_new(|side| json::to_pretty(&example.run(side, &policy)?))?;
    let files = [
        ("request.yaml", request.into_bytes()),
        ("policy.json", json::to_pretty(&policy)?),
        (paths.baseline, runs.baseline),
        (paths.subject, runs.subject),
    ];
    Ok(files.map(|(path, bytes)| (path.to_owned(), bytes)).into())
}

impl Example {
    fn policy(self) -> Result<Policy> {
        const MARGIN: f64 = 0.15;
        let scored = |name, key, value| {
            captured::Metric::scored(name, Map::from_iter([(key, value)]), MARGIN)
        };
        let mut metric = match self {
            Self::Classification => scored("normalized_match", "unicode_version", "15.0.0".into())?,
            Self::Extraction => {
                scored("json_fields", "fields", json::convert(&["/order", "/topic"])?)?
            }
            Self::Judge | Self::Import => {
                let rubric = Digest::of("made-up rubric");
                let judge = Provenance::judged(made_up("judge")?, "score".parse()?, rubric);
                captured::Metric::recorded("rating".parse()?, judge, Direction::Higher, MARGIN)?
            }
        };
        metric.name = "quality".parse()?;
        metric.minimum_count = 10_u64.into();
        metric.maximum_interval_width = 0.5.into();
        let mut policy = Policy::new(vec![metric])?;
        policy.slices.push(Slice { name: "refunds".parse()?, tags: topic_tag("refund")? });
        Ok(policy)
    }

    fn run(self, side: Side, policy: &Policy) -> Result<Run> {
        let origin = RunOrigin {
            name: side.name().parse()?,
            source: made_up("example")?,
            model: writing::RunModel::Artifact(Digest::of(format!("made-up {side}"))),
            file: None,
        };
        let records = (0..80).map(|order| self.record(side, order)).collect::<Result<_>>()?;
        writing::run(origin, records, policy)
    }

    fn record(self, side: Side, order: u64) -> Result<Record> {
        let (topic, ask) = match order % 2 {
            0 => ("refund", "I want my money back for"),
            _ => ("delivery", "When will you bring"),
        };
        // The baseline errs on every ninth ticket, and the subject on every eighteenth.
        let is_wrong = order.is_multiple_of(if side == Side::Baseline { 9 } else { 18 });
        let answer = |topic: &str| match self {
            Self::Extraction => {
                Value::object([("order", Value::Number(order.into())), ("topic", topic.into())])
            }
            _ => Value::from(topic),
        };
        let case = Case {
            expected: answer(topic),
            id: format!("ticket-{order:02}").parse()?,
            input: Value::String(format!("{ask} order {order}")),
            metadata: topic_tag(topic)?,
        };
        let rating: f64 = if is_wrong { 0.25 } else { 1.0 };
        Ok(Record {
            output: answer(if is_wrong { "other" } else { topic }),
            scores: Map::from_iter((self == Self::Judge).then(|| ("rating", rating.into()))),
            ..writing::record(&case, Map::default())
        })
    }
}

fn made_up(what: &str) -> Result<Source> {
    Ok(Source { name: format!("made-up {what}").parse()?, version: "1".parse()? })
}

fn topic_tag(topic: &str) -> Result<Tags> {
    Map::from_iter([("topic", topic.to_owned())]).try_into()
}

/// A case set's identity.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FrozenCases {
    /// How many cases the set has.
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
