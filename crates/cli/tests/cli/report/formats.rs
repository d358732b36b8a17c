//! `report`, in each format.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Output, World};

const ALL_FORMATS: &str =
    "report out/evidence --explain --html r.html --markdown r.md --junit r.xml --changed r.csv";

/// Evidence of a regression in the metric `name`. That is the subject's answer where it is lost too,
/// and the topic and an id.
fn regression(name: &str) -> World {
    let (world, cell) = (World::new(), format!("\"{}\"", name.replace('"', "\"\"")));
    let table = |file: &str, answer: &dyn Fn(usize) -> String| {
        let row = |at: usize| {
            let (id, topic) = (
                if at == 0 { cell.clone() } else { format!("q{at}") },
                if at < 50 { &cell } else { "rest" },
            );
            format!("{id},{topic},What is {at}?,four,{}\n", answer(at))
        };
        world.write(
            file,
            format!(
                "id,topic,prompt,expected,output,{cell}\n{}",
                (0..100).map(row).collect::<String>()
            ),
        );
    };
    table("old.csv", &|at| if at == 99 { "five,0" } else { "four,1" }.to_owned());
    table("new.csv", &|at| if at < 12 { format!("{cell},0") } else { "four,1".to_owned() });
    let mut compare = world.pairproof("compare old.csv new.csv --slice-by topic --out out");
    Output::of(compare.args([&format!("--metric={name}"), "--direction=higher"])).exits(7);
    world
}

#[test]
fn each_format_shows_the_same_rows() {
    let world = regression("grade");
    world.run(ALL_FORMATS).exits(0);
    let terminal = world.run("report out/evidence").exits(0).stdout;
    assert!(terminal.lines().count() <= 20);
    let signer = world.json("out/evidence/manifest.json")["signing_key_fingerprint"].take();
    let markdown = world.read("r.md").replace(signer.as_str().unwrap(), "…");
    insta::assert_snapshot!(
        [terminal, markdown, world.read("r.xml"), world.read("r.csv")].join("\n")
    );
    let page = world.read("r.html");
    for part in [
        "<title>Pairproof: regression</title>",
        "not a receipt",
        signer.as_str().unwrap(),
        "<del>four</del>",
        "<ins>grade</ins>",
    ] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn text_from_the_evidence_stays_text() {
    let world = regression("=<img src=x>\"|[a](http://b) @c `\u{9b}2J\u{202e}");
    let terminal =
        Output::of(world.pairproof(ALL_FORMATS).env("CLICOLOR_FORCE", "1")).exits(0).stdout;
    assert!(terminal.contains("\x1b[") && terminal.contains(r"\u{9b}2J\u{202e}"));
    let [page, markdown, xml, csv] = ["r.html", "r.md", "r.xml", "r.csv"].map(|it| world.read(it));
    for text in [&terminal, &page, &markdown, &xml, &csv] {
        assert!(!text.contains(['\u{9b}', '\u{202e}']));
    }
    assert!([&page, &markdown, &xml].iter().all(|text| !text.contains("<img")));
    assert!(page.contains("&lt;img src=x&gt;") && xml.contains("name=\"=&lt;img src=x&gt;&quot;|"));
    assert!(markdown.contains(r#"| =&lt;img src=x&gt;"\|\[a\](http:&#8288;//b) @&#8288;c \`"#));
    assert!(csv.contains("\n\"'=<img") && !csv.contains("\"=<img"));
}

#[test]
fn an_output_cannot_drive_a_terminal_or_a_spreadsheet() {
    let world = World::new();
    let outputs = ["\x1b]0;x\x07\r", "=1+1", " +A1", "\t@SUM(1)", "-2+3", "-5", "a\nb", "a;=1"];
    let rows = |score: u8| {
        outputs.iter().zip(1..).map(move |(output, id)| {
            format!("{id},\"{}\",{score}\n", if score == 1 { "ok" } else { output })
        })
    };
    world.write("old.csv", format!("id,output,score\n{}", rows(1).collect::<String>()));
    world.write("new.csv", format!("id,output,score\n{}", rows(0).collect::<String>()));
    let terminal = world
        .run("compare old.csv new.csv --out out --changed r.csv --markdown r.md")
        .exits(7)
        .stdout;
    for text in [terminal, world.read("out/report.html"), world.read("r.md"), world.read("r.csv")] {
        assert!(text.contains("u{1b}") && !text.contains(['\x1b', '\x07', '\r']));
    }
    for cell in ["'=1+1", "' +A1", "'\t@SUM(1)", "'-2+3", "-5", "a;'=1", "\"a\nb\""] {
        assert!(world.read("r.csv").contains(&format!(",1,0,-1,,,,ok,{cell},\n")), "{cell}");
    }
}

#[test]
fn unsigned_evidence_says_so() {
    let world = World::new();
    world.run("evaluate --init example").exits(0);
    world.run("evaluate example/request.yaml --unsigned --output example/evidence").exits(0);
    assert!(
        world
            .run("report example/evidence --explain")
            .exits(0)
            .stdout
            .contains("nobody can verify it")
    );
}

#[test]
fn either_every_file_is_written_or_none() {
    let world = regression("grade");
    world.write("r.xml", "mine");
    let result =
        world.run(&format!("{ALL_FORMATS} --json")).fails(2, "r.xml: already exists").json();
    assert_eq!(result["written_outputs"], json!({}));
    assert!(!world.path("r.html").exists() && world.read("r.xml") == "mine");
    world.run("report out/evidence --html same --junit ./same").fails(2, "named for two formats");
}

#[test]
fn a_closed_pipe_and_no_color_are_respected() {
    let world = regression("grade");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Output::of(world.pairproof("report out/evidence").stdout(Stdio::from(writer)));
    assert_eq!((output.status, &*output.stderr), (0, ""));
    let mut command = world.pairproof("report out/evidence");
    assert!(
        !Output::of(command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1"))
            .stdout
            .contains('\x1b')
    );
}
