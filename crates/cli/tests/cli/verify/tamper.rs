//! No changed pack is accepted, even one that its rightful signer has signed again.

use std::fs;

use serde_json::json;

use crate::support::forge::{REPORT, leaves, nudge};
use crate::support::{Output, World, tree};

impl World {
    /// Verifies a copy of the example's evidence, `pack`, after `damage` has had its way with it.
    pub(crate) fn verify_damaged(&self, damage: impl FnOnce()) -> Output {
        self.copy(&self.path("example/evidence"), "pack");
        let _ = fs::remove_file(self.path("receipt.json"));
        damage();
        self.run("verify pack --trust-profile trust/trust.json --receipt receipt.json --json")
    }
}

#[track_caller]
fn assert_rejected(output: &Output, cause: &str) {
    assert!(matches!(output.status, 4 | 6) && output.stderr.contains(cause), "{cause}: {output:?}");
    assert_eq!(output.json()["ok"], false);
}

#[test]
fn every_file_of_a_captured_pack_is_bound() {
    assert_every_file_is_bound(&World::with_evidence(), 4, 4);
}

#[test]
fn every_file_of_a_native_pack_is_bound() {
    assert_every_file_is_bound(&World::with_example("import"), 6, 2);
}

/// The families differ in their exit codes for a wrong inventory, and for a link.
fn assert_every_file_is_bound(world: &World, inventory: i32, linked: i32) {
    for (name, bytes) in tree(&world.path("example/evidence")) {
        let path = format!("pack/{name}");
        let flipped = |at: usize| [&bytes[..at], &[bytes[at] ^ 1], &bytes[at + 1..]].concat();
        for changed in [flipped(bytes.len() / 2), [&bytes[..], b"\n"].concat(), Vec::new()] {
            let cause = if name == "manifest.json" { "manifest" } else { &name };
            assert_rejected(&world.verify_damaged(|| world.write(&path, changed)), cause);
            world.run("report pack").exits(2);
        }
        let link = || {
            fs::remove_file(world.path(&path)).unwrap();
            std::os::unix::fs::symlink(
                world.path(&format!("example/evidence/{name}")),
                world.path(&path),
            )
            .unwrap();
        };
        world
            .verify_damaged(link)
            .fails(if name == "manifest.json" { 4 } else { linked }, "is a symbolic link");
        let removed = world.verify_damaged(|| fs::remove_file(world.path(&path)).unwrap());
        removed.fails(if name == "manifest.json" { 2 } else { inventory }, &name);
    }
    world
        .verify_damaged(|| world.write("pack/records/extra.json", "{}"))
        .fails(inventory, "`records/extra.json` does not belong");
    world
        .verify_damaged(|| fs::create_dir(world.path("pack/empty")).unwrap())
        .fails(inventory, "`empty` does not belong");
}

#[test]
fn every_anchor_is_demanded() {
    for (file, pointer, cause) in [
        ("trust.json", "/anchors/baseline_run_digest", "baseline run: expected"),
        ("trust.json", "/anchors/subject_run_digest", "subject run: expected"),
        ("trust.json", "/anchors/request_digest", "request: expected"),
        ("trust.json", "/anchors/evidence_signer_fingerprint", "signer: expected"),
        ("policy.json", "/metrics/0/maximum_regression", "policy: expected"),
    ] {
        let world = World::with_evidence();
        world.edit(&format!("trust/{file}"), |it| nudge(it.pointer_mut(pointer).unwrap()));
        world.verify_damaged(|| ()).fails(6, cause);
        assert_eq!(world.json("receipt.json")["statement"]["verdict"]["integrity_ok"], false);
    }
}

