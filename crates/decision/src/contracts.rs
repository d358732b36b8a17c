//! JSON Schemas of the files of decisions, generated from the types that read them.

use pairproof_canon::BareDigest;
use schemars::{JsonSchema, Schema, schema_for};

use crate::rules::set::RuleSet;
use crate::signature::Signed;
use crate::{Confirmation, Input, Ir};

/// An IR with its serialization and the SHA-256 of that.
#[derive(JsonSchema)]
#[expect(
    dead_code,
    reason = "an envelope is written around its text, so only its schema uses this"
)]
struct Envelope {
    hash: BareDigest,
    ir: Ir,
    serialized: String,
    signature: Option<Signed>,
}

/// Each schema, by the name that its file has in `contracts/`.
pub fn schemas() -> Vec<(&'static str, Schema)> {
    vec![
        ("decision/confirmation", schema_for!(Confirmation)),
        ("decision/envelope", schema_for!(Envelope)),
        ("decision/input", schema_for!(Input)),
        ("decision/rules", schema_for!(RuleSet)),
    ]
}
