//! JSON Schemas for the types that write their own JSON.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::json::{Map, Number, Value};
use crate::{BareDigest, Digest};

macro_rules! described {
    ($($type:ident: $schema:tt),+) => {$(
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+};
}

described!(
    Digest: {"type": "string", "pattern": "^sha256:[0-9a-f]{64}$"},
    BareDigest: {"type": "string", "pattern": "^[0-9a-f]{64}$"},
    Number: {"type": "number"},
    Value: true
);

impl<V: JsonSchema> JsonSchema for Map<V> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        BTreeMap::<String, V>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        BTreeMap::<String, V>::json_schema(generator)
    }
}
