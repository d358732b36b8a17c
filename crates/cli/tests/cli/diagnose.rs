//! `diagnose`: where the weights moved.

use serde_json::{Value, json};

use crate::support::World;

const PERTURBED: &str = "model.layers.1.mlp.up_proj.weight";

/// The models `old` and `new`, which differ in the first value of one tensor.
fn perturbed(value: f32) -> World {
    let world = World::new();
    ["old", "new"].into_iter().for_each(|folder| world.random_model(folder, 1));
    let mut bytes = std::fs::read(world.path("new/model.safetensors")).unwrap();
    let length = u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize;
    let header: Value = serde_json::from_slice(&bytes[8..8 + length]).unwrap();
    let start = 8 + length + header[PERTURBED]["data_offsets"][0].as_u64().unwrap() as usize;
    bytes[start..start + 4].copy_from_slice(&value.to_le_bytes());
    world.write("new/model.safetensors", bytes);
    world
}

#[test]
fn the_effect_ranks_the_tensor_that_does_harm_above_one_that_moved_more_and_does_none() {
    const IDLE: &str = "model.layers.0.mlp.gate_proj";
    let world = World::new();
    for (folder, change) in [("old", 0.0), ("new", 1.0)] {
        let mut state = 1_u32;
        world.model(folder, |name, row, _| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let weight = (state >> 8) as f32 / (1 << 24) as f32 - 0.5;
            match name {
                // This layer's gate multiplies zeros.
                "model.layers.0.mlp.up_proj" => 0.0,
                IDLE => weight + 5.0 * change,
                _ if PERTURBED.starts_with(name) && row < 10 => weight * (1.0 - change),
                _ => weight,
            }
        });
    }
    let moved = world.run("diagnose old new --json").exits(0).json();
    assert_eq!(moved["tensors"][0]["name"], format!("{IDLE}.weight"));
    let effect = &world.run("diagnose old new --effect --json").exits(0).json()["effect"];
    assert_eq!(effect["parts"][0]["name"], PERTURBED);
    let proposal = &effect["proposal"];
    assert_eq!(proposal["overrides"], json!(["--tensor-type", r"blk\.1\.ffn_up\.weight=q8_0"]));
    assert!(proposal["after"].as_f64().unwrap() < proposal["before"].as_f64().unwrap() / 100.0);
    world.run("diagnose old old --effect").fails(2, "no weight differs");
}

#[test]
fn the_one_perturbed_tensor_is_found() {
    let world = perturbed(9.0);
    let result = world.run("diagnose old new --json").exits(0).json();
    let (worst, next) = (&result["tensors"][0], &result["tensors"][1]);
    assert_eq!(
        json!([result["changed"], result["compared"], worst["name"], worst["outliers"]]),
        json!([1, 21, PERTURBED, [0, 1]])
    );
    assert_eq!(
        json!([next["relative_error"], next["spectral_norm_ratio"], next["changed"]]),
        json!([0.0, 1.0, false])
    );
    let on_one_thread = crate::support::Output::of(
        world.pairproof("diagnose old new --json").env("RAYON_NUM_THREADS", "1"),
    );
    assert_eq!(on_one_thread.json(), result);
    insta::assert_snapshot!(world.run("diagnose old new/model.safetensors").exits(0).stdout);

    assert_eq!(
        world.run("diagnose old old").exits(0).stdout,
        "No weight differs in the 21 tensors compared.\n"
    );
    assert!(
        perturbed(f32::NAN)
            .run("diagnose old new")
            .exits(0)
            .stdout
            .contains(&format!("`{PERTURBED}` has 1 non-finite value."))
    );
}

