//! Pairproof as a library. Every command of the `pairproof` binary is one call here.
//!
//! This crate's API is stable. Options are built with `new` and then by setting fields, so that
//! later versions can add to them.
//!
//! ```
#![doc = include_str!("../examples/sign_and_verify.rs")]
//! ```

mod anchors;
mod cache;
mod compare;
mod decisions;
mod describe;
#[cfg(feature = "diagnostics")]
mod diagnose;
mod evaluate;
mod image;
mod keys;
mod native_request;
mod output;
mod providers;
mod receipt;
mod report;
mod scorers;
mod setup;
mod tasks;
mod verify;

pub use anchors::{Anchored, AnchorsOptions, anchors};
pub use cache::{CacheOptions, Journal, Journals, Prune, list_cache, prune_cache};
pub use compare::cluster::{
    RanShard, ShardOptions, SlurmOptions, WrittenJobs, merge_jobs, run_shard, write_jobs,
};
pub use compare::{CompareOptions, Compared, EmbeddedProvider, compare};
pub use decisions::{
    CheckOptions, CheckedDecision, CheckedDecisions, ConfirmOptions, GateOptions, Gated, Made,
    MakeOptions, Permit, Ran,
};
pub use decisions::{check_decisions, confirm, confirm_after_review, gate, make_decisions};
pub use decisions::{memory, seal, shipped_rules};
#[cfg(feature = "diagnostics")]
pub use diagnose::{DiagnoseOptions, Diagnosed, diagnose};
pub use evaluate::{EvaluateOptions, Evaluated, Preflight, Signing, evaluate, preflight};
pub use image::{ImageOptions, build_image};
pub use keys::{KeyFiles, keygen};
pub use output::Json;
pub use pairproof_canon::{Digest, Error, Result};
pub use pairproof_decision as decision;
pub use pairproof_evidence::assessment::{AssessedRow, Assessment, Method, Reason, Verdict};
pub use pairproof_evidence::captured::{DEFAULT_DRAW_BUDGET, Direction, FULL_DRAW_BUDGET, OnError};
pub use pairproof_evidence::native::{Answer, Scorer};
pub use pairproof_evidence::{Side, Sides};
pub use pairproof_import::{DataOptions, unescape};
#[doc(hidden)]
pub use pairproof_runner::container::work;
pub use pairproof_runner::container::{RuntimeLayer, RuntimeOptions, SideRuntime};
pub use pairproof_runner::{Event, Observer, Silent, Unit};
pub use pairproof_weights::{Diagnosis, TensorChange};
pub use providers::{
    CheckedProvider, ListedProvider, ListedProviders, ProviderOptions, check_provider,
    list_providers,
};
pub use receipt::{CheckedReceipt, ReceiptOptions, check_receipt};
pub use report::{ReportOptions, Reported, report};
pub use scorers::Scorers;
pub use setup::{Example, FrozenCases, freeze_cases, init, init_import};
pub use verify::{ExplicitTrust, Pins, TrustSource, Verification, VerifyOptions, verify};
