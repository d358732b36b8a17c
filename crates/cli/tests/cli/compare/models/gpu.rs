//! What the host does for workers on a GPU, with a script in the GPU's place, and `--precision`.

use crate::support::World;
use crate::support::provider::{COMPARE, HONEST, MODELS};

/// A world whose provider plans with these settings, and runs `on_score` before it scores.
fn planning(settings: &str, on_score: &str) -> World {
    let world = World::with_provider(&format!("{on_score}\n{HONEST}"));
    let plan = format!(r#"reply plan '{{"settings":{settings}}}'"#);
    let script = world.read("bin/pairproof-provider-script").replace("reply plan '{}'", &plan);
    world.write_program("bin/pairproof-provider-script", &script);
    world
}

/// Each worker adds its process's number to a file in its home.
const MARKING: &str = r#"echo $$ >> "$HOME/marks""#;

/// For each model's home, how many workers have left a mark there.
fn workers_by_home(world: &World) -> Vec<usize> {
    let homes = std::fs::read_dir(world.path("store/compiled")).into_iter().flatten();
    let count = |home: std::io::Result<std::fs::DirEntry>| {
        let marks = std::fs::read_to_string(home.unwrap().path().join("script/marks")).unwrap();
        std::collections::BTreeSet::from_iter(marks.lines()).len()
    };
    homes.map(count).collect()
}

#[test]
fn each_model_keeps_a_home_for_its_kernels_until_its_journals_are_pruned() {
    let world = planning("{}", MARKING);
    let compare = |flags: &str| world.run(&format!("compare {MODELS} --data data.jsonl {flags}"));
    compare("").exits(0);
    compare("--device cuda --fresh").exits(0);
    assert_eq!(workers_by_home(&world), [0; 0]);
    compare("--device cuda --limit 5").exits(8);
    compare("--device cuda").exits(0);
    assert_eq!(workers_by_home(&world), [2, 2]);
    world.run("cache prune").exits(0);
    assert_eq!(workers_by_home(&world), [2, 2]);
    world.run("cache prune --all").exits(0);
    assert_eq!(workers_by_home(&world), [0; 0]);
}

/// Compares in several rounds: equal answers need more records to pass than any look has.
fn compare_in_rounds(world: &World) -> String {
    let record = |at: usize| serde_json::json!({"prompt": format!("{at}?"), "expected": " yes"});
    world.write_lines("data.jsonl", (0..200).map(record));
    let output = world.run(&format!("{COMPARE} --device cuda --stop-early --metric exact_match"));
    assert!(output.stderr.matches("with the subject").count() > 1, "{}", output.stderr);
    output.stderr
}

#[test]
#[cfg(target_os = "linux")]
fn two_models_that_fit_one_gpu_are_loaded_once_for_all_looks() {
    for (gibibytes, is_reloaded) in [(68_u64, false), (20, true)] {
        let workload = format!(
            r#"{{"workload":{{"bytes":{},"gpu_room":{}}}}}"#,
            16_u64 << 30,
            gibibytes << 30
        );
        let world = planning(&workload, MARKING);
        let stderr = compare_in_rounds(&world);
        let workers = workers_by_home(&world);
        assert!(
            workers.len() == 2 && workers.iter().all(|it| (*it > 1) == is_reloaded),
            "{stderr}"
        );
    }
}

#[test]
fn an_offloaded_model_is_signed_as_such_and_every_worker_is_told() {
    let world =
        planning(r#"{"offloaded":true}"#, r#"[[ $line == *'"offloaded":true'* ]] || exit 1"#);
    compare_in_rounds(&world);
    let context = &world.json("out/subject.json")["records"][0]["context"]["pairproof"];
    assert_eq!(context["settings"]["offloaded"], true);
}

#[test]
fn a_precision_is_refused_unless_the_provider_computes_in_it() {
    let world = planning(r#"{"compute_dtype":"f32"}"#, "");
    world
        .run(&format!("{COMPARE} --precision bf16"))
        .fails(2, "its provider `script` does not compute in this `--precision`");
    world.run(&format!("{COMPARE} --precision f32")).exits(0);
}

#[test]
#[cfg(feature = "builtin")]
#[ignore = "needs Transformers, and downloads SmolLM2"]
fn bf16_is_within_a_hundredth_of_the_margin_of_f32() {
    use pairproof_abi::Provider;
    use pairproof_abi::divergence::{Divergent, Role};

    let world = crate::compare::models::transformers::world_with_records(10);
    world.copy_model("hf://HuggingFaceTB/SmolLM2-135M-Instruct", "model");
    let mut transformers = crate::support::python::Transformers::start();
    let mut job = world.job("model", false);
    job.records.truncate(20);
    job.settings.roles.divergence = Some(Role::Sketch);
    let sketches = transformers.score(&job).unwrap();
    job.records.iter_mut().zip(sketches).for_each(|(record, it)| record.target = it.output);
    job.settings.roles.divergence = Some(Role::Follow);
    job.settings.precision = Some(pairproof_abi::Precision::Bf16);
    let mut built_in = Vec::new();
    let mut keep = |outcomes| {
        built_in.extend(outcomes);
        Ok(())
    };
    pairproof_builtin::Builtin::default().score(&job, &mut keep).unwrap();
    for outcomes in [transformers.score(&job).unwrap(), built_in] {
        let outputs = outcomes.into_iter().filter_map(|it| it.output);
        let nats =
            Vec::from_iter(outputs.flat_map(|it| Divergent::decode(&it).unwrap()).map(|it| it.0));
        let mean = nats.iter().sum::<f32>() / nats.len() as f32;
        println!("KL from f32 is {mean:.1e}, over {} tokens.", nats.len());
        assert!((1e-6..2e-4).contains(&mean), "{mean}");
    }
}

#[test]
#[cfg(all(feature = "builtin", target_os = "linux"))]
#[ignore = "needs Transformers, PEFT and compressed-tensors"]
fn the_script_that_checks_a_gpu_passes_on_the_cpu() {
    use crate::support::{Output, binary, oracles, repository};

    let mut command = World::new().command(oracles().join("python"));
    command.current_dir(repository()).args(["-B", "benches/gpu", "--cpu", "results", "speed-1b"]);
    let stdout = Output::of(command.arg("--binary").arg(binary())).exits(0).stdout;
    assert!(!stdout.contains("Not checked") && stdout.contains("compressed in bf16"), "{stdout}");
}
