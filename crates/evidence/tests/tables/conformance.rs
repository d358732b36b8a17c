//! Tables of values that the reference computed. `PAIRPROOF_VECTORS` names their folder.

use pairproof_canon::Digest;
use pairproof_canon::json::{self, Value};
use pairproof_evidence::scorer::Scorer;
use pairproof_stats::{self as stats, PairedCounts};
use serde::de::DeserializeOwned;

fn table(file: &str, key: &str) -> Vec<Value> {
    let folder = std::env::var("PAIRPROOF_VECTORS").expect("PAIRPROOF_VECTORS is not set");
    let document: Value =
        json::from_slice(&std::fs::read(format!("{folder}/{file}")).unwrap()).unwrap();
    let rows: Vec<Value> = field(&document, key);
    assert!(!rows.is_empty());
    rows
}

fn field<T: DeserializeOwned>(row: &Value, key: &str) -> T {
    json::convert(row.get(key).unwrap_or(&Value::Null)).unwrap()
}

fn seed(row: &Value) -> [u8; 32] {
    *Digest::from_hex(&field::<String>(row, "schedule_sha256")).unwrap().bytes()
}

#[test]
#[ignore = "needs the conformance vectors"]
fn canonical_json() {
    for row in table("native/tables/canonical-json.json", "cases") {
        let read = json::from_slice::<Value>(field::<String>(&row, "input").as_bytes());
        assert_eq!(
            read.ok().map(|it| json::to_string(&it).unwrap()),
            field(&row, "canonical"),
            "{row:?}"
        );
    }
}

#[test]
#[ignore = "needs the conformance vectors"]
fn scorers() {
    for row in table("native/tables/scorers.json", "scores") {
        let name = field::<String>(&row, "scorer").replace("invarlock.", "");
        let scorer = Scorer::configure(&name, &field(&row, "configuration")).unwrap();
        let score = scorer.score(&field(&row, "expected"), &field(&row, "output"));
        assert_eq!(
            score.map_or("error".into(), |it| Value::Number(it.into())),
            field(&row, "score"),
            "{row:?}"
        );
    }
}

#[test]
#[ignore = "needs the conformance vectors"]
fn exact_sums() {
    for row in table("statistics.json", "fsum") {
        let sum = stats::sum(&field::<Vec<f64>>(&row, "terms")).unwrap();
        assert_eq!(sum.to_bits(), field::<f64>(&row, "sum").to_bits(), "{row:?}");
    }
}

#[test]
#[ignore = "needs the conformance vectors"]
fn paired_binary() {
    for row in table("statistics.json", "paired_binary") {
        let [both, lost, gained, neither] = ["a", "b", "c", "d"].map(|cell| field(&row, cell));
        let bounds = PairedCounts { both, lost, gained, neither }.newcombe().unwrap();
        let expected: [f64; 2] = field(&row, "v2");
        assert_eq!(
            [bounds.lower, bounds.upper].map(f64::to_bits),
            expected.map(f64::to_bits),
            "{row:?}"
        );
    }
}

#[test]
#[ignore = "needs the conformance vectors"]
fn draws() {
    for row in table("statistics.json", "draws") {
        let (mut indexes, expected) =
            (vec![0; field(&row, "n")], field::<Vec<usize>>(&row, "indexes"));
        stats::sha256_draws(&seed(&row), field(&row, "replicate"), &mut indexes);
        assert_eq!(indexes[field(&row, "first_draw")..][..expected.len()], expected);
    }
}

/// A row's scores: listed, or generated from its label as the table's notes describe.
fn scores(row: &Value) -> (Vec<f64>, Vec<f64>) {
    let Some(label) = field::<Option<String>>(row, "label") else {
        return (field(row, "baseline"), field(row, "subject"));
    };
    let uniform = |side: &str, index: usize| {
        let word = Digest::of(format!("{label}-{side}:{index}")).bytes()[..8].try_into().unwrap();
        (u64::from_be_bytes(word) >> 11) as f64 / (1_u64 << 53) as f64
    };
    let pair =
        |index| match (&*field::<String>(row, "kind"), uniform("b", index), uniform("s", index)) {
            ("ratio", u, w) => (u + 0.25, (u + 0.25) * (0.875 + w * 0.25)),
            (_, u, w) => (u, w),
        };
    (0..field(row, "n")).map(pair).unzip()
}

#[test]
#[ignore = "needs the conformance vectors"]
fn resampling() {
    for row in table("statistics.json", "resampling")
        .iter()
        .filter(|row| field::<String>(row, "kind") == "ratio")
    {
        let (baseline, subject) = scores(row);
        let figures = stats::ratio_interval(&baseline, &subject, &seed(row)).ok().map(|bounds| {
            [stats::ratio(&baseline, &subject).unwrap(), bounds.lower, bounds.upper]
                .map(f64::to_bits)
        });
        let expected = || ["value", "lower", "upper"].map(|key| field::<f64>(row, key).to_bits());
        assert_eq!(figures, row.get("error").is_none().then(expected), "{row:?}");
    }
}
