//! The request: which two runs are compared, under which policy, and where the evidence goes.

use pairproof_canon::files::{Root, RootedPath};
use pairproof_canon::yaml::Document;
use pairproof_canon::{Context, Digest, Result, constant, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Captured, Kind, Policy, Run, RunSource};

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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Authored {
    comparison: AuthoredComparison,
    #[serde(rename = "execution")]
    _execution: Execution,
    #[serde(rename = "format_version")]
    _format: RequestFormat,
    output: Output,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AuthoredComparison {
    baseline: RunSource,
    #[serde(default, deserialize_with = "selectable", skip_serializing_if = "Option::is_none")]
    metric: Option<Kind>,
    policy: RootedPath,
    subject: RunSource,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Output {
    evidence: RootedPath,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Execution {
    mode: Captured,
}

/// The request as a pack holds it: digests in place of paths.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NormalizedRequest {
    comparison: NormalizedComparison,
    execution: Execution,
    format: RequestFormat,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NormalizedComparison {
    baseline: RunSource,
    #[serde(default, deserialize_with = "selectable", skip_serializing_if = "Option::is_none")]
    metric: Option<Kind>,
    policy_digest: Digest,
    subject: RunSource,
}

impl Request {
    pub(crate) fn decode(document: &Document, root: Root) -> Result<Self> {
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
