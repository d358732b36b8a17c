//! The request: which two runs are compared, under which policy, and where the evidence goes.

use std::path::Path;

use pairproof_canon::files::{self, Root, RootedPath};
use pairproof_canon::json::{self, Value};
use pairproof_canon::{Context, Digest, Result, constant, ensure, error};
use serde::{Deserialize, Serialize};

use super::{Captured, Kind, Policy, Run, RunSource};
use crate::yaml::{Document, REQUEST_LIMIT};
use crate::{Side, Sides};

constant!(RequestFormat = "invarlock/evaluation-request-v2");

/// A request file, and the folder that its paths are resolved beneath.
#[derive(Debug)]
pub struct Request {
    /// The request's folder.
    pub root: Root,
    /// Where each run comes from, and its file.
    pub sides: Sides<(RunSource, RootedPath)>,
    /// The policy file.
    pub policy: RootedPath,
    /// Where the evidence goes.
    pub output: RootedPath,
    pub(super) metric: Option<Kind>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Authored {
    comparison: AuthoredComparison,
    #[serde(rename = "execution")]
    _execution: Execution,
    #[serde(rename = "format_version")]
    _format: RequestFormat,
    output: Output,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AuthoredComparison {
    baseline: RunSource,
    #[serde(default, deserialize_with = "selectable")]
    metric: Option<Kind>,
    policy: RootedPath,
    subject: RunSource,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Output {
    evidence: RootedPath,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Execution {
    mode: Captured,
}

/// The request as a pack holds it: digests in place of paths.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NormalizedRequest {
    comparison: NormalizedComparison,
    execution: Execution,
    format: RequestFormat,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct NormalizedComparison {
    baseline: RunSource,
    #[serde(default, deserialize_with = "selectable", skip_serializing_if = "Option::is_none")]
    metric: Option<Kind>,
    policy_digest: Digest,
    subject: RunSource,
}

impl Request {
    /// Reads a request file. Nothing that it names is opened yet.
    pub fn load(path: &Path) -> Result<Self> {
        ensure!(
            !path.is_dir(), "{}: this is a folder", path.display();
            hint: "name the request file, such as {}", path.join("request.yaml").display()
        );
        let bytes = files::read(path, REQUEST_LIMIT)?;
        Self::parse(&bytes, Root::open(files::parent(path))?).within(path.display())
    }

    fn parse(bytes: &[u8], root: Root) -> Result<Self> {
        let document = Document::parse(bytes, ".service_identity.configuration")?;
        let format = document.value().get("format_version").and_then(Value::as_str);
        if let Some(format) = format.filter(|it| json::convert::<RequestFormat>(it).is_err()) {
            let error = error!(
                "requests of format `{format}` are not supported";
                hint: "Pairproof evaluates `invarlock/evaluation-request-v2`"
            );
            return Err(document.locate("format_version", error));
        }
        let Authored { comparison, output, .. } = document.decode()?;
        let mut sources = Sides { baseline: comparison.baseline, subject: comparison.subject };
        let sides = Sides::try_new(|side| {
            let (source, key) = (sources.get_mut(side), format!("comparison.{side}"));
            let path = source.take_path().within(format_args!("`{key}`"));
            path.map(|path| (source.clone(), path)).map_err(|error| document.locate(&key, error))
        })?;
        let (policy, metric) = (comparison.policy, comparison.metric);
        Ok(Self { root, sides, policy, metric, output: output.evidence })
    }

    pub(super) fn normalize(
        &self,
        runs: Sides<Digest>,
        policy_digest: Digest,
    ) -> NormalizedRequest {
        let Sides { baseline, subject } =
            Sides::new(|side| self.sides[side].0.normalize(runs[side]));
        let metric = self.metric;
        NormalizedRequest {
            comparison: NormalizedComparison { baseline, metric, policy_digest, subject },
            execution: Execution::default(),
            format: RequestFormat::Tag,
        }
    }
}

impl NormalizedRequest {
    pub(super) fn check_shape(&self) -> Result<()> {
        self.comparison.baseline.check_normalized().within(Side::Baseline)?;
        self.comparison.subject.check_normalized().within(Side::Subject)
    }

    /// Fails unless these are the runs and the policy that the request describes.
    pub(super) fn check(
        &self,
        runs: &Sides<Run>,
        digests: Sides<Digest>,
        policy: &Policy,
    ) -> Result<()> {
        let NormalizedComparison { baseline, metric, policy_digest, subject } = &self.comparison;
        policy_digest.demand("the policy", policy.digest()?)?;
        ensure!(
            metric.is_none_or(|kind| matches!(&policy.metrics[..], [only] if only.kind == kind)),
            "`comparison.metric` demands a policy whose only metric is of that kind"
        );
        for (side, source) in [(Side::Baseline, baseline), (Side::Subject, subject)] {
            source.check(&runs[side], digests[side]).within(side)?;
            if let Some(pinned) = policy.expected_case_set_digest {
                let answered = runs[side].case_set_digest()?;
                pinned.demand(format_args!("{side}: the policy's case set"), answered)?;
            }
        }
        Ok(())
    }
}

/// The two kinds that a request may insist on.
fn selectable<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Kind>, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum Selectable {
        ExactMatch,
        NormalizedNllPerUtf8Byte,
    }
    Ok(Some(match Selectable::deserialize(deserializer)? {
        Selectable::ExactMatch => Kind::ExactMatch,
        Selectable::NormalizedNllPerUtf8Byte => Kind::Nll,
    }))
}
