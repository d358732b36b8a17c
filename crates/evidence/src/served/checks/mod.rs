//! The checks of a server's answers to the probes, one feature to a file.

pub(super) mod ending;
pub(super) mod length;
pub(super) mod mixing;
pub(super) mod prompts;
pub(super) mod sampling;
pub(super) mod spelling;
pub(super) mod stop;
pub(super) mod streaming;
pub(super) mod structured;
pub(super) mod tools;
