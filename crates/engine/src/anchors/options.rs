//! The options of `anchors`.

use std::ffi::OsString;
use std::path::PathBuf;

use pairproof_evidence::Sides;
use pairproof_evidence::captured::Direction;
use pairproof_import::DataOptions;
use pairproof_results::per_metric::PerMetric;

use crate::RuntimeOptions;

/// The options of `anchors`: the request to pin, and what to check it against.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AnchorsOptions {
    /// The verifier's own copy of the request (beside its inputs), or of the folder that `compare` wrote.
    pub request: PathBuf,
    /// The signer's public key file, or its fingerprint.
    pub signer: PathBuf,
    /// A new folder for the profile.
    pub out: PathBuf,
    /// The name to sign receipts under. By default it is made from the key's fingerprint.
    pub verifier_identity: Option<String>,
    /// The key to sign receipts with, which is copied into `out`. By default a new one is made.
    pub verifier_key: Option<PathBuf>,
    /// The verifier's own policy, which the request's must equal.
    pub policy: Option<PathBuf>,
    /// The widest margins that the verifier accepts, per metric or for all. By default, the usual margins.
    pub margin: PerMetric<f64>,
    /// Whether higher or lower is better for a metric, where neither its log nor its name says.
    pub direction: PerMetric<Direction>,
    /// The kinds of waived check that the verifier accepts.
    pub allow: Vec<String>,
    /// The verifier's own models, which the runs must name.
    pub models: Sides<Option<OsString>>,
    /// The base model for an adapter in `models`. By default, the baseline.
    pub adapter_base: Option<OsString>,
    /// The verifier's own copy of the data, which must give the request's questions.
    pub data: Option<PathBuf>,
    /// The verifier's own suite, whose tasks must be the request's.
    pub suite: Option<PathBuf>,
    /// The suite's tasks to check. By default, all.
    pub tasks: Vec<String>,
    /// How the data's rows become prompts. By default, as the request or the suite says.
    pub layout: DataOptions,
    /// Whether prompts are turns of a chat.
    pub chat: bool,
    /// Whether to leave out the tasks' few-shot examples.
    pub zero_shot: bool,
    /// For a native request, the images that the verifier expects. The other runtime options are ignored.
    pub runtime: RuntimeOptions,
}

impl AnchorsOptions {
    /// Options that pin a request, with every optional setting at its default.
    pub fn new(
        request: impl Into<PathBuf>,
        signer: impl Into<PathBuf>,
        out: impl Into<PathBuf>,
    ) -> Self {
        let (request, signer, out) = (request.into(), signer.into(), out.into());
        let (verifier_identity, verifier_key, policy, models, runtime) = Default::default();
        let (data, suite, tasks, layout, chat, zero_shot) = Default::default();
        Self {
            request,
            signer,
            out,
            verifier_identity,
            verifier_key,
            policy,
            models,
            adapter_base: None,
            margin: PerMetric::default(),
            direction: PerMetric::default(),
            allow: Vec::new(),
            data,
            suite,
            tasks,
            layout,
            chat,
            zero_shot,
            runtime,
        }
    }
}
