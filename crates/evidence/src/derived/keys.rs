//! The keys of a record's context that hold what its answer was taken from.

/// The key of a record's context that holds the whole output, if `output` is only the answer in it.
pub const RAW_OUTPUT: &str = "raw_output";

/// The key of a record's context that holds the whole expected text, if `expected` is only its answer.
pub const RAW_EXPECTED: &str = "raw_expected";

/// The key that holds every answer of a side that was asked several times. A score is their mean.
pub const SAMPLES: &str = "samples";

/// The key that holds the outputs that the answers under `SAMPLES` were extracted from, if they were.
pub const RAW_SAMPLES: &str = "raw_samples";

/// The key that holds whether each sampled output was cut off. Present only if any was.
pub const SAMPLES_CUT_OFF: &str = "samples_cut_off";
