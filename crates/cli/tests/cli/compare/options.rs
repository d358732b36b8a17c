//! What `compare` makes of flags that are left out, or that do not apply.

use clap::Parser;
use pairproof_engine::{CompareOptions, EmbeddedProvider, ErrorKind, Silent};

use crate::support::provider::{COMPARE, HONEST};
use crate::support::{Output, World, binary};

#[test]
fn runs_without_a_named_folder_never_share_one() {
    let world = World::with_scores(&[(300, "1", "1", ""), (100, "0", "0", "")]);
    let runs: Vec<_> = (0..6).map(|_| world.start("compare old.csv new.csv --json")).collect();
    let mut packs: Vec<String> = (runs.into_iter())
        .map(|run| Output::from(run.wait_with_output().unwrap()).exits(0))
        .map(|output| output.json()["evidence"].to_string())
        .collect();
    packs.sort();
    packs.dedup();
    assert_eq!(packs.len(), 6, "{packs:?}");
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    let world = World::with_scores(&[(300, "1", "1", ""), (100, "0", "0", "")]);
    for (flag, value) in [("--threads", "2"), ("--python", "python3"), ("--allow-read", ".")] {
        let output = world.run(&format!("compare old.csv new.csv {flag} {value}"));
        output.fails(2, &format!("`{flag}` is for running models"));
    }
    // `PAIRPROOF_PYTHON` is set here, and is meant for any run that may need it.
    world.run("compare old.csv new.csv").exits(0);

    let world = World::with_provider(HONEST);
    world.run(&format!("{COMPARE} --decimal comma")).fails(2, "`--decimal` is for results");
    world
        .run(&format!("{COMPARE} --python python3"))
        .fails(2, "`--python` is for the Python providers");
}

#[test]
fn the_short_help_fits_a_screen_and_the_long_one_has_every_flag() {
    let help = |flag: &str| World::new().run(&format!("compare {flag}")).exits(0).stdout;
    let (short, long) = (help("-h"), help("--help"));
    assert!(short.lines().count() <= 50, "{short}");
    assert!(
        short.contains("Examples:") && short.contains("--margin") && !short.contains("--shards")
    );
    assert!(long.contains("Examples:") && long.contains("--shards"));
}

#[test]
fn the_first_screen_lists_every_command() {
    let world = World::new();
    let help = world.run("--help").exits(0).stdout;
    let script = world.run("completions fish").exits(0).stdout;
    let at_the_top = script.lines().filter(|line| line.contains("needs_command\" -f -a"));
    let names = Vec::from_iter(at_the_top.filter_map(|line| line.split('"').nth(3)));
    assert!(names.len() > 15, "{script}");
    for name in names.iter().filter(|name| !["help", "worker", "provider"].contains(name)) {
        assert!(help.contains(&format!("\n  {name} ")), "`{name}` is not in:\n{help}");
    }
}

#[test]
fn an_error_has_a_kind_that_a_program_can_act_on() {
    struct Cancelled;
    impl pairproof_engine::Observer for Cancelled {
        fn event(&self, _: pairproof_engine::Event<'_>) {}
        fn is_cancelled(&self) -> bool {
            true
        }
    }
    let world = World::with_provider(HONEST);
    world.run("keygen keys").exits(0);
    let kind = |flag: &str, observer: &dyn pairproof_engine::Observer| {
        let [old, new, out, key] = ["old", "new", "out", "keys/private.pem"]
            .map(|name| world.path(name).display().to_string());
        let mut options = CompareOptions::parse_from([
            "compare",
            &old,
            &new,
            "--out",
            &out,
            "--signing-key",
            &key,
            "--fresh",
            flag,
        ]);
        options.embedded = Some(EmbeddedProvider(binary()));
        pairproof_engine::compare(&options, observer).unwrap_err().kind()
    };
    assert_eq!(kind("--bos=never", &Cancelled), ErrorKind::Cancelled);
    assert_eq!(kind("--stop=", &Silent), ErrorKind::Input);
}
