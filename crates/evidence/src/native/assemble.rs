//! What a pack is made from, and everything in it that follows from that. Writer and verifier
//! share this code, so neither can know a rule that the other lacks.

use pairproof_canon::json::{self, Map};
use pairproof_canon::{BareDigest, Context, Digest, Hasher, Result, constant, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::layout::{PAIRED, POLICY, REQUEST, SCHEDULE, input_path};
use super::observation::{self, Bindings, Observation};
use super::request::Source;
use super::{Assignment, NormalizedRequest, Policy, Schedule, SideFiles};
use super::{scoring::ScoringRecord, sidecars::Sidecars};
use crate::{Side, Sides, pack::Files};

constant!(InputFormat = "invarlock/evidence-input-identity-v1");

/// A request, its schedule and both sides' sidecars, found to agree.
#[derive(Debug)]
pub(super) struct Materials {
    pub(super) request: NormalizedRequest,
    pub(super) schedule: Schedule,
    pub(super) schedule_sha256: BareDigest,
    pub(super) policy_digest: Digest,
    pub(super) sides: Sides<Sidecars>,
}

/// Something that a verifier pins, as a file of the pack.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct InputIdentity {
    pub(super) digest: Digest,
    format: InputFormat,
    locator: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    media_type: Option<String>,
    pub(super) role: String,
}

impl NormalizedRequest {
    pub(super) fn assignment(
        &self,
        side: Side,
        schedule_sha256: BareDigest,
        policy_digest: Digest,
    ) -> Assignment {
        Assignment {
            side,
            request: self.side(side).clone(),
            metric: self.collected(),
            schedule_sha256,
            policy_digest,
        }
    }

    /// Fails unless the schedule is the one that this request asks for.
    pub(super) fn check_schedule(&self, schedule: &Schedule) -> Result<()> {
        let comparison = &self.comparison;
        ensure!(
            comparison.task == schedule.task,
            "its task is not the schedule's, `{}`",
            schedule.task
        );
        if let Source::Jsonl(preparation) = &comparison.dataset {
            preparation.check(schedule).within("`dataset`")?;
        }
        if let Some(binding) = &comparison.scorer_extension
            && binding.built_in()?.is_some()
        {
            let mut parts = schedule.records.iter().flat_map(|record| &record.input_parts);
            let is_plain =
                *schedule.task == *"text_causal" && parts.all(super::schedule::Part::is_text);
            ensure!(
                is_plain,
                "`{}` scores only the task `text_causal`, on text",
                binding.scorer_id
            );
        }
        Ok(())
    }
}

impl Materials {
    /// Reads and checks the sidecars. `files` holds the bytes of the request, schedule and sidecars.
    pub(super) fn new(
        request: NormalizedRequest,
        schedule: Schedule,
        policy_digest: Digest,
        files: &Files,
    ) -> Result<Self> {
        request.check_schedule(&schedule).within(REQUEST)?;
        let schedule_sha256 = BareDigest(files.digest(SCHEDULE)?);
        let sides = Sides::try_parallel(|side| {
            Sidecars::read(
                files,
                &request.assignment(side, schedule_sha256, policy_digest),
                &schedule,
            )
        })?;
        Ok(Self { request, schedule, schedule_sha256, policy_digest, sides })
    }

    pub(super) fn records(&self, side: Side) -> &[ScoringRecord] {
        &self.sides[side].records
    }

    pub(super) fn artifacts(&self) -> Sides<Digest> {
        Sides::new(|side| self.sides[side].artifact)
    }

    pub(super) fn runtimes(&self) -> Sides<Digest> {
        Sides::new(|side| self.sides[side].receipt.outer_image_digest)
    }

    /// The comparison's ID. `files` must also hold the paired records.
    pub(super) fn comparison_id(&self, files: &Files, policy: &Policy) -> Result<String> {
        let identity = |side| files.bytes(&SideFiles::paths(side).identity);
        let runtimes = self.runtimes().map(|digest| digest.to_string());
        let mut hasher = Hasher::default();
        for item in [
            files.bytes(REQUEST)?,
            identity(Side::Baseline)?,
            identity(Side::Subject)?,
            files.bytes(SCHEDULE)?,
            &policy.bytes,
            runtimes.baseline.as_bytes(),
            runtimes.subject.as_bytes(),
            files.bytes(PAIRED)?,
        ] {
            hasher.update((item.len() as u64).to_be_bytes());
            hasher.update(item);
        }
        Ok(format!("comparison-{:.32}", hasher.finish().hex()))
    }

    pub(super) fn input_identities(&self) -> Vec<InputIdentity> {
        let input = |role: &str, digest, locator: &str| InputIdentity {
            digest,
            format: InputFormat::Tag,
            locator: locator.to_owned(),
            media_type: (!role.ends_with("_runtime")).then(|| "application/json".to_owned()),
            role: role.to_owned(),
        };
        let of_side = |side: Side| {
            let runtime = self.runtimes()[side];
            [
                input(
                    side.name(),
                    self.artifacts()[side],
                    &self.request.side(side).artifact.locator,
                ),
                input(&format!("{side}_runtime"), runtime, &format!("runtime:{runtime}")),
            ]
        };
        let shared = [
            input("dataset", self.schedule_sha256.0, SCHEDULE),
            input("policy", self.policy_digest, POLICY),
        ];
        Side::BOTH.into_iter().flat_map(of_side).chain(shared).collect()
    }

    /// The pack's `inputs/` and `observations/`. There is one payload for each observation.
    pub(super) fn bound_files(
        &self,
        payloads: Vec<Map>,
        comparison_id: &str,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let inputs = self
            .input_identities()
            .into_iter()
            .map(|it| Ok((input_path(&it.role), json::to_line(&it)?)));
        let bindings = Bindings {
            artifact_digests: self.artifacts(),
            comparison_id: comparison_id.to_owned(),
            policy_digest: self.policy_digest,
            schedule_digest: self.schedule_sha256.0,
        };
        let observations =
            self.request.observations.iter().zip(payloads).map(|(named, payload)| {
                let path = observation::path(&named.id);
                let bytes = json::to_line(
                    &Observation::new(named, payload, bindings.clone()).within(&path)?,
                )?;
                Ok((path, bytes))
            });
        inputs.chain(observations).collect()
    }
}
