//! Writing a captured request. Every run that Pairproof makes is put together here.

use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::{Digest, Result};

use crate::captured::{Case, Name, Policy, Record, Run, ScoreSource, ServiceIdentity, Source};
use crate::{Side, Sides};

/// The folder of a request root that holds its pack.
pub const EVIDENCE: &str = "evidence";
/// The file of a request root that holds its request.
pub const REQUEST: &str = "request.yaml";
/// The file of a request root that holds its policy.
pub const POLICY: &str = "policy.json";
/// The files of a request root that hold its runs.
pub const RUNS: Sides<&str> = Sides { baseline: "baseline.json", subject: "subject.json" };

/// A request and its inputs, by name.
pub type RequestFiles = Vec<(&'static str, Vec<u8>)>;

/// Where one side's records come from.
#[derive(Clone)]
pub struct RunOrigin {
    /// The run's name.
    pub name: Name,
    /// The program that gave the records.
    pub source: Source,
    /// The model or service that gave the records.
    pub model: RunModel,
    /// The digest of the file that the records were read from, if any.
    pub file: Option<Digest>,
}

/// What gave a run's results.
#[derive(Clone)]
pub enum RunModel {
    /// A model's files, by their digest.
    Artifact(Digest),
    /// A server.
    Service(Box<ServiceIdentity>),
}

impl RunModel {
    /// The digest of the model's files, unless the model is a service.
    pub fn artifact(&self) -> Option<Digest> {
        if let Self::Artifact(digest) = self { Some(*digest) } else { None }
    }

    /// The service, unless the model is a set of files.
    pub fn service(&self) -> Option<&ServiceIdentity> {
        if let Self::Service(service) = self { Some(service) } else { None }
    }
}

/// A record of this case that has no result yet.
pub fn record(case: &Case, context: Map) -> Record {
    Record {
        context: Value::Object(context),
        error: None,
        expected: case.expected.clone(),
        id: case.id.clone(),
        input: case.input.clone(),
        likelihood: None,
        metadata: case.metadata.clone(),
        output: Value::Null,
        scores: Map::default(),
    }
}

/// Builds a run whose recorded scores have the provenance that the policy accepts.
pub fn run(origin: RunOrigin, records: Vec<Record>, policy: &Policy) -> Result<Run> {
    let mut score_provenance = Map::default();
    for metric in &policy.metrics {
        if let ScoreSource::Recorded { key, provenance } = metric.score_source()? {
            score_provenance.insert(key, provenance.clone());
        }
    }
    Ok(Run {
        artifact_digest: origin.model.artifact(),
        format: Default::default(),
        records,
        run_id: origin.name,
        score_provenance,
        service_identity: origin.model.service().cloned(),
        source: origin.source,
        source_digest: origin.file,
    })
}

/// The files of a request for these runs.
pub fn files(runs: &Sides<Run>, policy: &Policy) -> Result<RequestFiles> {
    Ok(vec![
        (RUNS.baseline, json::to_line(&runs.baseline)?),
        (RUNS.subject, json::to_line(&runs.subject)?),
        (POLICY, json::to_pretty(policy)?),
        (REQUEST, text(RUNS, EVIDENCE).into_bytes()),
    ])
}

/// A request for two whole runs and `policy.json`.
pub fn text(runs: Sides<&str>, evidence: &str) -> String {
    let side =
        |side: Side| format!("  {side}:\n    path: {}\n    adapter: invarlock\n", runs[side]);
    format!(
        "format_version: invarlock/evaluation-request-v2\nexecution:\n  mode: captured\n\
         comparison:\n{}  policy: {POLICY}\noutput:\n  evidence: {evidence}\n",
        Side::BOTH.map(side).concat()
    )
}
