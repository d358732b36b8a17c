//! A scorer that is an executable in any language: one answer a line in, one number a line out.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use pairproof_canon::files::{self, MIB};
use pairproof_canon::json::{self, Map, Number, Value};
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Digest, Event, Observer, Result, error};
use pairproof_evidence::native::{Answer, Scorer};

use crate::process::Process;
use crate::{Confinement, Enforced};

const FILE_LIMIT: u64 = 256 * MIB;
const PATIENCE: Duration = Duration::from_secs(60);

/// An executable, read once. What runs is a private copy of the bytes that were hashed.
#[derive(Debug)]
pub struct ExecutableScorer {
    bytes: Vec<u8>,
    digest: Digest,
    confinement: Confinement,
    stop: Arc<AtomicBool>,
}

impl ExecutableScorer {
    /// Reads the file. Nothing runs until a binding pins its digest, or after `stop` is set.
    pub fn load(path: &Path, confinement: Confinement, stop: Arc<AtomicBool>) -> Result<Self> {
        let bytes = files::read(path, FILE_LIMIT)?;
        Ok(Self { digest: Digest::of(&bytes), bytes, confinement, stop })
    }
}

impl Scorer for ExecutableScorer {
    fn descriptor(&self) -> Digest {
        self.digest
    }

    fn score(&self, configuration: &str, answers: &[Answer<'_>]) -> Result<Vec<f64>> {
        let folder = crate::private_folder()?;
        let program = folder.path().join("scorer");
        fs::write(&program, &self.bytes)?;
        fs::set_permissions(&program, fs::Permissions::from_mode(0o500))?;
        let mut process = Process::start(Confinement::command(&program), Some(&self.confinement))
            .within("it could not be started")
            .hint(crate::sandbox::NOT_STARTED)?;
        // A scorer comes with somebody else's evidence, so it may run only fully confined.
        if process.enforced != (Enforced { files: true, network: true }) {
            return Err(error!(
                "this system cannot confine it: that takes Linux with Landlock and seccomp"
            ));
        }

        let configuration: Value = json::from_slice(configuration.as_bytes())?;
        for answer in answers {
            let mut line: Map = json::convert(answer)?;
            line.insert("configuration", configuration.clone());
            process.send(json::to_line(&line)?);
        }
        process.close_input();
        let mut values = Vec::new();
        for answer in answers {
            let line = process
                .receive(PATIENCE, self)
                .within(format_args!("record `{}`", answer.record_id))?;
            let Ok(value) = json::from_slice::<Number>(&line) else {
                let printed = quoted(String::from_utf8_lossy(&line).trim_end());
                return Err(process.abandon(error!(
                    "record `{}`: it printed {printed}, not a number",
                    answer.record_id
                )));
            };
            values.push(value.to_f64());
        }
        process.finish(PATIENCE, self).map(|()| values)
    }
}

impl Observer for ExecutableScorer {
    fn event(&self, _: Event<'_>) {}

    fn is_cancelled(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}
