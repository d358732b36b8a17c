//! The keys of a record's context that hold what its answer was taken from.

/// The key of a record's context that holds the whole output, if `output` is only the answer in it.
pub const RAW_OUTPUT: &str = "raw_output";

/// The same for `expected`.
pub const RAW_EXPECTED: &str = "raw_expected";

/// The key that holds every answer of a side that was asked several times. A score is their mean.
pub const SAMPLES: &str = "samples";

/// The outputs that those were taken from, if they were.
pub const RAW_SAMPLES: &str = "raw_samples";

/// For each of those outputs, whether it was cut off, if any was.
pub const SAMPLES_CUT_OFF: &str = "samples_cut_off";
