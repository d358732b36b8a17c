//! One side's part of a request.

use pairproof_canon::{BareDigest, Digest};
use serde::{Deserialize, Serialize};

use super::{Metric, SideRequest};
use crate::Side;

/// What one side is asked to do. An assignment says nothing about the other side.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    /// The side's role.
    pub side: Side,
    /// The side's model, provider and settings.
    pub request: SideRequest,
    /// What is measured.
    pub metric: Metric,
    /// The digest of the schedule.
    pub schedule_sha256: BareDigest,
    /// The digest of the policy that the results are for.
    pub policy_digest: Digest,
}
