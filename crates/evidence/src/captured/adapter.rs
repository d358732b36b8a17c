//! Where a run comes from: how a side's file becomes a run, and what a verifier demands about that.

use pairproof_canon::files::RootedPath;
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::{Context, Digest, Result, bail, ensure, error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::projection::{self, Projection};
use super::run::Provenance;
use super::service::ServiceIdentity;
use super::{MAX_RECORDS, Name, Record, Run, Source};

/// Where a run comes from. Only the keys that the author wrote are kept, since they are signed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunSource {
    adapter: Adapter,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    artifact_digest: Option<Option<Digest>>,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    expected_run_digest: Option<Digest>,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    input_projection: Option<Projection>,
    /// The run's file. Present only in a request file.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    path: Option<RootedPath>,
    /// The run's digest. Present only in a pack.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    run_digest: Option<Digest>,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    run_id: Option<Name>,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    score_provenance: Option<Map<Provenance>>,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    service_identity: Option<ServiceIdentity>,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    source: Option<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Adapter {
    Invarlock,
    Jsonl,
    InspectJson,
    LmEvalSamples,
    PromptfooJsonl,
    LangfuseJson,
    EvaluatorJson,
    EvaluatorNativeJson,
}

impl RunSource {
    /// This source as a pack holds it, with the run's digest.
    pub(super) fn normalize(&self, run_digest: Digest) -> Self {
        Self { run_digest: Some(run_digest), ..self.clone() }
    }

    /// Checks a side of a pack's request, by itself.
    pub(super) fn check_normalized(&self) -> Result<()> {
        let digest = self.run_digest.filter(|_| self.path.is_none());
        let digest = digest.ok_or_else(|| error!("it must have a `run_digest`, and no `path`"))?;
        self.expected_run_digest
            .map_or(Ok(()), |pin| pin.demand("`expected_run_digest`", digest))?;
        self.check_keys()
    }

    /// Checks a side of a request file, and takes its path out.
    pub(super) fn take_path(&mut self) -> Result<RootedPath> {
        ensure!(self.run_digest.is_none(), "unknown key `run_digest`"; hint: "a pin is `expected_run_digest`");
        self.check_keys()?;
        self.path.take().ok_or_else(|| error!("missing key `path`"))
    }

    fn check_keys(&self) -> Result<()> {
        let required =
            [self.source.is_some(), self.run_id.is_some(), self.artifact_digest.is_some()];
        let optional = [
            self.score_provenance.is_some(),
            self.service_identity.is_some(),
            self.input_projection.is_some(),
        ];
        if self.adapter == Adapter::Invarlock {
            ensure!(
                !required.contains(&true) && !optional.contains(&true),
                "the adapter `invarlock` takes only `path` and `expected_run_digest`"
            );
        } else {
            ensure!(
                !required.contains(&false),
                "this adapter needs `source`, `run_id` and `artifact_digest`"
            );
            ensure!(
                self.artifact_digest.flatten().is_none() == self.service_identity.is_some(),
                "`artifact_digest` is null exactly when there is a `service_identity`"
            );
            self.service_identity.as_ref().map(ServiceIdentity::check).transpose()?;
        }
        Ok(())
    }

    /// Fails unless this source describes the run.
    pub(super) fn check(&self, run: &Run, digest: Digest) -> Result<()> {
        self.run_digest.map_or(Ok(()), |stated| stated.demand("`run_digest`", digest))?;
        if self.adapter == Adapter::Invarlock {
            return Ok(());
        }
        for (key, agrees) in [
            ("source", self.source.as_ref() == Some(&run.source)),
            ("run_id", self.run_id.as_ref() == Some(&run.run_id)),
            ("artifact_digest", self.artifact_digest == Some(run.artifact_digest)),
            (
                "score_provenance",
                self.score_provenance.clone().unwrap_or_default() == run.score_provenance,
            ),
            ("service_identity", self.service_identity == run.service_identity),
        ] {
            ensure!(agrees, "the request and the run differ in `{key}`");
        }
        ensure!(run.source_digest.is_some(), "an imported run needs a `source_digest`");
        for record in run.records.iter().filter(|_| self.input_projection.is_some()) {
            let held = projection::original(record)?.map(|original| original.projection);
            ensure!(
                held == self.input_projection,
                "record `{}` lacks the request's projection",
                record.id
            );
        }
        Ok(())
    }

    /// The run that these bytes hold.
    pub(super) fn import(&self, bytes: &[u8]) -> Result<Run> {
        let run = match (self.adapter, &self.source, &self.run_id) {
            (Adapter::Invarlock, ..) => json::from_authored(bytes)?,
            (Adapter::Jsonl, Some(source), Some(run_id)) => Run {
                artifact_digest: self.artifact_digest.flatten(),
                format: Default::default(),
                records: self.import_lines(bytes)?,
                run_id: run_id.clone(),
                score_provenance: self.score_provenance.clone().unwrap_or_default(),
                service_identity: self.service_identity.clone(),
                source: source.clone(),
                source_digest: Some(Digest::of(bytes)),
            },
            (adapter, ..) => bail!(
                "the adapter {} can be verified, but not evaluated", json::to_string(&adapter)?;
                hint: "write the results as records, and use the adapter `jsonl`"
            ),
        };
        run.check_shape()?;
        run.check()?;
        Ok(run)
    }

    fn import_lines(&self, bytes: &[u8]) -> Result<Vec<Record>> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let mut records = Vec::new();
        for (number, line) in (1..).zip(bytes.split(|byte| *byte == b'\n')) {
            if line.iter().all(|byte| byte.is_ascii_whitespace() || *byte == 0x0b) {
                continue;
            }
            ensure!(records.len() < MAX_RECORDS, "more than {MAX_RECORDS} records");
            let Line {
                mut context,
                error,
                expected,
                id,
                mut input,
                likelihood,
                metadata,
                output,
                scores,
            } = json::from_slice(line).map_err(|fault| fault.on_line(number, line))?;
            if let Some(projection) = &self.input_projection {
                (input, context) =
                    projection.apply(input, context).within(format_args!("line {number}"))?;
            }
            records.push(Record {
                context,
                error,
                expected,
                id,
                input,
                likelihood,
                metadata,
                output,
                scores,
            });
        }
        Ok(records)
    }
}

/// A record as the adapter `jsonl` reads it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    #[serde(default = "empty_object")]
    context: Value,
    error: Option<String>,
    expected: Value,
    id: Name,
    input: Value,
    #[serde(default, deserialize_with = "json::present")]
    likelihood: Option<super::Likelihood>,
    #[serde(default)]
    metadata: super::Tags,
    output: Value,
    #[serde(default)]
    scores: Map<json::Number>,
}

fn empty_object() -> Value {
    Value::Object(Map::default())
}
