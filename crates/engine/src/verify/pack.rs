//! Verifying one pack of either family.

use std::path::Path;

use pairproof_canon::Result;
use pairproof_evidence::Rejection;
use pairproof_evidence::pack::{Family, UntrustedPack};

use super::{Verification, VerifyOptions, captured, native};
use crate::hints;

pub(super) fn verify_pack(options: &VerifyOptions) -> Result<Verification> {
    let verification = by_family(options).map_err(hints::spell)?;
    Ok(Verification { rejection: verification.rejection.map(hints::spell), ..verification })
}

fn by_family(options: &VerifyOptions) -> Result<Verification> {
    let pack = match UntrustedPack::open(&options.evidence)? {
        Ok(pack) => pack,
        Err(Rejection { fault, error }) => {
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
pub(crate) fn open(evidence: &Path) -> Result<Result<(UntrustedPack, Family), Rejection>> {
    Ok(UntrustedPack::open(evidence)?.and_then(|pack| pack.family().map(|family| (pack, family))))
}
