//! Native evidence: two models that scored one schedule, each in a pinned container.
//!
//! A [`Request`] is resolved into [`Inputs`]. With each side's sidecars, from a worker or from
//! files, those are sealed into a pack. The verifier derives everything again with the same code.

mod acceptance;
mod assemble;
mod assignment;
mod authenticate;
mod dataset;
mod extension;
mod identity;
mod inputs;
mod layout;
mod manifest;
mod observation;
mod paired;
mod policy;
mod produce;
mod provider_receipt;
mod report;
mod request;
mod runtime_manifest;
mod schedule;
mod scoring;
mod settings;
mod sidecars;
mod statement;
mod trust;
mod verify;
mod words;

pub use acceptance::AcceptancePredicate;
pub(crate) use assemble::InputIdentity;
pub use assignment::Assignment;
pub use authenticate::AuthenticatedPack;
pub use dataset::Dataset;
pub use extension::{Answer, Binding, Registry, Scorer};
pub use identity::{ArtifactIdentity, GgufIdentity, HfIdentity, TensorRtIdentity};
pub use inputs::{Inputs, Sealed};
pub use layout::{SIDECARS, SideFiles};
pub use manifest::Manifest;
pub use observation::{Observation, PAYLOAD_LIMIT as OBSERVATION_LIMIT};
pub use paired::PairedRecords;
pub use policy::{Policy, PolicyDocument, Rule};
pub use produce::{Environment, Finding};
pub use provider_receipt::{Backend, Device, ProviderReceipt};
pub use report::Report;
pub use request::{
    Artifact, AuthoredRequest, Metric, NormalizedRequest, Provision, Request, Runtime, Scoring,
    SideRequest,
};
pub use runtime_manifest::RuntimeManifest;
pub use schedule::{ContentPart, Schedule, ScheduledRecord};
pub use scoring::ScoringObservation;
pub use settings::Limits;
pub use sidecars::{SideConfig, SideReport};
pub use statement::NativeStatement;
pub use trust::{Anchors, Expectation, TrustProfile};
pub use verify::{Allowances, VerifiedPack};
pub use words::{Capability, Logical, Slug};

use pairproof_canon::files::MIB;

/// The most records that a schedule may hold.
pub const MAX_RECORDS: usize = 10_000;
/// The largest file of a pack.
pub const FILE_LIMIT: u64 = 64 * MIB;
/// The largest schedule, and the largest data set that one is made from.
pub const SCHEDULE_LIMIT: u64 = 16 * MIB;
/// The largest policy.
pub const POLICY_LIMIT: u64 = 4 * MIB;
