//! The readers of evaluation tools' logs. An input's first byte chooses the file's name.
#![no_main]

use pairproof_import::{Choice, LogOptions, Logs, Wanted};

const NAMES: [&str; 4] =
    ["samples_task_2024-01-01T00-00-00.jsonl", "results.json", "log.eval", "log.json"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((which, bytes)) = bytes.split_first() else { return };
    let (folder, name) = (tempfile::tempdir().unwrap(), NAMES[usize::from(*which) % NAMES.len()]);
    std::fs::write(folder.path().join(name), bytes).unwrap();
    let Ok(Some(logs)) = Logs::find(&folder.path().join(name), name) else { return };
    let wanted = Wanted { first: usize::MAX, ids: None, text_bytes: Some(1000) };
    for provider in [Choice::Only, Choice::OfTwo(1)] {
        drop(logs.read(LogOptions {
            tasks: &[],
            tags: &["topic"],
            wanted,
            provider,
            proceed: &|| true,
        }));
    }
});
