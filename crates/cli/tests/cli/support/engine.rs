//! The container engine. `PAIRPROOF_TEST_ENGINE` names it, and is `podman` by default.

use std::sync::{Mutex, PoisonError};

use super::{Output, World, oracles, repository};

pub(crate) fn engine() -> String {
    std::env::var("PAIRPROOF_TEST_ENGINE").unwrap_or("podman".to_owned())
}

impl World {
    /// From now on, containers that this world makes carry its label, so tests can run side by side.
    pub(crate) fn with_own_containers(self) -> Self {
        let find = format!("command -v {}", engine());
        let program = Output::of(self.command("sh").args(["-c", &find])).exits(0).stdout;
        let script = format!(
            "#!/bin/sh\n[ \"$1\" = create ] && shift && set -- create --label={} \"$@\"\nexec {} \"$@\"",
            self.label(),
            program.trim()
        );
        self.write_program(&format!("bin/{}", engine()), &script);
        self
    }

    /// How many of those `ps` lists with these flags.
    pub(crate) fn containers(&self, flags: &str) -> usize {
        let listing = format!("ps --quiet --filter label={} {flags}", self.label());
        let output = Output::of(self.command(engine()).args(listing.split_whitespace()));
        output.exits(0).stdout.lines().count()
    }

    fn label(&self) -> String {
        format!("world={}", self.path("").display())
    }

    /// Builds an image, and returns the flags that run in it.
    pub(crate) fn image(&self, flags: &str) -> String {
        let built = self
            .run(&format!("image build --container-engine {} {flags}", engine()))
            .exits(0)
            .stdout;
        format!("--runtime-image {}", built.lines().last().unwrap())
    }

    /// A base image of the oracles' environment. It is kept, since it takes a while to import.
    pub(crate) fn python_base(&self) -> String {
        static IMPORT: Mutex<()> = Mutex::new(());
        let _alone = IMPORT.lock().unwrap_or_else(PoisonError::into_inner);
        let prefix = oracles().join("..").canonicalize().unwrap();
        let changed = prefix.join("bin").metadata().unwrap().modified().unwrap();
        let tag = format!(
            "localhost/pairproof-test-base:{}",
            changed.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs()
        );
        if Output::of(self.command(engine()).args(["image", "inspect", &tag])).status != 0 {
            let script = repository().join("containers/import-environment.sh");
            Output::of(self.command(script).arg(engine()).arg(prefix).arg(&tag)).exits(0);
        }
        tag
    }

    /// Anchors `out` to these images, and has both verifiers give this status on it.
    pub(crate) fn verify_native(&self, images: &str, status: i32) {
        let _ = std::fs::remove_dir_all(self.path("trust"));
        self.run(&format!("anchors out/request.yaml --signer out/signer.pub --policy out/policy.json --out trust {images}"))
            .exits(0);
        self.verify_with_both("out/evidence", status);
    }

    /// Evaluates the request in `out` once more.
    pub(crate) fn evaluate_again(&self, flags: &str) -> Output {
        let key = "--signing-key config/pairproof/signing-key.pem";
        self.run(&format!(
            "evaluate out/request.yaml {key} --output out/again --container-engine {} {flags}",
            engine()
        ))
    }
}
