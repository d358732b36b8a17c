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
        let key = PrivateKey::load(&self.path("keys/private.pem")).unwrap();
        let mut signature = self.json(&at("manifest.signature.json"));
        signature["signature"]["value"] =
            json!(key.sign(self.read(&at("manifest.json")).as_bytes()).to_base64());
        save("manifest.signature.json", &signature);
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
