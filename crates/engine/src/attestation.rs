//! `attest check`, with the recipient's own models fetched and hashed.

use pairproof_canon::{Context, Digest, Observer, Result};
use pairproof_evidence::Sides;
use pairproof_review::{AttestCheckOptions, CheckedAttestation};
use pairproof_runner::{Hashed, ModelRef};

use crate::adapters;

/// Checks an attestation. Only status 0 means that it is accepted.
pub fn check_attestation(
    options: &AttestCheckOptions,
    observer: &dyn Observer,
) -> Result<CheckedAttestation> {
    pairproof_review::check_attestation(options, || own_digests(options, observer))
}

/// Each side's digest: as the recipient gave it, or computed from the model that the recipient named.
fn own_digests(
    options: &AttestCheckOptions,
    observer: &dyn Observer,
) -> Result<Sides<Option<Digest>>> {
    let given = Sides { baseline: options.baseline.as_deref(), subject: Some(&*options.subject) };
    let digests = Sides::try_new(|side| {
        let text = given[side].and_then(|it| it.to_str()).filter(|it| it.starts_with("sha256:"));
        text.map(str::parse::<Digest>).transpose().within(side)
    })?;
    let named = Sides::try_new(|side| {
        given[side].filter(|_| digests[side].is_none()).map(ModelRef::parse).transpose()
    })?;
    let base = options.adapter_base.as_deref().map(ModelRef::parse).transpose()?;
    let named = Sides::new(|side| named[side].as_ref());
    let models = adapters::resolve(named, base.as_ref(), &mut Hashed::default(), observer)?;
    Ok(Sides::new(|side| digests[side].or(models[side].as_ref().map(|model| model.digest))))
}
