//! Writing a native request.

use pairproof_canon::{Result, json};
use pairproof_evidence::native::{Binding, Metric};
use serde::Serialize;

use crate::{Json, Sides};

/// The parts of a request whose policy is `policy.json`.
pub(crate) struct NativeRequest<'a, D> {
    pub(crate) sides: Sides<Json>,
    pub(crate) dataset: D,
    pub(crate) task: &'a str,
    pub(crate) metric: Metric,
    /// It takes the metric's place.
    pub(crate) scorer: Option<&'a Binding>,
    pub(crate) execution: Json,
    pub(crate) observations: Vec<Json>,
    pub(crate) evidence: &'a str,
}

impl<D: Serialize> NativeRequest<'_, D> {
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        let comparison = (Json::default().with_fields(&self.sides).with("dataset", &self.dataset))
            .with("policy", "policy.json")
            .with("task", self.task);
        let comparison = match self.scorer {
            Some(binding) => comparison.with("scorer_extension", binding),
            None => comparison.with("metric", self.metric),
        };
        let request = (Json::default().with("format_version", "invarlock/evaluation-request-v1"))
            .with("comparison", comparison)
            .with("execution", &self.execution)
            .with("output", Json::default().with("evidence", self.evidence));
        match self.observations.is_empty() {
            true => json::to_pretty(&request),
            false => json::to_pretty(&request.with("observations", &self.observations)),
        }
    }
}
