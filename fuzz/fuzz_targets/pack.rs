//! The pack readers of both families. An input is an edit to one file, after which the digests and
//! the signature are made to fit again, so that the edit reaches the checks behind them.
#![no_main]

use std::collections::BTreeMap;
use std::{fs, path::PathBuf, sync::LazyLock};

use pairproof_canon::files::{EntryKind, Root};
use pairproof_canon::{Digest, PrivateKey};
use pairproof_engine::{self as engine, Example};

struct Signed {
    folder: tempfile::TempDir,
    key: PrivateKey,
    files: BTreeMap<String, String>,
}

static PACKS: LazyLock<[Signed; 2]> =
    LazyLock::new(|| [Example::Classification, Example::Import].map(sign));

fn sign(example: Example) -> Signed {
    let folder = tempfile::tempdir().unwrap();
    let request = engine::init(&folder.path().join("root"), example).unwrap();
    let keys = engine::keygen(&folder.path().join("keys")).unwrap();
    let options =
        engine::EvaluateOptions::new(&request, engine::Signing::Key(keys.private_key.clone()));
    let pack = engine::evaluate(&options, &engine::Silent).unwrap().evidence;
    engine::anchors(
        &engine::AnchorsOptions::new(request, keys.public_key, folder.path().join("trust")),
        &engine::Silent,
    )
    .unwrap();
    let entries = Root::open(&pack).unwrap().walk(100).unwrap().into_iter();
    let names = entries.filter(|(_, kind)| *kind != EntryKind::Folder).map(|(name, _)| name);
    let files =
        names.map(|name| (name.clone(), fs::read_to_string(pack.join(name)).unwrap())).collect();
    Signed { folder, key: PrivateKey::load(&keys.private_key).unwrap(), files }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[which, file, high, low, removed], inserted)) = bytes.split_first_chunk() else {
        return;
    };
    let Signed { folder, key, files: original } = &PACKS[usize::from(which % 2)];
    let (name, text) = original.iter().nth(usize::from(file) % original.len()).unwrap();
    let (mut files, mut edited) = (original.clone(), text.clone().into_bytes());
    let start = usize::from(u16::from_be_bytes([high, low])) % (edited.len() + 1);
    edited.splice(
        start..edited.len().min(start + usize::from(removed % 32)),
        inserted.iter().copied(),
    );
    files.insert(name.clone(), String::from_utf8_lossy(&edited).into_owned());

    // A digest is at most five files away from the manifest.
    let mut before = original.clone();
    for _ in 0..5 {
        let changed = before.values().zip(files.values()).filter(|(old, new)| old != new);
        let digests: Vec<_> =
            changed.map(|(old, new)| (Digest::of(old).hex(), Digest::of(new).hex())).collect();
        before = files.clone();
        for (old, new) in digests {
            files.values_mut().for_each(|text| *text = text.replace(&old, &new));
        }
    }
    let [old, new] =
        [original, &files].map(|files| key.sign(files["manifest.json"].as_bytes()).to_base64());
    files
        .entry("manifest.signature.json".to_owned())
        .and_modify(|text| *text = text.replace(&old, &new));

    let (pack, receipt): (PathBuf, _) =
        (folder.path().join("pack"), folder.path().join("receipt.json"));
    for (name, text) in &files {
        fs::create_dir_all(pack.join(name).parent().unwrap()).unwrap();
        fs::write(pack.join(name), text).unwrap();
    }
    let _ = (engine::report(&engine::ReportOptions::new(&pack)), fs::remove_file(&receipt));
    let trust = engine::TrustSource::Profile(folder.path().join("trust/trust.json"));
    let accepted = engine::verify(&engine::VerifyOptions::new(pack, trust, receipt))
        .is_ok_and(|it| it.is_accepted());
    // Only the sidecars, which have no fixed layout, and the last digits of a bound are free.
    let is_free = ["providers/", "runs/", "reports/"].iter().any(|folder| name.starts_with(folder));
    assert!(!accepted || files == *original || is_free, "{name}");
});
