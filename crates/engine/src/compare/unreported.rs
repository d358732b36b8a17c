//! A run that was cut off after it had published its evidence, and before its report.

use std::path::Path;

use pairproof_canon::{Digest, PublicKey, Result, ensure, files, json};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::writing::{EVIDENCE, RUNS, RequestFiles};
use pairproof_evidence::captured::{HostContext, PAYLOAD_LIMIT, Run};
use pairproof_measure::folder::{self, REPORT, SIGNER};
use pairproof_review::describe::WholePack;
use pairproof_review::tasks::Parts;
use pairproof_review::verify;

/// Whether the folder holds published evidence but no report.
pub(super) fn is_at(root: &Path) -> bool {
    let has_packs = match Parts::named(EVIDENCE, root) {
        Ok(Parts::One(_)) => root.join(EVIDENCE).join("manifest.json").exists(),
        Ok(Parts::Several(_)) => true,
        Err(_) => false,
    };
    has_packs && root.join(SIGNER).exists() && !root.join(REPORT).exists()
}

/// Fails unless the folder's packs are the ones that this run would have made. A report on other packs
/// would describe a different comparison from the one the caller asked for.
pub(super) fn check_same(
    root: &Path,
    inputs: &[(String, RequestFiles)],
    signer: &PublicKey,
    images: Option<Sides<Digest>>,
) -> Result<()> {
    let roots = folder::task_roots(root, inputs);
    let mut is_same = holds(root, SIGNER, signer.to_pem()?.as_bytes());
    for (root, (_, written)) in roots.iter().zip(inputs) {
        is_same &= written.iter().all(|(name, bytes)| holds(root, name, bytes));
        is_same &= images.is_none() || images == images_of(&root.join(EVIDENCE));
    }
    ensure!(
        is_same, "{}: it already holds finished evidence, of another comparison", root.display();
        hint: "choose another `--out`; `pairproof report` shows that evidence"
    );
    Ok(())
}

/// Whether a stored file has these bytes. Run files may differ in which records were reused.
fn holds(root: &Path, name: &str, bytes: &[u8]) -> bool {
    let Ok(stored) = files::read(&root.join(name), PAYLOAD_LIMIT) else { return false };
    let results = |bytes: &[u8]| {
        let mut run: Run = json::from_slice(bytes).ok()?;
        HostContext::forget_reuse(&mut run);
        json::to_vec(&run).ok()
    };
    let is_run = [RUNS.baseline, RUNS.subject].contains(&name);
    stored == bytes || (is_run && results(&stored).is_some_and(|it| Some(it) == results(bytes)))
}

pub(super) fn images_of(pack: &Path) -> Option<Sides<Digest>> {
    match WholePack::new(&verify::open(pack).ok()?.into_result().ok()?.0).ok()? {
        WholePack::Native(pack) => Some(pack.claims().runtime_digests),
        WholePack::Captured(_) => None,
    }
}
