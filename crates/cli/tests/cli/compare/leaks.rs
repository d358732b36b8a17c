//! Credentials and people's folders stay out of what is published.

use crate::support::server::Mock;
use crate::support::{World, tree};

#[track_caller]
fn assert_unpublished(world: &World, secrets: &[&str]) {
    for (name, bytes) in tree(&world.path("out")) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(secrets.iter().all(|it| !text.contains(it)), "{name}");
    }
}

#[test]
fn an_imported_error_loses_its_keys_queries_and_home_folders() {
    let error = "401 from https://u:pl4nted@llm.example/v1?sig=pl4nted with Bearer pl4nted-1 in /home/ada/run.py";
    let world = World::with_tables("score,error", 300, |id, is_subject| {
        if is_subject && id == 7 { format!(",{error}") } else { "1,".to_owned() }
    });
    let (output, _) = world.compared("old.csv new.csv");
    assert!(
        !output.stdout.contains("pl4nted")
            && world.read("out/subject.json").contains("llm.example/v1")
    );
    assert_unpublished(&world, &["pl4nted", "/home/ada"]);
}

#[test]
fn a_column_of_keys_or_paths_is_not_published_as_slices() {
    let world = World::with_tables("score,api_key,source", 300, |id, _| {
        format!("1,pl4nted-{0},/home/ada/{0}.json", id % 2)
    });
    assert!(world.shows("old.csv new.csv", 0).contains("source=~/1.json"));
    assert_unpublished(&world, &["pl4nted", "/home/ada"]);
}

#[test]
fn a_request_option_reaches_the_server_and_not_the_evidence() {
    let (world, old, new) =
        (crate::compare::servers::differences::world(), Mock::saying("4"), Mock::saying("4"));
    let flags = "--data d.jsonl --metric exact_match --request-option tenant=pl4nted --request-option top_k=7";
    world.shows(&format!("{} {} {flags}", old.url, new.url), 0);
    assert_eq!(new.seen()[1].body["tenant"], "pl4nted");
    assert!(world.read("out/subject.json").contains("top_k"));
    assert_unpublished(&world, &["pl4nted"]);
}
