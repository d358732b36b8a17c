//! `hf://` models and data sets, from a stand-in for the Hub.

use crate::support::formats::parquet;
use crate::support::hub::{COMMIT, Hub};
use crate::support::{Output, World, tree};

impl Hub {
    /// It serves `team/model`, which is also in `local`.
    fn with_model(corrupt: bool) -> Self {
        let world = World::new();
        world.random_model("local", 1);
        world.copy(&world.path("local"), "hub/models/team/model");
        world.write("hub/models/team/model/README.md", "not part of the model");
        Self::start(world, corrupt)
    }

    fn compare(&self, id: &str, offline: &str) -> Output {
        let mut command = self.pairproof(&format!("compare hf://{id} local --limit 1"));
        Output::of(command.env("HF_HUB_OFFLINE", offline))
    }
}

#[test]
fn a_model_is_downloaded_once_pinned_and_hashed_through_its_links() {
    let hub = Hub::with_model(false);
    let output =
        hub.compare("team/model", "0").fails(8, "The two models are the same, byte for byte.");
    assert!(output.stdout.contains(&format!("hf://team/model@{COMMIT}")));
    assert_eq!(hub.downloads(), 2 * 4);
    assert!(
        hub.world
            .path(&format!("cache/models--team--model/snapshots/{COMMIT}/config.json"))
            .is_symlink()
    );
    assert_eq!(hub.world.read("cache/models--team--model/refs/main"), COMMIT);

    hub.compare("team/model", "0").exits(8);
    assert_eq!(hub.downloads(), 0);
    hub.compare("team/model", "1").fails(8, "Using the cached copy");
    assert!(hub.requests.lock().unwrap().is_empty());
    std::fs::remove_file(
        hub.world
            .path(&format!("cache/models--team--model/snapshots/{COMMIT}/tokenizer_config.json")),
    )
    .unwrap();
    hub.compare("team/model", "1").fails(8, "the cached copy may lack files of its commit");
    hub.compare("team/other", "1")
        .fails(2, "`HF_HUB_OFFLINE` is set: the model is not in the cache");
    hub.compare("team/other", "0").fails(2, "hf://team/other@main: the Hub answered 404");
}

#[test]
fn an_expired_token_does_not_keep_a_public_model_away() {
    let world = World::new();
    world.random_model("local", 1);
    for owner in ["public", "team"] {
        world.copy(&world.path("local"), &format!("hub/models/{owner}/model"));
    }
    let hub = Hub::start(world, false);
    for (owner, status, message) in [("public", 8, "are the same"), ("team", 2, "answered 401")] {
        let mut command = hub.pairproof(&format!("compare hf://{owner}/model local --limit 1"));
        let output = Output::of(command.env("HF_TOKEN", "expired")).fails(status, message);
        assert_eq!(output.stderr.matches("The Hub refuses your token").count(), 1);
    }
}

#[test]
fn a_download_with_the_wrong_hash_is_not_kept() {
    let hub = Hub::with_model(true);
    hub.compare("team/model", "0").fails(2, "config.json: the download does not have the hash");
    assert!(tree(&hub.world.path("cache/models--team--model")).is_empty());
}

#[test]
fn a_cached_commit_never_stands_in_for_a_newer_one() {
    let hub = Hub::with_model(false);
    hub.compare("team/model", "0").exits(8);
    hub.world.write("cache/models--team--model/refs/moved", COMMIT);
    hub.compare("team/model@moved", "1").fails(8, "Using the cached copy");
    hub.compare("team/model@moved", "0").fails(2, "429");
}

#[test]
fn a_busy_hub_is_waited_for_and_half_a_listing_is_an_error() {
    let hub = Hub::with_model(false);
    hub.compare("team/model@busy", "0").fails(8, "The Hub is busy. Trying again in 1 s.");
    hub.compare("team/model@paged", "0").fails(2, "continues its list of files on another host");
}

#[test]
fn the_index_says_which_files_are_shards_in_any_folder() {
    let (world, shard) = (World::new(), "model.safetensors-00001-of-00001.safetensors");
    world.random_model("local", 1);
    std::fs::rename(world.path("local/model.safetensors"), world.path("local").join(shard))
        .unwrap();
    let index = serde_json::json!({"weight_map": {"lm_head.weight": shard}});
    world.write("local/model.safetensors.index.json", index.to_string());
    world.copy(&world.path("local"), "hub/models/team/model/final");
    world.write("hub/models/team/model/final/consolidated.safetensors", "another copy");
    let hub = Hub::start(world, false);
    for offline in ["0", "1"] {
        hub.compare("team/model/final", offline)
            .fails(8, "The two models are the same, byte for byte.");
    }
    hub.compare("team/model", "0").fails(2, "name one, as in `hf://team/model/final`");
}

