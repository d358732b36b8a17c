//! A log of decisions that is only added to. Each line is signed, and names the one before.
//!
//! An entry holds what a replay needs, and the hash that the replay must give. The rules, which are
//! most of an envelope, have an entry of their own.

mod entry;
mod read;
mod tail;
mod write;

pub use self::entry::LoggedDecision;
pub use self::read::LogReader;
pub use self::write::Log;

/// The longest line. A decision's facts, or a set of rules, take well under this.
const LINE_LIMIT: u64 = 8 * pairproof_canon::files::MIB;
