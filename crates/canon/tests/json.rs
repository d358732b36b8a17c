//! The strict reader and the canonical writer.
#![cfg(test)]

use std::cmp::Ordering;

use pairproof_canon::json::{self, Map, Number, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};

fn canonical(text: &str) -> String {
    json::to_string(&json::from_slice::<Value>(text.as_bytes()).unwrap()).unwrap()
}

fn refusal<T: for<'a> Deserialize<'a> + std::fmt::Debug>(text: &str) -> String {
    json::from_slice::<T>(text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn numbers_are_printed_as_python_prints_them() {
    assert_eq!(
        canonical("[7, 7.0, -0, -0.0, 3E2, 2e15, 2e16, 0.0002, 0.00002, -0.0000234, 4e-9, 1e-999]"),
        "[7,7.0,0,-0.0,300.0,2000000000000000.0,2e+16,0.0002,2e-05,-2.34e-05,4e-09,0.0]"
    );
    assert_eq!(canonical("-99999999999999999999999"), "-99999999999999999999999");
    // 1125899906842624.25 lies midway between two shortest forms, and the even one wins.
    assert_eq!(canonical("1125899906842624.25"), "1125899906842624.2");
}

#[test]
fn keys_are_sorted_by_code_point_not_by_their_escaped_form() {
    assert_eq!(
        canonical(r#"{"𝄞":1, "\ufb00":2, "a!":3, "a":4, "A":5, "\n":6, "\"":7}"#),
        r#"{"\n":6,"\"":7,"A":5,"a":4,"a!":3,"ﬀ":2,"𝄞":1}"#
    );
}

#[test]
fn refusals_name_the_place() {
    for (text, message) in [
        ("{\"a\":\n [1, NaN]}", "line 2, column 6: `a[1]`: expected a JSON value, found NaN"),
        (r#"[{"k":1,"\u006b":2}]"#, "line 1, column 2: `[0]`: duplicate key `k`"),
        ("\u{feff}1", "line 1, column 1: expected a JSON value, found a byte-order mark"),
        ("2e400", "line 1, column 1: the number is too large"),
        (r#""é\udc00""#, "line 1, column 3: a lone surrogate"),
        (r#""\u+123""#, "line 1, column 2: `\\u` needs four hex digits"),
        ("[1,]", "line 1, column 4: `[1]`: expected a JSON value, found `]`"),
        ("007", "line 1, column 2: expected nothing after the value"),
        (&"9".repeat(4301), "line 1, column 1: the integer has more than 4300 digits"),
    ] {
        let found = refusal::<Value>(text);
        assert!(found.starts_with(message), "{found}");
    }
    assert!(refusal::<Value>(&"[".repeat(1 << 20)).ends_with("nested more than 256 deep"));
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Closed {
    text: String,
    #[serde(deserialize_with = "json::nullable")]
    nullable: Option<u32>,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    absent: Option<u32>,
}

#[test]
fn structs_take_nothing_but_their_own_shape() {
    for (text, message) in [
        (r#"["a",null]"#, "expected an object, found an array"),
        (r#"{"text":"a"}"#, "missing key `nullable`"),
        (r#"{"text":"a","nullable":1,"absent":null}"#, "expected a whole number, found null"),
        (r#"{"text":99999999999999999999}"#, "expected a string, found a number"),
        (r#"{"text":"a","text":"a"}"#, "duplicate key `text`"),
        (r#"{"txet":"a"}"#, "`txet`: unknown key, expected one of `text`"),
    ] {
        let found = refusal::<Closed>(text);
        assert!(found.contains(message), "{found}");
    }
    let line = b"{\"nullable\":null,\"text\":\"a\"}\n";
    assert!(json::from_canonical_line::<Closed>(line).is_ok());
    assert!(json::from_canonical_line::<Closed>(line.trim_ascii_end()).is_err());
}

#[test]
fn integers_are_compared_without_rounding() {
    let number = |text: &str| json::from_slice::<Number>(text.as_bytes()).unwrap();
    for (left, right, order) in [
        ("9007199254740993", "9007199254740992.0", Ordering::Greater),
        ("-9007199254740993", "-9007199254740992.0", Ordering::Less),
        ("100000000000000000000", "1e20", Ordering::Equal),
        ("99999999999999999999", "1e20", Ordering::Less),
        ("0", "-0.0", Ordering::Equal),
    ] {
        assert_eq!(number(left).compare(&number(right)), order, "{left} and {right}");
    }
}

#[test]
fn the_indented_form_leaves_strings_alone() {
    let value: Value = json::from_slice(br#"{"b":[],"a":[1,{"k":"\\\",{:"}]}"#).unwrap();
    assert_eq!(
        String::from_utf8(json::to_pretty(&value).unwrap()).unwrap(),
        "{\n  \"a\": [\n    1,\n    {\n      \"k\": \"\\\\\\\",{:\"\n    }\n  ],\n  \"b\": []\n}\n"
    );
}

#[test]
fn a_long_document_is_compared_whole_whatever_the_order_of_its_fields() {
    #[derive(Serialize)]
    struct Unsorted<'a> {
        z: &'a [Value],
        a: u8,
    }
    let items = vec![Value::object([("k", Value::Array(vec!["a,".into(); 3]))]); 5000];
    let unsorted = Unsorted { z: &items, a: 1 };
    let value = Value::object([("a", Value::Array(items.clone())), ("b", Value::Null)]);
    let all = (&items, &value, &unsorted);
    assert!(json::spells(&json::to_vec(&all).unwrap(), &all));
    let bytes = json::to_vec(&items).unwrap();
    assert!(json::spells(&bytes, &items) && !json::spells(&[&bytes[..], b" "].concat(), &items));
    for at in [0, 20_000, bytes.len() - 1] {
        let changed = [&bytes[..at], b"?", &bytes[at + 1..]].concat();
        assert!(!json::spells(&changed, &items) && !json::spells(&bytes[..at], &items));
    }
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = || prop::collection::vec(any::<char>(), 0..40).prop_map(String::from_iter);
    let floats = any::<u64>().prop_map(f64::from_bits).prop_filter("finite", |x| x.is_finite());
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<u64>().prop_map(|integer| Value::Number(integer.into())),
        prop_oneof![floats, -1e-3..1e-3].prop_map(|float| Value::Number(float.into())),
        text().prop_map(Value::String),
    ];
    leaf.prop_recursive(3, 24, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::Array),
            prop::collection::vec((text(), inner), 0..5)
                .prop_map(|entries| Value::Object(Map::from_iter(entries))),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_reads_back(value in any_value()) {
        let line = json::to_line(&value).unwrap();
        prop_assert_eq!(&json::from_canonical_line::<Value>(&line).unwrap(), &value);
        prop_assert_eq!(json::from_slice::<Value>(&json::to_pretty(&value).unwrap()).unwrap(), value);
    }

    #[test]
    fn rounding_is_that_of_twelve_printed_places(units in 0..2_000_000_000_000_000_u64, off in 0..3_u64) {
        let float = f64::from_bits((units as f64 / 1e12).to_bits() + off);
        let printed: f64 = format!("{float:.12}").parse().unwrap();
        prop_assert_eq!(Number::Float(float).rounded(), Number::Float(printed));
    }

    #[test]
    fn a_cut_document_is_refused(value in any_value(), cut in any::<prop::sample::Index>()) {
        let bytes = json::to_vec(&[value]).unwrap();
        prop_assert!(json::from_slice::<Value>(&bytes[..cut.index(bytes.len())]).is_err());
    }
}
