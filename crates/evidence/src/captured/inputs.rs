//! From a request to a pack: read each input once, check it, compare, and seal.

use pairproof_canon::{Digest, PrivateKey, Problems, Result, json};

use super::manifest::{Digests, INVENTORY, PACK_LIMIT, POLICY, REPORT, REQUEST, RUNS};
use super::{Comparison, Manifest, PAYLOAD_LIMIT, Policy, Request, Run, compare};
use crate::Sides;
use crate::pack::{CHECKSUMS, Files};

/// A request's runs and policy, checked against it and against each other.
#[derive(Debug)]
pub struct Inputs {
    /// The two runs.
    pub runs: Sides<Run>,
    /// The policy.
    pub policy: Policy,
    /// What a verifier pins.
    pub digests: Digests,
    files: Files,
}

impl Inputs {
    /// Reads what a request names. The bytes that are hashed are the bytes that are used.
    pub fn resolve(request: &Request) -> Result<Self> {
        let root = &request.root;
        let mut problems = Problems::default();
        let policy = problems.note(root.parse(&request.policy, PAYLOAD_LIMIT, Policy::parse));
        let Sides { baseline, subject } = Sides::parallel(|side| {
            let (source, path) = &request.sides[side];
            let run = root.parse(path, PAYLOAD_LIMIT, |bytes| source.import(bytes))?;
            Ok((json::to_line(&run)?, run))
        })
        .map(|run| problems.note(run));
        let ((policy, baseline), subject) = problems.finish(policy.zip(baseline).zip(subject))?;
        let runs = Sides { baseline: baseline.1, subject: subject.1 };

        let mut files = Files::default();
        let run_digests = Sides {
            baseline: files.add(RUNS.baseline, baseline.0),
            subject: files.add(RUNS.subject, subject.0),
        };
        let normalized = request.normalize(run_digests, files.add(POLICY, json::to_line(&policy)?));
        normalized.check_shape()?;
        normalized.check(&runs, run_digests, &policy)?;
        files.add(REQUEST, json::to_line(&normalized)?);
        files.check_sizes(&INVENTORY, PACK_LIMIT)?;
        Ok(Self { runs, policy, digests: Digests::of(&files)?, files })
    }

    /// How many resampling draws the comparison takes.
    pub fn planned_draws(&self) -> Result<u64> {
        compare::planned_draws(
            &self.policy,
            self.runs.baseline.records.iter().map(|it| &it.metadata),
        )
    }

    /// Compares the runs and makes the pack. Equal inputs and key give equal bytes.
    pub fn seal(self, key: Option<&PrivateKey>, draw_budget: u64) -> Result<Sealed> {
        compare::check_affordable(&self.policy, self.planned_draws()?, draw_budget)?;
        let comparison = compare::compare(&self.runs, &self.policy, self.digests.bindings())?;
        let mut files = self.files;
        files.add(REPORT, json::to_line(&comparison)?);
        files.add(CHECKSUMS, files.checksums());
        let manifest = Manifest::describe(&files, key.map(|key| key.public().fingerprint()))?;
        let manifest_digest = files.seal(json::to_line(&manifest)?, key)?;
        files.check_sizes(&INVENTORY, PACK_LIMIT)?;
        Ok(Sealed { files, manifest, manifest_digest, comparison })
    }
}

/// A whole pack that is not on disk yet.
#[derive(Debug)]
pub struct Sealed {
    /// The pack's files.
    pub files: Files,
    /// The pack's manifest.
    pub manifest: Manifest,
    /// The digest that receipts name the pack by.
    pub manifest_digest: Digest,
    /// The pack's result.
    pub comparison: Comparison,
}