#[test]
fn the_variables_mean_what_they_do_to_the_hubs_own_client() {
    let hub = Hub::with_model(false);
    let mut command = hub.pairproof("compare hf://team/model local --limit 1");
    command.env_remove("HF_HUB_CACHE").env_remove("HF_TOKEN").env("HOME", hub.world.path("me"));
    command.env("HF_HOME", "~/$PART").env("PART", "hf").env("HUGGING_FACE_HUB_TOKEN", "test");
    Output::of(&mut command).exits(8);
    assert_eq!(hub.world.read("me/hf/hub/models--team--model/refs/main"), COMMIT);
}

#[test]
fn a_split_is_downloaded_once_and_pinned_to_its_commit() {
    let world = World::new();
    world.random_model("local", 1);
    for (file, question) in [
        ("easy/test-00000-of-00002", "first"),
        ("easy/test-00001-of-00002", "second"),
        ("easy/train-00000-of-00001", "other"),
        ("hard/test-00000-of-00001", "other"),
    ] {
        let rows = parquet(&[["question", "answer"], [question, " yes"]]);
        world.write(&format!("hub/datasets/team/quiz/{file}.parquet"), rows);
    }
    let hub = Hub::start(world, false);
    let compare = |id: &str, offline: &str| {
        let _ = std::fs::remove_dir_all(hub.world.path("out"));
        let mut command =
            hub.pairproof(&format!("compare local local --data hf://datasets/{id} --out out"));
        Output::of(command.env("HF_HUB_OFFLINE", offline))
    };
    compare("team/quiz/easy/test", "0").exits(8);
    assert_eq!(hub.downloads(), 2 * 2);
    let records = &hub.world.json("out/baseline.json")["records"];
    assert_eq!([&records[0]["input"], &records[1]["input"]], ["first", "second"]);
    let pinned = format!("hf://datasets/team/quiz@{COMMIT}/easy/test");
    assert_eq!(records[0]["context"]["pairproof_data"]["source"], pinned);
    assert_eq!(hub.world.read("cache/datasets--team--quiz/refs/main"), COMMIT);

    compare("team/quiz/easy/test", "0").exits(8);
    compare("team/quiz/easy/test", "1").fails(8, "Using the cached copy");
    compare(pinned.trim_start_matches("hf://datasets/"), "1").exits(8);
    assert_eq!(hub.downloads(), 0);
    compare("team/quiz/hard/test", "1").fails(2, "the data is not in the cache");
    compare("team/quiz/test", "0").fails(2, "it has `easy/test`, `hard/test`");
    compare("team/other", "0").fails(2, "404");
}

#[test]
fn a_limit_downloads_only_the_first_files_of_a_large_split() {
    let world = World::new();
    world.random_model("local", 1);
    let rows =
        |first: &str, more| format!("question,answer\n{first}, yes\n") + &"b, no\n".repeat(more);
    for (number, more) in [0, 23 << 20, 0].into_iter().enumerate() {
        let file = format!("hub/datasets/team/quiz/test-0000{number}-of-00003.csv");
        world.write(&file, rows(&format!("q{number}"), more));
    }
    let hub = Hub::start(world, false);
    let compare = |flags: &str, offline: &str| {
        let arguments = format!("compare local local --data hf://datasets/team/quiz/test {flags}");
        Output::of(hub.pairproof(&arguments).env("HF_HUB_OFFLINE", offline))
    };
    compare("", "0").fails(2, "larger than the limit of 128 MiB");
    assert_eq!(hub.downloads(), 0);
    for (offline, downloads) in [("0", 2 * 2), ("1", 0)] {
        compare(&format!("--limit 2 --out out{offline}"), offline).exits(8);
        assert_eq!(hub.downloads(), downloads);
        let records = &hub.world.json(&format!("out{offline}/baseline.json"))["records"];
        assert_eq!([&records[0]["input"], &records[1]["input"]], ["q0", "q1"]);
    }
}
