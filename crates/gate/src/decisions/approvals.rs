//! Confirmations that are stored beside a log until the call that they allow is made. Each is signed, so
//! the folder need not be trusted.

use std::path::{Path, PathBuf};

use pairproof_canon::files::{Access, Destination};
use pairproof_canon::{Context, Result};
use pairproof_decision::{Confirmation, Ir};

/// Leaves a confirmation for the next decision on the same input, in place of any earlier one.
pub(super) fn leave(log: &Path, pending: &Ir, confirmation: &Confirmation) -> Result<()> {
    let path = place(log, pending);
    discard(log, pending);
    Destination::new(&path)?.publish_file(confirmation.to_line()?.as_bytes(), Access::Editable)
}

pub(super) fn find(log: &Path, pending: &Ir) -> Result<Option<Confirmation>> {
    let path = place(log, pending);
    path.exists().then(|| Confirmation::load(&path)).transpose().hint("delete that file")
}

/// Deletes a waiting confirmation. Failure is harmless, since the store enforces single use.
pub(super) fn discard(log: &Path, pending: &Ir) {
    let _ = std::fs::remove_file(place(log, pending));
}

fn place(log: &Path, pending: &Ir) -> PathBuf {
    let digest = pending.input.input_id.trim_start_matches("input::");
    log.with_added_extension("confirmations").join(digest).with_extension("json")
}
