//! A dishonest signer: edits a pack, then makes every digest and the signature fit again.

use pairproof_canon::json;
use pairproof_canon::{Digest, PrivateKey};
use serde_json::{Value, json};

use super::World;

pub(crate) const REPORT: &str = "reports/evaluation.report.json";

impl World {
    /// Changes one JSON file of the captured pack in `pack`, and signs with `keys/private.pem`.
    /// The request and the report's bindings are left as they were.
    pub(crate) fn forge(&self, pack: &str, file: &str, change: impl FnOnce(&mut Value)) {
        let at = |name: &str| format!("{pack}/{name}");
        let save = |name: &str, value: &Value| self.write(&at(name), json::to_line(value).unwrap());
        let digest = |name: &str| Digest::of(self.read(&at(name)));
        let mut edited = self.json(&at(file));
        change(&mut edited);
        save(file, &edited);

        if file != "manifest.json" {
            let mut manifest = self.json(&at("manifest.json"));
            let mut lines = Vec::new();
            for entry in manifest["files"].as_object_mut().unwrap().values_mut() {
                let path = entry["path"].as_str().unwrap().to_owned();
                entry["digest"] = json!(digest(&path));
                lines.push(format!("{}  {path}\n", digest(&path).hex()));
            }
            lines.sort_by_key(|line| line[64..].to_owned());
            self.write(&at("checksums.sha256"), lines.concat());
            let of = |role: &str| manifest["files"][role]["digest"].clone();
            let (request, identity) = (
                of("request"),
                json!({
                    "kind": "captured", "request_digest": of("request"), "policy_digest": of("policy"),
                    "baseline_run_digest": of("baseline"), "subject_run_digest": of("subject"),
                }),
            );
            manifest["checksums_sha256_digest"] = json!(digest("checksums.sha256").hex());
            manifest["comparison_id"] = json!(Digest::of_json(&identity).unwrap());
            manifest["request_digest"] = request;
            save("manifest.json", &manifest);
        }
        self.sign_again(pack);
    }

    /// Changes one JSON file of the native pack in `pack`, carries each new digest into every file
    /// that held the old one, and signs with `keys/private.pem`.
    pub(crate) fn forge_native(&self, pack: &str, file: &str, change: impl FnOnce(&mut Value)) {
        let mut files = super::tree(&self.path(pack));
        let mut edited: Value = serde_json::from_slice(&files[file]).unwrap();
        change(&mut edited);
        let ending = if files[file].ends_with(b"\n") { "\n" } else { "" };
        let mut pending = vec![(file.to_owned(), json::to_string(&edited).unwrap() + ending)];
        while let Some((name, text)) = pending.pop() {
            let old =
                Digest::of(files.insert(name.clone(), text.clone().into_bytes()).unwrap()).hex();
            let new = Digest::of(&text).hex();
            self.write(&format!("{pack}/{name}"), &text);
            pending.iter_mut().for_each(|(_, text)| *text = text.replace(&old, &new));
            for (name, bytes) in files.iter().filter(|_| old != new) {
                let text = String::from_utf8_lossy(bytes);
                if text.contains(&old) && pending.iter().all(|(queued, _)| queued != name) {
                    pending.push((name.clone(), text.replace(&old, &new)));
                }
            }
        }
        self.sign_again(pack);
    }

    fn sign_again(&self, pack: &str) {
        let (key, path) = (
            PrivateKey::load(&self.path("keys/private.pem")).unwrap(),
            format!("{pack}/manifest.signature.json"),
        );
        let mut signature = self.json(&path);
        signature["signature"]["value"] =
            json!(key.sign(self.read(&format!("{pack}/manifest.json")).as_bytes()).to_base64());
        self.write(&path, json::to_line(&signature).unwrap());
    }
}

/// The pointer to every number, string, boolean and null in a document.
pub(crate) fn leaves(value: &Value) -> Vec<String> {
    let beneath =
        |step: String, inner| leaves(inner).into_iter().map(move |rest| format!("/{step}{rest}"));
    match value {
        Value::Object(map) => {
            map.iter().flat_map(|(key, inner)| beneath(key.clone(), inner)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(at, it)| beneath(at.to_string(), it)).collect()
        }
        _ => vec![String::new()],
    }
}

/// Makes the smallest change that keeps a value's type.
pub(crate) fn nudge(value: &mut Value) {
    *value = match &*value {
        Value::String(text) => {
            json!(format!("{}{}", &text[..text.len() - 1], u8::from(text.ends_with('0'))))
        }
        Value::Number(number) if number.is_f64() => json!(number.as_f64().unwrap() + 1e-6),
        Value::Number(number) => json!(number.as_i64().unwrap() + 1),
        Value::Bool(flag) => json!(!flag),
        _ => json!("something"),
    };
}
