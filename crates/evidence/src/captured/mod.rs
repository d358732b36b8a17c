//! Captured evidence: two runs of results, a policy, and the comparison that follows from them.
//!
//! A [`Request`] is resolved into [`Inputs`], which are sealed into a pack. A pack that is read back
//! is an [`UntrustedPack`](crate::pack::UntrustedPack), then an [`AuthenticatedPack`], then a
//! [`VerifiedPack`]. Only the check in between can make each from the one before.

mod adapter;
mod authenticate;
mod case_set;
mod compare;
mod comparison;
mod data;
mod host;
pub mod imported;
mod inputs;
mod manifest;
mod pairing;
mod policy;
mod projection;
mod record;
pub(crate) mod request;
mod run;
mod served;
mod service;
mod statement;
mod trust;
mod verify;
pub mod writing;

pub use adapter::RunSource;
pub use authenticate::AuthenticatedPack;
pub(crate) use case_set::digest_of_cases;
pub use case_set::{Case, CaseSet};
pub(crate) use compare::decide_rows;
pub use compare::{DEFAULT_DRAW_BUDGET, FULL_DRAW_BUDGET, check_affordable, planned_draws};
pub use comparison::{Assurance, Comparison, Decision, Interval, Method, Row};
pub use data::DataContext;
pub use host::{HostContext, Isolation};
pub use imported::Waiver;
pub use imported::{Failures, Ids, ImportContext, MetricReading, Obstacle, ObstacleKind, OnError};
pub use inputs::{Inputs, Sealed};
pub use manifest::Digests;
pub use manifest::{Authentication, Manifest};
pub use pairing::{Pair, Pairing, Scope};
pub use policy::{Direction, Kind, Metric, NllBinding, Policy, ScoreSource, Slice};
pub use record::{Likelihood, Name, Record, Source, Tags};
pub use request::Request;
pub use run::{Provenance, Run};
pub use served::{AskedTwice, ServerContext};
pub use service::{Observed, ServiceIdentity};
pub use statement::{CapturedStatement, Verdict};
pub use trust::{Anchors, TrustProfile};
pub use verify::{Failure, ReplayStatus, VerifiedPack};

use crate::rules::{check_count, check_unique};

/// The largest run, policy, comparison or imported file.
pub const PAYLOAD_LIMIT: u64 = 128 * pairproof_canon::files::MIB;
/// The most records that a run may hold.
pub const MAX_RECORDS: usize = 50_000;

pairproof_canon::constant!(pub Captured = "captured");
