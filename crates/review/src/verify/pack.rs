//! Verifying one pack of either family.

use std::path::Path;

use pairproof_canon::{Checked, Result};
use pairproof_evidence::Rejection;
use pairproof_evidence::pack::{Family, UntrustedPack};

use super::{Verification, VerifyOptions, captured, native};

pub(super) fn verify_pack(options: &VerifyOptions) -> Result<Verification> {
    let pack = match UntrustedPack::open(&options.evidence)? {
        Checked::Sound(pack) => pack,
        Checked::Rejected(Rejection { fault, error }) => {
            return Ok(Verification::unidentified(fault, error, None));
        }
    };
    match pack.family() {
        Ok(Family::Captured) => captured::verify(options, &pack),
        Ok(Family::Native) => native::verify(options, &pack),
        Err(Rejection { fault, error }) => {
            Ok(Verification::unidentified(fault, pack.explain(error), Some(pack.manifest_digest())))
        }
    }
}

/// Opens a pack, and checks that it is of a known family.
pub fn open(evidence: &Path) -> Result<Checked<(UntrustedPack, Family), Rejection>> {
    let pack = UntrustedPack::open(evidence)?.into_result();
    Ok(pack.and_then(|pack| pack.family().map(|family| (pack, family))).into())
}