#[test]
fn every_native_anchor_is_demanded() {
    let world = World::with_example("import");
    let profile = world.json("trust/trust.json");
    for key in profile["anchors"].as_object().unwrap().keys() {
        world.edit("trust/trust.json", |it| nudge(&mut it["anchors"][key]));
        let what = key
            .replace("evidence_", "")
            .replace("_digest", "")
            .replace("_fingerprint", "")
            .replace('_', " ");
        let result = world.verify_damaged(|| ()).fails(6, &format!("{what}: expected")).json();
        assert_eq!(
            json!([result["authenticity"], result["policy_verdict"], result["signer_fingerprint"]]),
            json!(["mismatch", null, null])
        );
        world.write("trust/trust.json", profile.to_string());
    }
    world.replace("trust/policy.json", "{", "{ ");
    world.verify_damaged(|| ()).fails(6, "policy: expected");
}

#[test]
fn every_native_field_is_derived_again_or_is_the_signers_own_word() {
    const OWN_WORD: [&str; 5] = [
        "/backend/",
        "/device/",
        "/plugin/distribution",
        "/capabilities/required_",
        "/generated_at_utc",
    ];
    let world = World::with_example("import");
    let files = tree(&world.path("example/evidence")).into_keys();
    for file in files.filter(|name| {
        !["checksums.sha256", "manifest.signature.json"].contains(&&**name)
            && !name.contains("baseline/")
    }) {
        world.verify_damaged(|| world.forge_native("pack", &file, |_| ())).exits(0);
        let pointers = leaves(&world.json(&format!("example/evidence/{file}"))).into_iter();
        let first_record =
            pointers.filter(|it| !it.starts_with("/records/") || it.starts_with("/records/0/"));
        for pointer in first_record.filter(|it| !OWN_WORD.iter().any(|own| it.starts_with(own))) {
            let output = world.verify_damaged(|| {
                world.forge_native("pack", &file, |it| nudge(it.pointer_mut(&pointer).unwrap()))
            });
            assert!(
                matches!(output.status, 4 | 6) && output.json()["ok"] == false,
                "{file} {pointer}: {output:?}"
            );
        }
    }
}

#[test]
fn native_leniencies_of_the_reference_are_refused() {
    let world = World::with_example("import");
    let forged = |file: &str, change: &dyn Fn(&mut serde_json::Value)| {
        world.verify_damaged(|| world.forge_native("pack", file, change))
    };
    forged("records/paired-records.json", &|it| it["records"][1]["subject"]["score"] = json!(1))
        .fails(6, "paired-records.json: not canonical");
    forged("records/paired-records.json", &|it| it["records"][1]["subject"]["score"] = json!(true))
        .fails(6, "expected a number");
    forged("records/paired-records.json", &|it| it["records"][0]["subject"]["score"] = json!(1.0))
        .fails(6, "`records[0].subject.score`: expected `0.0`");
    forged(REPORT, &|it| it["format"] = json!("invarlock/comparison-report-v1"))
        .fails(6, "--allow-report-v1");

    let receipt = "providers/subject/runtime-provider.receipt.json";
    forged(receipt, &|it| it["capabilities"]["metrics"] = json!(["exact_match", "bleu"]))
        .fails(6, "`metrics` must list some of");
    let doubled = |it: &mut serde_json::Value| {
        let image = &mut it["outer_container"]["image_ref"];
        *image = json!(format!("a@b@{}", image.as_str().unwrap()));
    };
    forged("providers/subject/runtime.manifest.json", &doubled).fails(6, "`image_ref` must be");

    let rename = |it: &mut serde_json::Value| it["comparison_id"] = json!("comparison-of-my-own");
    let renamed = || {
        [REPORT, "manifest.json"].iter().for_each(|file| world.forge_native("pack", file, rename))
    };
    world.verify_damaged(renamed).fails(6, "comparison ID: expected");
    let listed = || {
        world.write("pack/zzz.txt", "");
        world.write(
            "pack/checksums.sha256",
            world.read("pack/checksums.sha256")
                + &pairproof_canon::Digest::of("").hex()
                + "  zzz.txt\n",
        );
        let digest = pairproof_canon::Digest::of(world.read("pack/checksums.sha256")).hex();
        world.forge_native("pack", "manifest.json", |it| {
            it["checksums_sha256_digest"] = json!(digest)
        });
    };
    world.verify_damaged(listed).fails(6, "`zzz.txt` does not belong");

    for (by, status) in [(1e-12, 0), (1e-8, 6)] {
        let shift = |report: &mut serde_json::Value| {
            let lower = json!(report["uncertainty"]["lower"].as_f64().unwrap() + by);
            report["paired_binary"]["effect_size_confidence_interval"]["lower_pp"] = lower.clone();
            report["uncertainty"]["lower"] = lower;
        };
        forged(REPORT, &shift).exits(status);
    }
}

