//! How much a job would compute, from which the host tells how long a run will take and what fits in memory.

use serde::{Deserialize, Serialize};

/// The size of a job and its model. Fields may be added, so build it from its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Workload {
    /// The weights that one token is multiplied by.
    pub parameters: u64,
    /// The bytes that the loaded weights take.
    pub bytes: u64,
    /// The given tokens that go through the model. A prefix that is computed once counts once.
    pub tokens: u64,
    /// The bytes of the job's GPUs that are free for weights. On the CPU, the value is 0.
    pub gpu_room: u64,
}
