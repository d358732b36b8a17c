//! Parquet, workbooks and compressed files, as data and as results.

use crate::support::World;
use crate::support::formats::{gzip, parquet, workbook, zstd};
use crate::support::provider::{HONEST, MODELS};

/// A table in each format, by its file's extension. The first is plain.
fn saved<const N: usize>(rows: &[[&str; N]]) -> [(&'static str, Vec<u8>); 6] {
    let csv = String::from_iter(rows.iter().map(|row| row.join(",") + "\n"));
    let object = |row: &[&str; N]| serde_json::Value::from_iter(rows[0].into_iter().zip(*row));
    let jsonl = String::from_iter(rows[1..].iter().map(|row| format!("{}\n", object(row))));
    [
        ("csv", csv.clone().into_bytes()),
        ("csv.zst", zstd(&csv)),
        ("jsonl.gz", gzip(jsonl)),
        ("parquet", parquet(rows)),
        ("xlsx", workbook(rows)),
        ("data", parquet(rows)),
    ]
}

#[test]
fn every_format_gives_the_same_questions() {
    let world = World::with_provider(HONEST);
    for (extension, bytes) in
        saved(&[["id", "question", "answer"], ["a", "Café?", " Oui"], ["7", "6 x 7?", "42"]])
    {
        world.write(&format!("d.{extension}"), bytes);
        let [records, _] = world.compared(&format!("{MODELS} --data d.{extension}")).1;
        let texts = Vec::from_iter(
            records
                .iter()
                .map(|it| ["id", "input", "expected"].map(|key| it[key].as_str().unwrap())),
        );
        assert_eq!(texts, [["a", "Café?", " Oui"], ["7", "6 x 7?", "42"]], "{extension}");
    }
}

#[test]
fn every_format_gives_the_same_results() {
    let world = World::new();
    world.write("old.csv", "id,score\na,0.5\nb,1\n");
    for (extension, bytes) in saved(&[["id", "score"], ["b", "0.25"], ["a", "0.5"]]) {
        world.write(&format!("new.{extension}"), bytes);
        let output = world.run(&format!("compare old.csv new.{extension} --json")).exits(8);
        assert_eq!(output.json()["rows"][0]["subject_mean"], 0.375, "{extension}");
    }
}

#[test]
fn a_file_that_is_cut_off_is_refused() {
    let world = World::with_provider(HONEST);
    for (extension, bytes) in &saved(&[["question", "answer"], ["a?", "b"], ["c?", "d"]])[1..5] {
        let file = format!("d.{extension}");
        world.write(&file, &bytes[..bytes.len() - 6]);
        world.run(&format!("compare {MODELS} --data {file}")).fails(2, &file);
    }
}

#[test]
fn inflation_has_a_limit() {
    let world = World::with_provider(HONEST);
    world.write(
        "d.csv.zst",
        [zstd("question,answer\n"), zstd("a".repeat(1 << 20) + ",b\n").repeat(300)].concat(),
    );
    world
        .run(&format!("compare {MODELS} --data d.csv.zst"))
        .fails(2, "d.csv.zst: it inflates past 256 MiB");
}
