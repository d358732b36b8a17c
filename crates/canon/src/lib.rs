//! The byte-level basics of both evidence families: canonical JSON, digests, keys, and file access that
//! follows no link and leaves nothing half-written.

mod checked;
mod digest;
pub mod environment;
mod error;
pub mod files;
pub mod json;
mod keys;
mod line;
mod observer;
pub mod own_keys;
mod schema;
pub mod text;
mod wait;
pub mod yaml;

pub use checked::Checked;
pub use digest::{BareDigest, Digest, Hasher};
pub use error::{Context, Error, ErrorKind, Problems, Result};
pub use keys::{PrivateKey, PublicKey, Signature};
pub use line::read_line;
pub use observer::{Event, Observer, Silent, Unit, pump};
pub use wait::wait_until;
