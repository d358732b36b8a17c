//! Verification: the pack is the one that the caller expects, and its comparison and looks replay.

use pairproof_canon::{Checked, Context, Result, error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::manifest::REPORT;
use super::{Anchors, AuthenticatedPack, Pairing, compare};
use crate::pack::UntrustedPack;
use crate::rejection::{Classify, Rejection};
use crate::stopping::Replay;

/// A pack that matches the caller's anchors, and whose comparison follows from its records.
/// Whether that comparison is a pass is another question.
#[derive(Debug)]
pub struct VerifiedPack(AuthenticatedPack);

/// Why a pack did not verify, and how far the replay got.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The check that failed.
    pub rejection: Rejection,
    /// How far the replay got.
    pub replay: ReplayStatus,
}

/// How far the recomputation of a comparison got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReplayStatus {
    /// An earlier check failed.
    NotStarted,
    /// No comparison follows from the records.
    Failed,
    /// A comparison was recomputed, whether or not it matches the stored one.
    Completed,
}

impl VerifiedPack {
    /// Verifies a pack. An error means that this caller cannot judge it, within its budget
    /// and with its Unicode tables; it says nothing about the pack, and earns no receipt.
    pub fn new(
        pack: &UntrustedPack,
        anchors: &Anchors,
        draw_budget: u64,
    ) -> Result<Checked<Self, Failure>> {
        let anchored = AuthenticatedPack::new(pack)
            .and_then(|pack| check_anchors(&pack, anchors).or_tampered().map(|()| pack));
        let pack = match anchored {
            Ok(pack) => pack,
            Err(rejection) => {
                return Ok(Checked::Rejected(Failure {
                    rejection,
                    replay: ReplayStatus::NotStarted,
                }));
            }
        };
        let metadata = pack.runs().baseline.records.iter().map(|record| &record.metadata);
        let draws = compare::planned_draws(pack.policy(), metadata)?;
        compare::check_affordable(pack.policy(), draws, draw_budget)?;
        Ok(replay(&pack).map(|()| Self(pack)).into())
    }
}

impl std::ops::Deref for VerifiedPack {
    type Target = AuthenticatedPack;

    fn deref(&self) -> &AuthenticatedPack {
        &self.0
    }
}

fn check_anchors(pack: &AuthenticatedPack, anchors: &Anchors) -> Result<()> {
    let signer = pack.manifest().signing_key_fingerprint.ok_or_else(|| {
        error!(
            "captured verification requires signed evidence";
            hint: "this pack was made with `--unsigned`: evaluate it again with `--signing-key`"
        )
    })?;
    let digests = pack.digests();
    for (what, expected, held) in [
        ("signer", anchors.signer_fingerprint, signer),
        ("baseline run", anchors.baseline_run_digest, digests.baseline_run_digest),
        ("subject run", anchors.subject_run_digest, digests.subject_run_digest),
        ("policy", anchors.policy_digest, digests.policy_digest),
        ("request", anchors.request_digest, digests.request_digest),
    ] {
        pairproof_canon::ensure!(expected == held, "{what}: expected {expected}, pack has {held}");
    }
    Ok(())
}

fn replay(pack: &AuthenticatedPack) -> Result<(), Failure> {
    let failure = |replay| move |rejection| Failure { rejection, replay };
    compare::compare(pack.runs(), pack.policy(), pack.digests().bindings())
        .or_tampered()
        .map_err(failure(ReplayStatus::Failed))?
        .demand(pack.comparison(), &pack.comparison_bytes)
        .within(REPORT)
        .or_tampered()
        .map_err(failure(ReplayStatus::Completed))?;
    let looks = Pairing::new(pack.runs()).map(|pairing| Replay::of(&pairing, pack.policy()));
    let kept_to_plan = looks.and_then(|looks| looks.fault.map_or(Ok(()), Err));
    kept_to_plan.or_tampered().map_err(failure(ReplayStatus::Completed))
}
