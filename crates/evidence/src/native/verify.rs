//! Verification: the pack is the one that the caller expects, and everything in it replays.

use pairproof_canon::{Checked, Context, Result, ensure};

use super::layout::{PAIRED, REPORT};
use super::report::Version;
use super::{AuthenticatedPack, Expectation, PairedRecords, Registry, Report};
use crate::Side;
use crate::pack::{MANIFEST, UntrustedPack};
use crate::rejection::{Classify, Rejection};
use crate::rules::demand_replayed;

/// A pack that matches the caller's anchors, and whose scores and report follow from its sidecars.
/// Whether that report is a pass is another question.
#[derive(Debug)]
pub struct VerifiedPack(AuthenticatedPack);

/// What a verifier permits beyond the defaults.
#[derive(Clone, Copy, Debug)]
pub struct Allowances<'a> {
    /// The scorers that may run.
    pub scorers: &'a Registry,
    /// Whether a report of version 1 is replayed rather than refused.
    pub report_v1: bool,
}

impl VerifiedPack {
    /// Verifies a pack. An error means that this caller cannot judge it, because its scorer
    /// is not authorized or does not run; that says nothing about the pack, and earns no receipt.
    pub fn new(
        pack: &UntrustedPack,
        expected: &Expectation,
        allowed: Allowances<'_>,
    ) -> Result<Checked<Self, Rejection>> {
        // No scorer sees anything before the pack is known to be the expected one.
        let anchored = AuthenticatedPack::new(pack)
            .and_then(|pack| check_anchors(&pack, expected, allowed).or_tampered().map(|()| pack));
        let pack = match anchored {
            Ok(pack) => pack,
            Err(rejection) => return Ok(Checked::Rejected(rejection)),
        };
        let paired = PairedRecords::derive(&pack.materials, allowed.scorers);
        let paired = match &pack.request().comparison.scorer_extension {
            Some(binding) if binding.built_in()?.is_none() => Ok(paired?),
            Some(binding) => allowed.scorers.find(binding).map(|_| paired)?,
            None => paired,
        };
        Ok(paired
            .and_then(|paired| replay(&pack, paired, expected))
            .or_tampered()
            .map(|()| Self(pack))
            .into())
    }
}

impl std::ops::Deref for VerifiedPack {
    type Target = AuthenticatedPack;

    fn deref(&self) -> &AuthenticatedPack {
        &self.0
    }
}

fn check_anchors(
    pack: &AuthenticatedPack,
    Expectation { anchors, policy }: &Expectation,
    allowed: Allowances<'_>,
) -> Result<()> {
    let request = pack.request();
    for ((what, expected), (_, held)) in anchors.named().into_iter().zip(pack.claims().named()) {
        ensure!(expected == held, "{what}: expected {expected}, pack has {held}");
    }
    ensure!(
        anchors.request_digest.is_some() || Side::BOTH.iter().all(|side| *request.side(*side).runtime.provider != *"llama_cpp"),
        "evidence of `llama_cpp` needs an anchor for its request";
        hint: "pass `--expected-request-digest`"
    );
    ensure!(
        allowed.report_v1 || pack.report().format != Version::V1,
        "{REPORT} is of version 1, with which a signer can turn a failure into a pass";
        hint: "ask for new evidence, or pass `--allow-report-v1` to replay it all the same"
    );
    policy.check_covers(request.collected(), request.comparison.scorer_extension.as_ref())
}

fn replay(
    pack: &AuthenticatedPack,
    mut paired: PairedRecords,
    expected: &Expectation,
) -> Result<()> {
    let (materials, stored, policy) = (&pack.materials, pack.report(), &expected.policy);
    paired.tolerate(&pack.paired);
    let (replayed, id) = rayon::join(
        || demand_replayed(&paired, &pack.paired, pack.files.bytes(PAIRED)?).within(PAIRED),
        || materials.comparison_id(&pack.files, policy),
    );
    let (id, stated) = (replayed.and(id)?, &pack.manifest().comparison_id);
    ensure!(id == *stated, "{MANIFEST}: comparison ID: expected {id}, pack has {stated}");
    let mut report = Report::derive(&paired, policy, materials.schedule_sha256, id, stored.format)
        .within(REPORT)?;
    report.tolerate(stored);
    demand_replayed(&report, stored, pack.files.bytes(REPORT)?).within(REPORT)
}
