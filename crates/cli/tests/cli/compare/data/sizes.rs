//! Files that are too large to read whole, as data and as results.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::support::World;
use crate::support::formats::{parquet, zstd};
use crate::support::provider::{HONEST, MODELS};

const MIB: usize = 1 << 20;

/// A zstd file of `head`, then `body` so many times, and then `tail`.
fn repeated(head: &str, body: &str, times: usize, tail: &str) -> Vec<u8> {
    let in_frame = (MIB / body.len()).clamp(1, times);
    let frames = zstd(body.repeat(in_frame)).repeat(times / in_frame);
    [zstd(head), frames, zstd(body.repeat(times % in_frame) + tail)].concat()
}

impl World {
    /// The prompts that `--limit 2` takes from a file.
    fn first_prompts(&self, file: &str) -> Vec<String> {
        let [records, _] = self.compared(&format!("{MODELS} --data {file} --limit 2")).1;
        records.iter().map(|it| it["input"].as_str().unwrap().to_owned()).collect()
    }
}

#[test]
fn a_limit_reads_the_start_of_a_file_of_any_size() {
    let world = World::with_provider(HONEST);
    let long = "長".repeat(2000);
    let object = |prompt: &str| format!(r#"{{"prompt":"{prompt}","expected":" yes"}}"#);
    for (file, head, body, tail) in [
        ("d.csv", "prompt,expected\né,a\n\"b\nc\",a\n".to_owned(), format!("\"{long}\",a\n"), ""),
        ("d.jsonl", object("é") + "\n" + &object("b\\nc") + "\n", object(&long) + "\n", ""),
        (
            "d.json",
            format!("[{},{}", object("é"), object("b\\nc")),
            format!(",{}", object(&long)),
            "]",
        ),
    ] {
        world.write(file, head.clone() + &body.repeat(129 * MIB / body.len()) + tail);
        assert_eq!(world.first_prompts(file), ["é", "b\nc"], "{file}");
        let refused = world.run(&format!("compare {MODELS} --data {file}"));
        let refused = refused.fails(2, &format!("{file}: larger than the limit of 128 MiB"));
        assert!(refused.stderr.contains("pass `--limit 22"), "{}", refused.stderr);
        std::fs::remove_file(world.path(file)).unwrap();

        let packed = format!("{file}.zst");
        world.write(&packed, repeated(&head, &body, 300 * MIB / body.len(), tail));
        assert_eq!(world.first_prompts(&packed), ["é", "b\nc"], "{packed}");
    }
}

#[test]
fn a_limit_reads_the_start_of_a_large_parquet_file() {
    let world = World::with_provider(HONEST);
    let bytes = parquet(&[["prompt", "expected"], ["a", " yes"], ["b", " yes"], ["c", " yes"]]);
    let footer = u32::from_le_bytes(*bytes[..bytes.len() - 4].last_chunk().unwrap()) as usize;
    let (pages, end) = bytes.split_at(bytes.len() - 8 - footer);
    world.write("d.parquet", pages);
    let file = File::options().write(true).open(world.path("d.parquet")).unwrap();
    file.write_all_at(end, 200 * MIB as u64).unwrap();
    assert_eq!(world.first_prompts("d.parquet"), ["a", "b"]);
}

#[test]
fn a_layout_that_needs_all_rows_takes_those_that_fit_but_a_suite_refuses() {
    let world = World::with_provider(HONEST);
    let head = "{\"text\":\"One two\"}\n{\"text\":\"Three four\"}\n";
    world.write("d.jsonl.zst", repeated(head, "{\"text\":\"a b\"}\n", 1_000_000, ""));
    assert_eq!(world.first_prompts("d.jsonl.zst"), ["One", "Three"]);

    world.write("d.txt.zst", repeated("One ", "word ", 60 * MIB, ""));
    assert_eq!(world.first_prompts("d.txt.zst"), ["One", " word"]);

    world.write("own.yaml", "tasks: [{name: a, data: d.jsonl.zst, layout: {limit: 2}}]");
    let refused = world.run(&format!("compare {MODELS} --suite own.yaml"));
    refused
        .fails(2, "more than 1,000,000 rows")
        .fails(2, "a suite draws its records from all rows");
}

#[test]
fn what_is_too_large_is_refused_with_its_place_and_its_limit() {
    let world = World::with_provider(HONEST);
    world.write("old.csv", "id,score\na,1\n");
    let header = "id,prompt,expected,score";
    let row = r#"{"id":1,"prompt":"a","expected":"b","score":1"#;
    let names = |count, name: fn(usize) -> String| String::from_iter((0..count).map(name));
    let columns = |count| names(count, |at| format!(",c{at}"));
    let keyed = names(10_000, |at| format!("{{\"id\":{at},\"prompt\":\"a\",\"k{at}\":1}}\n"));
    let long_row = "it is larger than the limit of 32 MiB for one row";
    for (file, bytes, place, limit) in [
        (
            "line.csv",
            repeated(&format!("{header}\n1,"), "a", 200 * MIB, ",b,1\n"),
            "line 2: ",
            long_row,
        ),
        (
            "line.jsonl",
            repeated(&format!("{row}}}\n{{\"a\":\""), "a", 200 * MIB, "\"}"),
            "line 2: ",
            long_row,
        ),
        ("line.json", repeated("{\"prompt\":\"", "a", 40 * MIB, "\"}"), "line 1: ", long_row),
        (
            "list.json",
            repeated("[{\"a\":[", "0,", 5_000_000, "0]}]"),
            "item 1: ",
            "it holds more than 4,000,000 values",
        ),
        (
            "frame.json",
            repeated("{\"id\":[", "0,", 1_000_000, "0]}"),
            "its first JSON object: ",
            "more than 1,000,000 rows",
        ),
        (
            "wide.csv",
            zstd(format!("{header}{}\n1,a,b,1\n", columns(200_000))),
            "line 1: ",
            "more than 10,000 columns",
        ),
        ("keys.jsonl", zstd(keyed), "line 9999: ", "more than 10,000 columns"),
        (
            "cells.csv",
            repeated(
                &format!("{header}{}\n", columns(9000)),
                &format!("1,a,b,1{}\n", ",".repeat(9000)),
                3000,
                "",
            ),
            "",
            "more than 25,000,000 cells",
        ),
    ] {
        let file = format!("{file}.zst");
        world.write(&file, bytes);
        for sides in [format!("{MODELS} --data {file}"), format!("old.csv {file}")] {
            world.run(&format!("compare {sides}")).fails(2, &format!("{file}: {place}{limit}"));
        }
    }

    world.write("rows.json.zst", repeated("[", "{\"prompt\":\"a\",\"id\":1},", 7_000_000, "{}]"));
    world.run("compare old.csv rows.json.zst").fails(2, "rows.json.zst: more than 1,000,000 rows");
    world.write(
        "log.json.zst",
        repeated(r#"{"evalId":"a","results":{"results":[{"vars":["#, "0,", 5_000_000, "0]}]}}"),
    );
    world
        .run("compare old.csv log.json.zst")
        .fails(2, "it has a list of more than 4,000,000 values");
}
