//! What makes two calls of `compare` the same command, so that one may go on where the other ended.

use std::path::Path;
use std::time::SystemTime;

use pairproof_canon::{Digest, Result};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::OnError;
use pairproof_measure::ServerOptions;

use super::options::CompareOptions;
use super::servers;

/// The digest of the options that decide what is asked and how it is judged.
pub(super) fn digest(options: &CompareOptions) -> Digest {
    let usual = CompareOptions::new("", "");
    let server = ServerOptions {
        request_options: options.server.request_options.clone(),
        repeats: options.server.repeats,
        ..ServerOptions::default()
    };
    let deciding = CompareOptions {
        models: Sides::new(|side| servers::shown(&options.models[side]).into()),
        server,
        out: None,
        cache: usual.cache,
        timeout: usual.timeout,
        threads: None,
        python: None,
        usual_python: None,
        embedded: None,
        allow_read: Vec::new(),
        slurm: None,
        shards: None,
        markdown: None,
        junit: None,
        changed: None,
        explain: false,
        ..options.clone()
    };
    Digest::of(format!("{deciding:?}"))
}

/// The digest of those options without `--on-error`, which a run with failed requests may be given when it is taken up again.
pub(super) fn digest_of_requests(options: &CompareOptions) -> Digest {
    digest(&CompareOptions { on_error: OnError::Block, ..options.clone() })
}

/// A digest of the sizes and times of these files, and of those in these folders. What is not on disk has none.
pub(super) fn state_of_files<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<Digest> {
    let mut states = Vec::new();
    for path in paths {
        add_states(path, 0, &mut states);
    }
    Digest::of_json(&states)
}

fn add_states(path: &Path, depth: usize, states: &mut Vec<String>) {
    /// As deep as logs are looked for.
    const MAX_DEPTH: usize = 5;
    let Ok(metadata) = path.metadata() else { return };
    if metadata.is_file() {
        let time = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        states.push(format!("{} {time:?}", metadata.len()));
    } else if depth < MAX_DEPTH {
        let mut entries =
            Vec::from_iter(path.read_dir().into_iter().flatten().flatten().map(|it| it.path()));
        entries.sort();
        entries.iter().for_each(|entry| add_states(entry, depth + 1, states));
    }
}
