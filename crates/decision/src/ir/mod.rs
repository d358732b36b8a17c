//! The intermediate representation (IR), and the six steps from an IR to its envelope.
//!
//! Each step consumes the one before, so none can be skipped:
//!
//! ```compile_fail,E0599
//! # use pairproof_decision::ir::Builder;
//! fn skip_validation(built: Builder) { built.normalize().serialize(); }
//! ```
//!
//! ```compile_fail,E0599
//! # use pairproof_decision::ir::Builder;
//! fn validate_first(built: Builder) { built.validate(); }
//! ```
//!
//! An envelope gives only read access to its IR:
//!
//! ```compile_fail,E0594
//! # use pairproof_decision::{Envelope, Verdict};
//! fn edit(mut envelope: Envelope) { envelope.ir().gate.verdict = Verdict::Allow; }
//! ```

mod components;
mod layers;
mod record;
mod validate;
mod version;

pub use components::*;
pub use layers::FILE_LIMIT;
pub use layers::{Builder, Envelope, Hashed, Normalized, Serialized, Validated};
pub use record::{Form, Record};
