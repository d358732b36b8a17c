//! One side's part of a request.

use pairproof_canon::{BareDigest, Digest};
use serde::{Deserialize, Serialize};

use super::{Metric, SideRequest};
use crate::Side;

/// What one side is asked to do. It says nothing about the other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    /// Its role.
    pub side: Side,
    /// Its model, provider and settings.
    pub request: SideRequest,
    /// What is measured.
    pub metric: Metric,
    /// The schedule.
    pub schedule_sha256: BareDigest,
    /// The policy that the results are for.
    pub policy_digest: Digest,
}
