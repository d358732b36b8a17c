//! Where a native pack keeps each file.

use pairproof_canon::{Result, files::MIB};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Side;

pub(super) const REQUEST: &str = "request.json";
pub(super) const SCHEDULE: &str = "schedule/runtime-behavioral-schedule.json";
pub(super) const PAIRED: &str = "records/paired-records.json";
pub(super) const REPORT: &str = "reports/evaluation.report.json";
/// This file holds the policy's digest, not the policy.
pub(super) const POLICY: &str = "inputs/policy.json";
pub(super) const PACK_LIMIT: u64 = 512 * MIB;

/// One `T` for each sidecar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SideFiles<T> {
    /// What the model is.
    pub identity: T,
    /// What it gave for each record.
    pub observation: T,
    /// What ran it, and how.
    pub receipt: T,
    /// The digests of the model, the schedule and the results.
    pub run_report: T,
    /// The role and the policy that it ran for.
    pub runtime_config: T,
    /// The container, and the digests of the other five sidecars.
    pub runtime_manifest: T,
}

/// The sidecars' names.
pub const SIDECARS: SideFiles<&str> = SideFiles {
    identity: "model-artifact.identity.json",
    observation: "runtime-scoring.observation.json",
    receipt: "runtime-provider.receipt.json",
    run_report: "report.json",
    runtime_config: "run.yaml",
    runtime_manifest: "runtime.manifest.json",
};

impl<T> SideFiles<T> {
    /// All six values, in one fixed order.
    pub fn into_array(self) -> [T; 6] {
        [
            self.identity,
            self.observation,
            self.receipt,
            self.run_report,
            self.runtime_config,
            self.runtime_manifest,
        ]
    }

    /// Converts each sidecar's value.
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> SideFiles<U> {
        let [identity, observation, receipt, run_report, runtime_config, runtime_manifest] =
            self.into_array().map(convert);
        SideFiles { identity, observation, receipt, run_report, runtime_config, runtime_manifest }
    }

    /// Converts each sidecar's value, or gives the error of every one that fails.
    pub fn try_map<U>(self, convert: impl FnMut(T) -> Result<U>) -> Result<SideFiles<U>> {
        let mut problems = pairproof_canon::Problems::default();
        let each = self.map(convert).map(|result| problems.note(result));
        let all = || {
            Some(SideFiles {
                identity: each.identity?,
                observation: each.observation?,
                receipt: each.receipt?,
                run_report: each.run_report?,
                runtime_config: each.runtime_config?,
                runtime_manifest: each.runtime_manifest?,
            })
        };
        problems.finish(all())
    }
}

impl SideFiles<String> {
    /// Where a pack keeps one side's sidecars.
    pub(super) fn paths(side: Side) -> Self {
        let folder = |name| if name == SIDECARS.run_report { "runs" } else { "providers" };
        SIDECARS.map(|name| format!("{}/{side}/{name}", folder(name)))
    }
}

pub(super) fn input_path(role: &str) -> String {
    format!("inputs/{role}.json")
}
