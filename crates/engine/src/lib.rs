//! Pairproof as a library. Every command of the `pairproof` binary is one call here.
//!
//! What the example below and the docs show is stable, and all else may change. Options are built
//! with `new` and then by setting fields, so that later versions can add to them.
//!
//! ```
#![doc = include_str!("../examples/sign_and_verify.rs")]
//! ```

mod adapters;
mod anchors;
mod attestation;
mod cache;
mod compare;
mod container_worker;
mod data;
#[cfg(feature = "diagnostics")]
mod diagnose;
mod evaluate;
mod image;
mod providers;
mod runtime;
mod scorers;
mod setup;

pub use anchors::{Anchored, AnchorsOptions, anchors};
pub use attestation::check_attestation;
pub use cache::{CacheOptions, Journal, Journals, Prune, list_cache, prune_cache};
pub use compare::options::CompareOptions;
pub use compare::{Compared, WrittenJobs, compare, merge_jobs, write_jobs};
pub use compare::{ComparedSubjects, Pick, SubjectsOptions, compare_subjects};
#[doc(hidden)]
pub use container_worker::work;
pub use data::{ShippedSuite, shipped_suite, shipped_suites};
#[cfg(feature = "diagnostics")]
pub use diagnose::{DiagnoseOptions, Diagnosed, diagnose};
pub use evaluate::{EvaluateOptions, Evaluated, Preflight, Signing, evaluate, preflight};
pub use image::{ImageOptions, build_image};
pub use pairproof_abi::Capabilities;
pub use pairproof_canon::own_keys::{KeyFiles, keygen};
pub use pairproof_canon::{Digest, Error, ErrorKind, Result};
pub use pairproof_canon::{Event, Observer, Silent, Unit};
pub use pairproof_decision as decision;
pub use pairproof_evidence::assessment::{AssessedRow, Assessment, Look, Method, Reason, Verdict};
pub use pairproof_evidence::captured::{DEFAULT_DRAW_BUDGET, Direction, FULL_DRAW_BUDGET, OnError};
pub use pairproof_evidence::differences::{Difference, DifferenceKind};
pub use pairproof_evidence::metrics::Descriptor;
pub use pairproof_evidence::native::{Answer, Scorer};
pub use pairproof_evidence::{Side, Sides};
pub use pairproof_gate::{
    CheckOptions, CheckedDecision, CheckedDecisions, ConfirmOptions, GateOptions, Gated, Made,
    MakeOptions, Permit, Ran,
};
pub use pairproof_gate::{CheckedLog, GuardOptions, LogOptions, read_log};
pub use pairproof_gate::{
    HookOptions, HookReply, McpOptions, hook, hook_hosts, hook_settings, proxy_mcp,
};
pub use pairproof_gate::{RuleTestOptions, TestedCase, TestedRules, test_rules};
pub use pairproof_gate::{check_decisions, confirm, gate, make_decisions};
pub use pairproof_gate::{memory, seal, shipped_rules};
pub use pairproof_import::{DataOptions, unescape};
pub use pairproof_measure::ServerOptions;
pub use pairproof_measure::{EmbeddedProvider, Precision};
pub use pairproof_measure::{RanShard, ShardOptions, SlurmOptions, run_shard};
pub use pairproof_report::margins_in_words;
pub use pairproof_results::per_metric::PerMetric;
pub use pairproof_review::Json;
pub use pairproof_review::Scorers;
pub use pairproof_review::attest;
pub use pairproof_review::{AttestCheckOptions, AttestOptions, Attested, CheckedAttestation};
pub use pairproof_review::{CheckedReceipt, ReceiptOptions, check_receipt};
pub use pairproof_review::{ExplicitTrust, Pins, TrustSource, Verification, VerifyOptions, verify};
pub use pairproof_review::{ReportOptions, Reported, report};
pub use pairproof_weights::{Diagnosis, TensorChange};
pub use providers::{
    CheckedProvider, ListedProvider, ListedProviders, ProviderOptions, check_provider,
    list_providers,
};
pub use runtime::{RuntimeLayer, RuntimeOptions, SideRuntime};
pub use scorers::executable_scorers;
pub use setup::{Example, FrozenCases, freeze_cases, init, init_import};
