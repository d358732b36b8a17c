//! Finding and choosing providers, and the conformance suite.

use crate::support::provider::{COMPARE, HONEST};
use crate::support::{Output, World};

impl World {
    /// Runs with neither Python nor any provider but this world's own.
    fn run_bare(&self, arguments: &str) -> Output {
        let path = format!("{}:/usr/bin:/bin", self.path("bin").display());
        Output::of(self.pairproof(arguments).env("PATH", path).env("PAIRPROOF_PYTHON", "/nowhere"))
    }

    /// Asserts that a provider passes this many checks, and fails none.
    pub(crate) fn conforms(&self, arguments: &str, count: usize) {
        let checked = self.run(&format!("providers {arguments}")).exits(0).stdout;
        assert_eq!(
            checked.lines().filter(|line| line.starts_with("ok")).count(),
            count,
            "{checked}"
        );
    }
}

#[test]
fn the_list_says_what_is_installed_and_how_to_install_the_rest() {
    let world = World::with_provider(HONEST);
    insta::assert_snapshot!(world.run_bare("providers").exits(0).stdout);
    let named = world.run_bare("providers script --json").exits(0).json();
    assert_eq!(named["providers"][0]["version"], "1");
    let missing = world.run_bare("providers llama_cpp --json").exits(2).json();
    assert_eq!(missing["providers"][0]["installed"], false);

    world.write_program(
        "bin/pairproof-provider-llama_cpp",
        "#!/bin/sh\necho 'no libgomp' >&2; exit 1",
    );
    assert!(world.run_bare("providers llama_cpp").exits(2).stdout.contains("no libgomp"));
}

#[test]
fn each_kind_of_model_asks_for_its_provider_and_says_how_to_get_it() {
    let world = World::with_provider(HONEST);
    world.random_model("llama", 1);
    world.random_model("mamba", 1);
    world.edit("mamba/config.json", |config| config["model_type"] = "mamba".into());
    ["small.gguf", "engine/config.json", "engine/rank0.engine"]
        .iter()
        .for_each(|it| world.write(it, "{}"));
    world.write("red.png", pairproof_runner::SAMPLE_IMAGE);
    world.write("seen.csv", "prompt,answer,image\nWhat?,red,red.png");
    for (arguments, message, hint) in [
        (
            "llama small.gguf",
            "subject: the provider `llama_cpp` is not installed",
            "pip install ./providers/llama_cpp",
        ),
        (
            "llama mamba",
            "`mamba` is not supported: the provider `hf_transformers` is not",
            "pip install",
        ),
        ("llama llama --device cuda", "the provider `hf_transformers` is not", "`--python`"),
        (
            "llama llama --data seen.csv --image-field image",
            "the provider `hf_vision_text` is not",
            "vision",
        ),
        ("llama engine", "engine has no tokenizer", "`--engine-tokenizer`"),
        (
            "llama engine --engine-tokenizer llama",
            "the provider `tensorrt_llm` is not",
            "image build",
        ),
        (
            "llama small.gguf --provider builtin",
            "the provider `builtin` does not load gguf",
            "without `--provider`",
        ),
        ("llama llama --provider builtin --device cuda", "runs on the CPU", ""),
        (
            "llama llama --provider other",
            "there is no `pairproof-provider-other` on `PATH`",
            "pairproof providers",
        ),
    ] {
        world.run_bare(&format!("compare {arguments} --out out")).fails(2, message).fails(2, hint);
        assert!(!world.path("out").exists());
    }
}

#[test]
fn an_image_is_never_passed_over() {
    let world = World::with_provider(HONEST);
    world.write("red.png", pairproof_runner::SAMPLE_IMAGE);
    for (image, flags, message) in [
        ("red.png", "", "the provider `script` takes no images"),
        ("red.png", "--shots 1", "cannot have `--shots`"),
        ("blue.png", "", "line 1: ./blue.png: no such file"),
        ("old/logprob", "", "not a PNG, JPEG or WebP image"),
    ] {
        world.write(
            "data.jsonl",
            format!(r#"{{"prompt":"What?","answer":"red","image":"{image}"}}"#),
        );
        world.run(&format!("{COMPARE} --image-field image {flags}")).fails(2, message);
    }
}

#[test]
fn the_embedded_provider_conforms() {
    let world = World::new();
    world.random_model("model", 1);
    world.conforms("builtin --check model", 12);
}

#[test]
fn the_suite_finds_each_shortcut_of_a_third_partys_provider() {
    // It accepts everything, and gives one score and one answer whatever it is asked.
    let world = World::with_provider(
        r#"case $line in
            *'"likelihood"'*'"merging"'*) sum=0 ;;
            *) sum=-2 ;;
        esac
        grep -oP '"id":\K"(\\.|[^"])*"' <<<"$line" | while read -r id; do
            reply outcomes "[{\"id\":$id,\"logprob_sum\":$sum,\"token_count\":1,\"output\":\" yes\"}]"
        done
        echo '{"reply":"done"}'"#,
    );
    let checked = world.run("providers ./bin/pairproof-provider-script --check old").exits(7);
    insta::assert_snapshot!(checked.stdout);
}
