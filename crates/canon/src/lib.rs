//! The byte-level ground that both evidence families stand on: canonical JSON, digests, keys, and
//! file access that follows no link and leaves nothing half-written.

mod digest;
mod error;
pub mod files;
pub mod json;
mod keys;
mod remedy;
mod schema;
pub mod text;
pub mod yaml;

pub use digest::{BareDigest, Digest, Hasher};
pub use error::{Context, Error, ErrorKind, Problems, Result};
pub use keys::{PrivateKey, PublicKey, Signature};
pub use remedy::{ColumnRole, Remedy};
