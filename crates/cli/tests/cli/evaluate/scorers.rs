//! Scorer extensions: executables from the command line, and Rust types through the API.

use pairproof_canon::{BareDigest, Digest};
use pairproof_engine::{self as engine, Answer, Scorer};
use pairproof_evidence::Request;
use pairproof_evidence::native::{Inputs, Registry};
use serde_json::json;

use crate::support::{World, eventually, is_running};

const EVALUATE: &str =
    "evaluate example/request.yaml --signing-key keys/private.pem --output example/scored";
const VERIFY: &str = "verify example/scored --trust-profile own/trust.json --receipt receipt.json";
/// Half marks for each answer.
const HALVES: &str = "#!/bin/sh\nwhile read -r line; do echo 0.5; done\n";

struct Constant(Digest);

impl Scorer for Constant {
    fn descriptor(&self) -> Digest {
        self.0
    }

    fn score(&self, configuration: &str, answers: &[Answer<'_>]) -> engine::Result<Vec<f64>> {
        assert_eq!((configuration, answers[1].expected_output), (r#"{"strict":true}"#, " 2"));
        Ok(vec![0.5; answers.len()])
    }
}

/// The import example, changed to be scored by `bin/scorer`, which should give half marks.
fn world(script: &str) -> World {
    let world = World::with_example("import");
    world.write_program("bin/scorer", script);
    let mut pins = json!({
        "scorer_id": "example.halves", "scorer_version": "1.0.0", "descriptor_sha256": BareDigest::of(script),
        "configuration_sha256": BareDigest::of(r#"{"strict":true}"#),
    });
    let (old_policy, mut binding) = (Digest::of(world.read("example/policy.json")), pins.clone());
    pins["delta_min_pp"] = json!(-1);
    world.write(
        "example/policy.json",
        json!({"resolved_policy": {"metrics": {"scorer_extension": pins}}}).to_string(),
    );
    for side in ["baseline", "subject"] {
        let config = format!("example/inputs/{side}/run.yaml");
        let old_config = Digest::of(world.read(&config)).hex();
        world.replace(
            &config,
            &old_policy.hex(),
            &Digest::of(world.read("example/policy.json")).hex(),
        );
        world.replace(
            &format!("example/inputs/{side}/runtime.manifest.json"),
            &old_config,
            &Digest::of(world.read(&config)).hex(),
        );
    }
    (binding["format_version"], binding["scorer_abi"]) =
        (json!("invarlock/scorer-extension-binding-v1"), json!("1"));
    binding["configuration"] = json!({"strict": true});
    world.edit("example/request.yaml", |request| {
        request["comparison"].as_object_mut().unwrap().remove("metric");
        request["comparison"]["scorer_extension"] = binding;
    });
    let Request::Native(request) = Request::load(&world.path("example/request.yaml")).unwrap()
    else {
        panic!()
    };
    let paired = Inputs::resolve(&request)
        .unwrap()
        .into_paired_records(Registry::default().register(Constant(Digest::of(script))));
    world.write("example/inputs/paired-records.json", paired.unwrap());
    world.run("anchors example/request.yaml --signer keys/public.pem --policy example/policy.json --out own").exits(0);
    world
}

#[test]
fn an_executable_runs_only_where_each_party_authorizes_its_very_bytes() {
    let world = world(HALVES);
    world.write_program("bin/changed", &format!("{HALVES}\n"));
    for command in [EVALUATE, &format!("{VERIFY} --no-strict")] {
        for flags in ["", "--allow-scorer bin/changed"] {
            world
                .run(&format!("{command} {flags}"))
                .fails(2, "the scorer `example.halves` is not authorized");
        }
        assert!(!world.path("receipt.json").exists());
        world.run(&format!("{command} --allow-scorer bin/scorer")).exits(0);
    }
    assert_eq!(
        world.json("example/scored/reports/evaluation.report.json")["subject"]["mean_score"],
        0.5
    );
}

#[test]
fn a_rust_scorer_is_authorized_by_registering_it() {
    let world = world(HALVES);
    world.run(&format!("{EVALUATE} --allow-scorer bin/scorer")).exits(0);
    let trust = engine::TrustSource::Profile(world.path("own/trust.json"));
    let mut options =
        engine::VerifyOptions::new(world.path("example/scored"), trust, world.path("receipt.json"));
    assert!(engine::verify(&options).is_err());
    options.scorers.register(Constant(Digest::of(HALVES)));
    assert!(engine::verify(&options).unwrap().is_accepted());
}

#[test]
fn an_executable_is_confined_and_gives_nothing_but_values() {
    let outside = World::new();
    outside.write("secret", "0.5\n");
    for (body, message) in [
        (
            &*format!(
                "while read -r line; do cat {} || exit 3; done",
                outside.path("secret").display()
            ),
            "Permission denied",
        ),
        (
            "while read -r line; do echo 1.5; done",
            "record `record/00000000`: 1.5 is not from 0 to 1",
        ),
        ("while read -r line; do echo true; done", "it printed `true`, not a number"),
        (
            "while read -r line; do echo 0.5; done; echo 0.5",
            "it printed more than it was asked for",
        ),
        ("while read -r line; do echo 0.5; done; exit 1", "died with exit code 1"),
        ("echo 0.5", "record `record/00000001`"),
        ("while read -r line; do echo 0.25; done", "it does not follow from the records"),
    ] {
        let world = world(&format!("#!/bin/sh\n{body}\n"));
        world.run(&format!("{EVALUATE} --allow-scorer bin/scorer")).fails(2, message);
        assert!(!world.path("example/scored").exists());
    }
}

#[test]
fn ctrl_c_stops_an_executable() {
    let seconds = format!("601.{}", std::process::id());
    let world = world(&format!("#!/bin/sh\nexec sleep {seconds}\n"));
    let mut command = world.pairproof(&format!("{EVALUATE} --allow-scorer bin/scorer"));
    let host = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
    eventually(|| is_running(&seconds));
    world.signal(host, "INT").fails(130, "interrupted; nothing was published");
    assert!(!is_running(&seconds));
}