#[test]
fn what_cannot_be_compared_is_named() {
    let world = World::new();
    let write = |file: &str, tensors: &[(&str, &str, &[usize])]| {
        let entry = |(at, (name, dtype, shape)): (usize, &(&str, &str, &[usize]))| {
            (
                name.to_string(),
                json!({"dtype": dtype, "shape": shape, "data_offsets": [at * 16, at * 16 + 16]}),
            )
        };
        let header = Value::from_iter(tensors.iter().enumerate().map(entry)).to_string();
        world.write(
            file,
            [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![0; tensors.len() * 16]]
                .concat(),
        );
    };
    write(
        "a.safetensors",
        &[
            ("zeros", "F32", &[4]),
            ("\x1bgone", "F32", &[4]),
            ("int", "I32", &[4]),
            ("shape", "F32", &[4]),
        ],
    );
    write(
        "b.safetensors",
        &[("zeros", "F32", &[4]), ("int", "F32", &[4]), ("shape", "F32", &[2, 2])],
    );
    assert_eq!(
        world.run("diagnose a.safetensors b.safetensors").exits(0).stdout,
        "3 tensors could not be compared, and may differ. Nothing differs in the other 1.\n  `\\u{1b}gone` is not compared: only the baseline has it.\n  \
         `int` is not compared: the type I32 is not decoded.\n  `shape` is not compared: its shape went from [4] to [2, 2].\n"
    );
    write("c/model.safetensors", &[("other", "F32", &[4])]);
    world.write("short.safetensors", &std::fs::read(world.path("a.safetensors")).unwrap()[..300]);
    world.write("text.gguf", "some text");
    world.write("empty/config.json", "{}");
    for (arguments, message) in [
        ("c", "no tensor can be compared"),
        (
            "short.safetensors",
            "subject (short.safetensors): short.safetensors: it has 300 bytes, but",
        ),
        ("text.gguf", "subject (text.gguf): not a GGUF file"),
        ("empty", "subject (empty): it has no tensors"),
        ("c --out c/d.json", "this lies inside the subject"),
    ] {
        world.run(&format!("diagnose a.safetensors {arguments}")).fails(2, message);
    }
}

#[test]
fn an_attached_diagnosis_is_shown_and_has_no_say() {
    let world = perturbed(f32::INFINITY);
    world.run("evaluate --init example --example import").exits(0);
    world.run("evaluate --keygen keys").exits(0);
    world.run("diagnose old new --out example/weights.json").exits(0);
    let report = |output: &str| {
        world.run(&format!("evaluate example/request.yaml --signing-key keys/private.pem --output example/{output}")).exits(0);
        let text =
            world.run(&format!("report example/{output} --html {output}.html")).exits(0).stdout;
        (text, world.run(&format!("report example/{output} --json")).json()["assessment"].take())
    };
    let (_, assessment) = report("plain");
    let attached = json!([{"id": "weights", "kind": "pairproof.diagnostics", "scope": "comparison", "path": "weights.json"}]);
    world.edit("example/request.yaml", |request| request["observations"] = attached);
    let (text, _) = report("foreign");
    assert!(
        text.contains("An attached diagnosis is about other models") && !text.contains(PERTURBED)
    );

    // The example's models exist only as digests.
    let (request, mut payload) =
        (world.json("example/request.yaml"), world.json("example/weights.json"));
    for (at, side) in ["baseline", "subject"].into_iter().enumerate() {
        let pin = request["comparison"][side]["runtime"]["settings"]["checkpoint_tree_sha256"]
            .as_str()
            .unwrap();
        payload["models"][at]["digest"] = json!(format!("sha256:{pin}"));
    }
    world.write("example/weights.json", pairproof_canon::json::to_line(&payload).unwrap());
    let (text, with_diagnosis) = report("own");
    assert!(
        text.contains(PERTURBED)
            && world.read("own.html").contains(&format!("<td>{PERTURBED}</td>"))
    );
    assert_eq!(with_diagnosis, assessment);
}

#[test]
#[ignore = "needs NumPy, PyTorch and the gguf package"]
fn every_figure_is_numpys() {
    let (world, mut worst) = (World::new(), 0.0_f64);
    for (sides, expected) in
        world.oracle("python", "-m weight_figures").exits(0).json().as_object().unwrap()
    {
        let result = world.run(&format!("diagnose {sides} --json")).exits(0).json();
        assert_eq!(
            json!([result["compared"], result["skipped"]]),
            json!([expected.as_object().unwrap().len(), []])
        );
        for ours in result["tensors"].as_array().unwrap() {
            for (figure, theirs) in expected[ours["name"].as_str().unwrap()].as_object().unwrap() {
                match ours[figure].as_f64().zip(theirs.as_f64()) {
                    Some((ours, theirs)) => worst = worst.max((ours / theirs - 1.0).abs()),
                    None => assert_eq!(&ours[figure], theirs, "{figure} of {ours}"),
                }
                assert!(worst < 1e-6, "{figure} of {ours} is {theirs}");
            }
        }
    }
    println!("The largest relative difference is {worst:.1e}.");
}
