//! Pairproof as a library. Every command of the `pairproof` binary is one call here.
//!
//! This crate's API is stable. Options are built with `new` and then by setting fields, so that
//! later versions can add to them.
//!
//! ```
#![doc = include_str!("../examples/sign_and_verify.rs")]
//! ```

mod adapters;
mod agents;
mod anchors;
mod attest;
mod cache;
mod captured_request;
mod compare;
mod container_worker;
mod data;
mod decisions;
mod describe;
#[cfg(feature = "diagnostics")]
mod diagnose;
mod evaluate;
mod folder;
mod groups;
mod hints;
mod image;
mod keys;
mod lines;
mod margins;
mod output;
mod per_metric;
mod providers;
mod receipt;
mod report;
mod runtime;
mod scorers;
mod scoring;
mod setup;
mod tasks;
mod verify;

pub use agents::{HookOptions, HookReply, McpOptions, hook, hook_hosts, hook_settings, proxy_mcp};
pub use agents::{RuleTestOptions, TestedCase, TestedRules, test_rules};
pub use anchors::{Anchored, AnchorsOptions, anchors};
pub use attest::{AttestCheckOptions, AttestOptions, Attested, CheckedAttestation};
pub use attest::{attest, check_attestation};
pub use cache::{CacheOptions, Journal, Journals, Prune, list_cache, prune_cache};
pub use compare::options::CompareOptions;
pub use compare::{Compared, WrittenJobs, compare, merge_jobs, write_jobs};
pub use compare::{ComparedSubjects, Pick, SubjectsOptions, compare_subjects};
#[doc(hidden)]
pub use container_worker::work;
pub use data::{ShippedSuite, shipped_suite, shipped_suites};
pub use decisions::{
    CheckOptions, CheckedDecision, CheckedDecisions, ConfirmOptions, GateOptions, Gated, Made,
    MakeOptions, Permit, Ran,
};
pub use decisions::{CheckedLog, GuardOptions, LogOptions, read_log};
pub use decisions::{check_decisions, confirm, confirm_after_review, gate, make_decisions};
pub use decisions::{memory, seal, shipped_rules};
#[cfg(feature = "diagnostics")]
pub use diagnose::{DiagnoseOptions, Diagnosed, diagnose};
pub use evaluate::{EvaluateOptions, Evaluated, Preflight, Signing, evaluate, preflight};
pub use image::{ImageOptions, build_image};
pub use keys::{KeyFiles, keygen};
pub use output::Json;
pub use pairproof_abi::Capabilities;
pub use pairproof_canon::{Digest, Error, ErrorKind, Result};
pub use pairproof_decision as decision;
pub use pairproof_evidence::assessment::{AssessedRow, Assessment, Look, Method, Reason, Verdict};
pub use pairproof_evidence::captured::{DEFAULT_DRAW_BUDGET, Direction, FULL_DRAW_BUDGET, OnError};
pub use pairproof_evidence::differences::{Difference, DifferenceKind};
pub use pairproof_evidence::native::{Answer, Scorer};
pub use pairproof_evidence::{Side, Sides};
pub use pairproof_import::{DataOptions, unescape};
pub use pairproof_report::margins_in_words;
pub use pairproof_runner::{Event, Observer, Silent, Unit};
pub use pairproof_weights::{Diagnosis, TensorChange};
pub use providers::{
    CheckedProvider, EmbeddedProvider, ListedProvider, ListedProviders, ProviderOptions,
    check_provider, list_providers,
};
pub use receipt::{CheckedReceipt, ReceiptOptions, check_receipt};
pub use report::{ReportOptions, Reported, report};
pub use runtime::{RuntimeLayer, RuntimeOptions, SideRuntime};
pub use scorers::Scorers;
pub use scoring::Precision;
pub use scoring::cluster::{RanShard, ShardOptions, SlurmOptions, run_shard};
pub use scoring::server::ServerOptions;
pub use setup::{Example, FrozenCases, freeze_cases, init, init_import};
pub use verify::{ExplicitTrust, Pins, TrustSource, Verification, VerifyOptions, verify};
