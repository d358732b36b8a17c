//! `hf://` models, from a stand-in for the Hub on the loopback interface.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use pairproof_canon::Digest;
use serde_json::json;

use crate::support::{Output, World, tree};

const COMMIT: &str = "0123456789012345678901234567890123456789";
/// The commit of the branch `moved`, whose files the Hub is too busy to list.
const NEWER: &str = "9999999999999999999999999999999999999999";

/// It serves `team/model`, and breaks off every download halfway unless it is asked for the rest.
struct Hub {
    world: World,
    endpoint: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    fn start(corrupt: bool) -> Self {
        let world = World::new();
        world.random_model("local", 1);
        let mut files = tree(&world.path("local"));
        files.insert("README.md".to_owned(), b"not part of the model".to_vec());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self {
            world,
            endpoint: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = Arc::clone(&hub.requests);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take(100) {
                answer(stream, &files, corrupt, &requests);
            }
        });
        hub
    }

    fn compare(&self, id: &str, offline: &str) -> Output {
        let mut command = self.world.pairproof(&format!("compare hf://{id} local --limit 1"));
        command.env("HF_ENDPOINT", &self.endpoint).env("HF_HUB_CACHE", self.world.path("cache"));
        Output::of(
            command.env("HF_TOKEN", "test").env("NO_PROXY", "*").env("HF_HUB_OFFLINE", offline),
        )
    }

    fn downloads(&self) -> usize {
        self.requests.lock().unwrap().drain(..).filter(|path| path.contains("/resolve/")).count()
    }
}

fn answer(
    mut stream: TcpStream,
    files: &BTreeMap<String, Vec<u8>>,
    corrupt: bool,
    log: &Mutex<Vec<String>>,
) {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head[0].split(' ').nth(1).unwrap();
    log.lock().unwrap().push(path.to_owned());
    let from = head
        .iter()
        .find_map(|line| line.strip_prefix("range: bytes=")?.trim_end_matches('-').parse().ok());
    let entry = |(name, bytes): (&String, &Vec<u8>)| {
        let hash = Digest::of(if corrupt { &bytes[1..] } else { bytes }).hex();
        json!({"type": "file", "path": name, "oid": COMMIT, "size": bytes.len(), "lfs": {"oid": hash}})
    };
    let file =
        path.strip_prefix(&format!("/team/model/resolve/{COMMIT}/")).map(|name| &files[name]);
    let (status, body) = match (path.strip_prefix("/api/models/team/model/"), file, from) {
        _ if !head.contains(&"authorization: Bearer test".to_owned()) => (401, Vec::new()),
        (Some("revision/main"), ..) => (200, json!({"sha": COMMIT}).to_string().into_bytes()),
        (Some("revision/moved"), ..) => (200, json!({"sha": NEWER}).to_string().into_bytes()),
        (Some(rest), ..) if rest == format!("tree/{NEWER}") => (429, Vec::new()),
        (Some(rest), ..) if rest == format!("tree/{COMMIT}") => {
            (200, json!(files.iter().map(entry).collect::<Vec<_>>()).to_string().into_bytes())
        }
        (_, Some(bytes), Some(from)) => (206, bytes[from..].to_vec()),
        (_, Some(bytes), None) => (200, bytes.clone()),
        _ => (404, Vec::new()),
    };
    let sent = if file.is_some() && from.is_none() { body.len() / 2 } else { body.len() };
    let head = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let _ = stream.write_all(&[head.as_bytes(), &body[..sent]].concat());
}

#[test]
fn a_model_is_downloaded_once_pinned_and_hashed_through_its_links() {
    let hub = Hub::start(false);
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
fn a_download_with_the_wrong_hash_is_not_kept() {
    let hub = Hub::start(true);
    hub.compare("team/model", "0").fails(2, "config.json: the download does not have the hash");
    assert!(tree(&hub.world.path("cache/models--team--model")).is_empty());
}

#[test]
fn a_cached_commit_never_stands_in_for_a_newer_one() {
    let hub = Hub::start(false);
    hub.compare("team/model", "0").exits(8);
    hub.world.write("cache/models--team--model/refs/moved", COMMIT);
    hub.compare("team/model@moved", "1").fails(8, "Using the cached copy");
    hub.compare("team/model@moved", "0").fails(2, "429");
}
