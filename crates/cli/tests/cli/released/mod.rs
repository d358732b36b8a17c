//! What users stored with a release opens in every later one.

pub(crate) mod from_5f4f91f;
mod from_dd07723;
