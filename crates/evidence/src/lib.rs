//! InvarLock evidence: its contracts, scorers, packs, verifier and receipts.
//!
//! The top-level modules serve every evidence family. [`captured`] is the family that compares two
//! sets of results.

pub mod assessment;
pub mod captured;
pub mod pack;
pub mod receipt;
mod rejection;
pub mod scorer;
mod side;
pub mod yaml;

pub use rejection::{Fault, Rejection};
pub use side::{Side, Sides};
