//! A provider whose scores differ from record to record, and that a test can hold back.

use std::fs::{self, File};
use std::io::Write;

use serde_json::Value;

use super::{Output, World};

/// What follows `compare` or `jobs write` in a [paced](World::paced) world.
pub(crate) const SIDES: &str = "old new --data data.jsonl --provider script --allow-read gate";

/// While it lives, the provider waits before each record until it is let through.
pub(crate) struct Gate<'a>(&'a World, File);

impl World {
    /// A world with 30 records. A score depends on the record's id and on the model's `logprob`.
    pub(crate) fn paced() -> Self {
        let world = Self::with_provider("");
        world.write("old/logprob", "-2.00");
        world.write("gate/README", "");
        world.set_provider(&format!(
            r#"gate={}; while [[ $line == *'"id":"'* ]]; do
                line=${{line#*'"id":"'}}; id=${{line%%'"'*}}
                [[ ! -p $gate ]] || read -rn1 <&7 || exit 9
                printf -v digits %03d "'$id"
                reply outcomes "[{{\"id\":\"$id\",\"logprob_sum\":$(<"$model/logprob")$digits,\"token_count\":1,\"output\":\"$id\"}}]"
            done 7<"$([[ -p $gate ]] && echo "$gate" || echo /dev/null)"; echo '{{"reply":"done"}}'"#,
            world.path("gate/pipe").display()
        ));
        world
    }

    /// Has the provider report the backend's version from `gate/backend`, which begins as this one.
    pub(crate) fn set_backend(&self, version: &str) {
        let file = self.path("gate/backend");
        let backend =
            format!(r#""backend":{{"name":"b","version":"'"$(<{})"'"}},"abi""#, file.display());
        let script = self.read("bin/pairproof-provider-script").replace("\"abi\"", &backend);
        self.write_program("bin/pairproof-provider-script", &script);
        self.write("gate/backend", version);
    }

    pub(crate) fn gate(&self) -> Gate<'_> {
        Output::of(self.command("mkfifo").arg("gate/pipe")).exits(0);
        Gate(self, File::options().read(true).write(true).open(self.path("gate/pipe")).unwrap())
    }

    /// Every file of the store.
    pub(crate) fn segments(&self) -> Vec<std::path::PathBuf> {
        let entries = |path| fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path());
        entries(self.path("store")).flat_map(entries).collect()
    }

    /// How many outcomes the store has been given, apart from those of a model's ending.
    pub(crate) fn stored(&self) -> usize {
        let texts = self.segments().into_iter().flat_map(fs::read_to_string);
        let records = |text: String| {
            text.matches("\"id\":").count() - text.matches("\"id\":\"ending-").count()
        };
        texts.map(records).sum()
    }

    /// What a pack says without its marks of reuse, and how many records of each side have that mark.
    pub(crate) fn findings(&self, pack: &str) -> (Value, [usize; 2]) {
        let mut runs =
            ["baseline", "subject"].map(|side| self.json(&format!("{pack}/records/{side}.json")));
        let reused = runs.each_mut().map(|run| {
            let records = run["records"].as_array_mut().unwrap().iter_mut();
            records.filter_map(|it| it["context"].as_object_mut().unwrap().remove("reused")).count()
        });
        let report = self.run(&format!("report {pack} --json")).exits(0).json();
        let Value::Object(assessment) = &report["assessment"] else { panic!("{report}") };
        (serde_json::json!([runs, assessment["verdict"], assessment["rows"]]), reused)
    }

    /// Has a reviewer accept the evidence in this folder.
    pub(crate) fn accept(&self, request: &str, pack: &str) {
        let _ = fs::remove_dir_all(self.path("trust"));
        self.run(&format!(
            "anchors {request}/request.yaml --signer {request}/signer.pub --policy {request}/policy.json --out trust"
        ))
        .exits(0);
        self.run(&format!(
            "verify {pack} --trust-profile trust/trust.json --receipt trust/receipt.json"
        ))
        .exits(0);
    }
}

impl Gate<'_> {
    pub(crate) fn let_through(&self, records: usize) {
        (&self.1).write_all(&vec![b'.'; records]).unwrap();
    }
}

impl Drop for Gate<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.0.path("gate/pipe"));
    }
}