#[test]
fn every_derived_field_is_derived_again() {
    let world = World::with_evidence();
    world.verify_damaged(|| world.forge("pack", REPORT, |_| ())).exits(0);
    for file in [REPORT, "request.json", "manifest.json"] {
        for pointer in leaves(&world.json(&format!("example/evidence/{file}"))) {
            let forge = || world.forge("pack", file, |it| nudge(it.pointer_mut(&pointer).unwrap()));
            assert_rejected(
                &world.verify_damaged(forge),
                if file == "manifest.json" { "manifest" } else { file },
            );
        }
    }
    let forge =
        || world.forge("pack", REPORT, |report| report["metrics"][1]["subject_mean"] = json!(0.99));
    world
        .verify_damaged(forge)
        .fails(6, "`metrics[1].subject_mean`: expected `0.875`, found `0.99`");
}

#[test]
fn only_the_last_digits_of_a_newcombe_bound_may_differ() {
    let shifted = |world: &World, pointer: &str, by: f64| {
        let shift = |report: &mut serde_json::Value| {
            let value = report.pointer_mut(pointer).unwrap();
            *value = json!(value.as_f64().unwrap() + by);
        };
        world.verify_damaged(|| world.forge("pack", REPORT, shift)).status
    };
    let world = World::with_evidence();
    assert_eq!(shifted(&world, "/metrics/0/interval/lower", 1e-12), 0);
    assert_eq!(shifted(&world, "/metrics/0/interval/lower", 1e-8), 6);
    assert_eq!(shifted(&world, "/metrics/0/delta", 1e-12), 6);

    let remake = |change: &dyn Fn(&mut serde_json::Value)| {
        world.edit("example/policy.json", |policy| change(&mut policy["metrics"][0]));
        ["example/evidence", "trust"]
            .iter()
            .for_each(|it| fs::remove_dir_all(world.path(it)).unwrap());
        world.run("evaluate example/request.yaml --signing-key keys/private.pem --output example/evidence").exits(0);
        world.run("anchors example/request.yaml --signer keys/public.pem --policy example/policy.json --out trust").exits(0);
    };
    // A bound that misses the margin by a hair may not be rounded into a pass.
    let lower =
        world.json(&format!("example/evidence/{REPORT}"))["metrics"][1]["interval"]["lower"]
            .as_f64()
            .unwrap();
    remake(&|metric| metric["maximum_regression"] = json!(-lower - 1e-13));
    assert_eq!(world.verify_damaged(|| ()).exits(8).json()["decision"], "regression");
    let round_up = |report: &mut serde_json::Value| {
        report["metrics"][1]["interval"]["lower"] = json!(lower + 1e-12);
        (report["metrics"][1]["decision"], report["metrics"][1]["reasons"]) =
            (json!("pass"), json!([]));
        report["decision"] = json!("pass");
    };
    world.verify_damaged(|| world.forge("pack", REPORT, round_up)).exits(6);

    // A bootstrap depends on no C library, so it has no such freedom.
    remake(&|metric| {
        (metric["kind"], metric["maximum_regression"]) = (json!("token_f1"), json!(0.5))
    });
    assert_eq!([0.0, 1e-12].map(|by| shifted(&world, "/metrics/0/interval/upper", by)), [0, 6]);
}
