//! The HTML report, in Chromium.

use serde_json::{Value, json};

use crate::support::World;

/// Compares so many records, of which every fourth is lost and every tenth gained.
fn compare(count: usize, text: &str) -> World {
    let world = World::new();
    for (file, is_subject) in [("old.csv", false), ("new.csv", true)] {
        let row = |id: usize| {
            let is_right = if is_subject { !id.is_multiple_of(4) } else { id % 10 != 1 };
            let output = if is_right { "Paris".to_owned() } else { format!("Lyon{id}x {text}") };
            format!("{id},t{},{text},Paris,{output},{}\n", id % 3, u8::from(is_right))
        };
        let rows: String = (0..count).map(row).collect();
        world.write(file, format!("id,topic,prompt,expected,output,score\n{rows}"));
    }
    world.compare_scores("--slice-by topic --cluster-by id", if count < 100 { 8 } else { 7 });
    world
}

/// What the page does with these searches, kinds and slices.
fn open(world: &World, steps: Value) -> Value {
    world.write("steps.json", steps.to_string());
    let seen = world.oracle("python", "-m use_report out/report.html steps.json").exits(0).json();
    assert_eq!(json!([seen["problems"], seen["overflows_a_phone"]]), json!([[], false]));
    assert_ne!(seen["backgrounds"]["light"], seen["backgrounds"]["dark"]);
    assert_eq!(seen["backgrounds"]["light"], seen["backgrounds"]["print"]);
    seen
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn search_and_filters_work_and_markup_stays_text() {
    let markup = "</dd></script><img src=x onerror=alert(1)><script>alert(2)</script>";
    let steps = json!([
        ["", "all", "every slice"],
        ["", "gained", "every slice"],
        ["", "lost", "topic=t1"],
        ["LYON12x", "all", "every slice"],
        ["lyon12x", "gained", "every slice"],
        ["onerror=alert", "gained", "topic=t2"],
        ["expected", "all", "every slice"],
    ]);
    let seen = open(&compare(60, markup), steps);
    let all = (0..60).step_by(4).chain((1..60).step_by(10)).count();
    assert_eq!(
        [&seen["without_script"], &json!(seen["steps"][0].as_array().unwrap().len())],
        [all, all]
    );
    assert_eq!(
        seen["steps"].as_array().unwrap()[1..],
        json!([
            ["1", "11", "21", "31", "41", "51"],
            ["16", "28", "4", "40", "52"],
            ["12"],
            [],
            ["11", "41"],
            []
        ])
        .as_array()
        .unwrap()[..]
    );
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_full_pack_gives_a_small_page_that_says_what_it_leaves_out() {
    for (text, shown) in [("Which city?".to_owned(), Some(2000)), ("<'> & ".repeat(150), None)] {
        let world = compare(50_000, &text);
        let seen = open(&world, json!([["", "gained", "every slice"]]));
        let (page, cards) =
            (world.read("out/report.html"), seen["without_script"].as_u64().unwrap());
        assert!(page.len() < 10_000_000 && shown.is_none_or(|shown| shown == cards));
        let left_out = 17_500 - cards;
        assert!(page.contains(&format!("leaves out {},{:03}.", left_out / 1000, left_out % 1000)));
        assert!(seen["steps"][0].as_array().unwrap().len() as u64 >= cards / 5);
        println!("{} bytes and {cards} records open in {} ms", page.len(), seen["milliseconds"]);

        world.run("report out/evidence --changed all.csv --markdown r.md").exits(0);
        assert_eq!(world.read("all.csv").lines().count(), 1 + 17_500);
        assert!(world.read("r.md").len() < 65_536);
    }
}
