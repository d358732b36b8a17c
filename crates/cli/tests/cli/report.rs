//! `report`, in each format.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Output, World};

const ALL_FORMATS: &str =
    "report example/evidence --explain --html r.html --markdown r.md --junit r.xml";

/// Unsigned evidence of a regression, whose names are `name`.
fn regression(name: &str) -> World {
    let world = World::new();
    world.run("evaluate --init example").exits(0);
    world.edit("example/policy.json", |policy| {
        (policy["metrics"][0]["name"], policy["metrics"][0]["maximum_regression"]) =
            (json!(name), json!(0));
        (policy["slices"][0]["name"], policy["metrics"][0]["minimum_count"]) =
            (json!(name), json!(50));
    });
    world.edit("example/inputs/subject.json", |run| run["run_id"] = json!(name));
    world.run("evaluate example/request.yaml --unsigned --output example/evidence").exits(0);
    world
}

#[test]
fn each_format_shows_the_same_rows() {
    let world = regression("label");
    world.run(ALL_FORMATS).exits(0);
    let terminal = world.run("report example/evidence").exits(0).stdout;
    insta::assert_snapshot!([terminal, world.read("r.md"), world.read("r.xml")].join("\n"));
    assert!(world.read("r.html").contains("<title>Pairproof: regression</title>"));
}

#[test]
fn text_from_the_evidence_stays_text() {
    let world = regression("<img src=x>\"|[a](http://b) @c \u{9b}2J\u{202e}");
    let terminal =
        Output::of(world.pairproof(ALL_FORMATS).env("CLICOLOR_FORCE", "1")).exits(0).stdout;
    assert!(terminal.contains("\x1b[") && terminal.contains(r"\u{9b}2J\u{202e}"));
    for text in [&terminal, &world.read("r.html"), &world.read("r.md"), &world.read("r.xml")] {
        assert!(!text.contains(['\u{9b}', '\u{202e}']));
    }
    assert!(
        !world.read("r.html").contains("<img")
            && world.read("r.html").contains("&lt;img src=x&gt;")
    );
    assert!(world.read("r.xml").contains("name=\"&lt;img src=x&gt;&quot;|"));
    assert!(world.read("r.md").contains(r#"| \<img src=x\>"\|\[a\](http:&#8288;//b) @&#8288;c "#));
}

#[test]
fn either_every_file_is_written_or_none() {
    let world = regression("label");
    world.write("r.xml", "mine");
    let result =
        world.run(&format!("{ALL_FORMATS} --json")).fails(2, "r.xml: already exists").json();
    assert_eq!(result["written_outputs"], json!({}));
    assert!(!world.path("r.html").exists() && world.read("r.xml") == "mine");
    world
        .run("report example/evidence --html same --junit ./same")
        .fails(2, "named for two formats");
}

#[test]
fn a_closed_pipe_and_no_color_are_respected() {
    let world = regression("label");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Output::of(world.pairproof("report example/evidence").stdout(Stdio::from(writer)));
    assert_eq!((output.status, &*output.stderr), (0, ""));
    let mut command = world.pairproof("report example/evidence");
    assert!(
        !Output::of(command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1"))
            .stdout
            .contains('\x1b')
    );
}
