//! The provider `hf_vision_text`.

use serde_json::json;

use crate::support::World;
use crate::support::engine::engine;

const MODEL: &str = "hf://HuggingFaceTB/SmolVLM-256M-Instruct";
const DATA: &str = "--data data.csv --image-field picture --max-tokens 4";

#[test]
#[ignore = "needs Transformers, a container engine and the reference, and downloads SmolVLM"]
fn smolvlm_answers_and_a_swapped_image_is_refused() {
    let world = World::new();
    world.write("data.csv", world.oracle("python", "-m make_images").exits(0).stdout);
    // The model looks at each image in 17 views. These copies take one and five, which is far quicker.
    world.copy_model(MODEL, "coarse");
    world.edit("coarse/preprocessor_config.json", |it| it["do_image_splitting"] = json!(false));
    world.copy(&world.path("coarse"), "tiled");
    world.edit("tiled/preprocessor_config.json", |it| {
        it["do_image_splitting"] = json!(true);
        it["size"]["longest_edge"] = json!(1024);
    });

    let (output, [whole, coarse]) = world.compared(&format!("tiled coarse {DATA} --json"));
    println!(
        "{:?}",
        [&whole, &coarse].map(|side| Vec::from_iter(side.iter().map(|it| it["output"].as_str())))
    );
    assert_eq!(output.json()["rows"][0]["baseline_mean"], 1.0);
    assert!(
        output.stderr.contains("the tokenization differs from the baseline's in 3 of 3"),
        "{}",
        output.stderr
    );
    let red = std::fs::read(world.path("images/red.png")).unwrap();
    let bound = json!({"name": "red.png", "media_type": "image/png", "byte_length": red.len(), "sha256": pairproof_canon::Digest::of(&red).hex()});
    assert_eq!(whole[0]["input"]["image"], bound);
    world.conforms("hf_vision_text --check coarse", 10);

    let image =
        world.image(&format!("--provider hf_vision_text --base-image {}", world.python_base()));
    std::fs::remove_dir_all(world.path("out")).unwrap();
    let flags = format!("--limit 1 --margin 100 --out out --container-engine {} {image}", engine());
    // Its one answer is no exact match, so no loss could have shown.
    world.run(&format!("compare coarse coarse {DATA} {flags}")).exits(8);
    world.verify_native(&image, 0);
    let stored =
        format!("out/images/{}", world.json("out/dataset.jsonl")["image_id"].as_str().unwrap());
    world.write(&stored, pairproof_runner::SAMPLE_IMAGE);
    world.evaluate_again(&image).fails(2, "not the image that the record binds");
    assert!(!world.path("out/again").exists());
}
