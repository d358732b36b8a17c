//! Tables of values that the reference computed. `PAIRPROOF_VECTORS` names their folder.

use pairproof_canon::Digest;
use pairproof_canon::json::{self, Value};
use pairproof_evidence::scorer::Scorer;
use pairproof_stats::{self as stats, Newcombe, PairedCounts};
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
        let counts = PairedCounts { both, lost, gained, neither };
        for (version, key) in [(Newcombe::V1, "v1"), (Newcombe::V2, "v2")] {
            let (bounds, expected) =
                (counts.newcombe(version).unwrap(), field::<[f64; 2]>(&row, key));
            assert_eq!(
                [bounds.lower, bounds.upper].map(f64::to_bits),
                expected.map(f64::to_bits),
                "{row:?}"
            );
        }
        assert_eq!(counts.mcnemar().to_bits(), field::<f64>(&row, "mcnemar").to_bits(), "{row:?}");
        let side = |cells: [f64; 4]| -> Vec<f64> {
            cells
                .into_iter()
                .zip([both, lost, gained, neither])
                .flat_map(|(score, count)| vec![score; count as usize])
                .collect()
        };
        let effect =
            stats::delta_points(&side([1.0, 1.0, 0.0, 0.0]), &side([1.0, 0.0, 1.0, 0.0])).unwrap();
        assert_eq!(effect.to_bits(), field::<f64>(&row, "effect_pp").to_bits(), "{row:?}");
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
    for row in &table("statistics.json", "resampling") {
        let (old, new) = scores(row);
        let (value, bounds) = match &*field::<String>(row, "kind") {
            "ratio" => (stats::ratio(&old, &new), stats::ratio_interval(&old, &new, &seed(row))),
            _ => (
                stats::delta_points(&old, &new),
                stats::delta_points_interval(&old, &new, &seed(row)),
            ),
        };
        let figures = bounds
            .ok()
            .map(|bounds| [value.unwrap(), bounds.lower, bounds.upper].map(f64::to_bits));
        let expected = || ["value", "lower", "upper"].map(|key| field::<f64>(row, key).to_bits());
        assert_eq!(figures, row.get("error").is_none().then(expected), "{row:?}");
    }
}

#[test]
#[ignore = "needs the conformance vectors"]
fn scorer_descriptors() {
    for row in table("native/tables/scorers.json", "descriptors") {
        let name = field::<String>(&row, "scorer").replace("invarlock.", "");
        let binding =
            pairproof_evidence::native::Binding::of_built_in(&name, json::Map::default()).unwrap();
        assert_eq!(
            json::convert::<Value>(&binding).unwrap().get("descriptor_sha256"),
            row.get("descriptor_sha256")
        );
    }
}
