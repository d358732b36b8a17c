//! A stand-in for the Hub on the loopback interface.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use pairproof_canon::Digest;
use serde_json::json;

use super::{World, tree};

pub(crate) const COMMIT: &str = "0123456789012345678901234567890123456789";
/// The commit of the branch `moved`, whose files the Hub is too busy to list.
const NEWER: &str = "9999999999999999999999999999999999999999";
/// The commit of the branch `paged`, whose list of files goes on elsewhere.
const PAGED: &str = "8888888888888888888888888888888888888888";

/// Only the owner `public` needs no token. It breaks off every download halfway, unless it is asked for the rest.
pub(crate) struct Hub {
    pub(crate) world: World,
    endpoint: String,
    pub(crate) requests: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    /// Serves what the world has in `hub/models/OWNER/NAME` and `hub/datasets/OWNER/NAME`.
    pub(crate) fn start(world: World, corrupt: bool) -> Self {
        let files = tree(&world.path("hub"));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let hub = Self { world, endpoint, requests: Arc::default() };
        let requests = Arc::clone(&hub.requests);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take(500) {
                answer(stream, &files, corrupt, &requests);
            }
        });
        hub
    }

    /// `pairproof`, with this Hub and a cache of its own.
    pub(crate) fn pairproof(&self, arguments: &str) -> Command {
        let mut command = self.world.pairproof(arguments);
        command.env("HF_ENDPOINT", &self.endpoint).env("HF_HUB_CACHE", self.world.path("cache"));
        command.env("HF_TOKEN", "test").env("NO_PROXY", "*").env("HF_HUB_OFFLINE", "0");
        command
    }

    pub(crate) fn downloads(&self) -> usize {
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
    let is_repeated = log.lock().unwrap().iter().any(|earlier| earlier == path);
    log.lock().unwrap().push(path.to_owned());
    let from = head
        .iter()
        .find_map(|line| line.strip_prefix("range: bytes=")?.trim_end_matches('-').parse().ok());
    let file = path.split_once(&format!("/resolve/{COMMIT}/")).and_then(|(repository, name)| {
        files
            .get(&format!("models{repository}/{name}"))
            .or(files.get(&format!("{}/{name}", &repository[1..])))
    });
    let steps = Vec::from_iter(path.strip_prefix("/api/").unwrap_or_default().splitn(4, '/'));
    let (call, repository) = steps.split_last().unwrap();
    let is_recursive = call.ends_with("?recursive=true");
    let entry = |(path, bytes): (&String, &Vec<u8>)| {
        let name = path
            .strip_prefix(&(repository.join("/") + "/"))
            .filter(|it| is_recursive || !it.contains('/'))?;
        let hash = Digest::of(if corrupt { &bytes[1..] } else { bytes }).hex();
        Some(
            json!({"type": "file", "path": name, "oid": COMMIT, "size": bytes.len(), "lfs": {"oid": hash}}),
        )
    };
    let exists = files.keys().any(|path| path.starts_with(&(repository.join("/") + "/")));
    let token = head.iter().find_map(|line| line.strip_prefix("authorization: Bearer "));
    let has_access = token.map_or(path.contains("/public/"), |it| it == "test");
    let (status, body) = match (call.split('?').next().filter(|_| exists), file, from) {
        _ if !has_access => (401, Vec::new()),
        (Some("revision/main"), ..) => (200, json!({"sha": COMMIT}).to_string().into_bytes()),
        (Some("revision/moved"), ..) => (200, json!({"sha": NEWER}).to_string().into_bytes()),
        (Some("revision/paged"), ..) => (200, json!({"sha": PAGED}).to_string().into_bytes()),
        (Some("revision/busy"), ..) if !is_repeated => (429, Vec::new()),
        (Some("revision/busy"), ..) => (200, json!({"sha": COMMIT}).to_string().into_bytes()),
        (Some(rest), ..) if rest == format!("tree/{PAGED}") => (200, b"[]".to_vec()),
        (Some(rest), ..) if rest == format!("tree/{NEWER}") => (429, Vec::new()),
        (Some(rest), ..) if rest == format!("tree/{COMMIT}") => {
            (200, json!(Vec::from_iter(files.iter().filter_map(entry))).to_string().into_bytes())
        }
        (_, Some(bytes), Some(from)) => (206, bytes[from..].to_vec()),
        (_, Some(bytes), None) => (200, bytes.clone()),
        _ => (404, Vec::new()),
    };
    let sent = if file.is_some() && from.is_none() { body.len() / 2 } else { body.len() };
    let extra = match status {
        429 => format!("Retry-After: {}\r\n", u8::from(path.ends_with("busy"))),
        _ if path.contains(PAGED) => {
            "Link: <http://elsewhere.invalid/2>; rel=\"next\"\r\n".to_owned()
        }
        _ => String::new(),
    };
    let head = format!(
        "HTTP/1.1 {status} X\r\n{extra}Connection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let _ = stream.write_all(&[head.as_bytes(), &body[..sent]].concat());
}
