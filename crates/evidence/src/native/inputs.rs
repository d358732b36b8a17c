//! From a request to a pack: read each input once, check it, take the sidecars, and seal.

use pairproof_canon::files::RootedPath;
use pairproof_canon::json::{self, Map};
use pairproof_canon::{BareDigest, Context, Digest, PrivateKey, Problems, Result, ensure, error};

use super::assemble::Materials;
use super::dataset::Preparation;
use super::layout::{PACK_LIMIT, PAIRED, REPORT, REQUEST, SCHEDULE};
use super::observation::{AuthoredObservation, BoundObservation};
use super::report::Version;
use super::request::Source;
use super::sidecars::Sidecars;
use super::{
    ArtifactIdentity, Assignment, FILE_LIMIT, Manifest, NormalizedRequest, POLICY_LIMIT,
    PairedRecords,
};
use super::{Policy, Registry, Report, Request, SCHEDULE_LIMIT, Schedule, SideFiles, observation};
use crate::pack::{CHECKSUMS, Files};
use crate::rules::demand_replayed;
use crate::{Side, Sides};

/// A request's schedule, policy and attachments, and the sidecars that have been accepted so far.
#[derive(Debug)]
pub struct Inputs {
    /// The request as the pack will hold it.
    pub request: NormalizedRequest,
    /// The request's digest.
    pub request_digest: Digest,
    /// The records.
    pub schedule: Schedule,
    /// The schedule's digest.
    pub schedule_sha256: BareDigest,
    /// The policy.
    pub policy: Policy,
    /// The payloads of the request's observations.
    pub payloads: Vec<Map>,
    /// In import mode, the paired records that the request states.
    stated: Option<(PairedRecords, Vec<u8>)>,
    sidecars: Sides<Option<Sidecars>>,
    files: Files,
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
    pub report: Report,
}

impl Inputs {
    /// Reads what a request names, except its models. Every problem is reported at once.
    pub fn resolve(request: &Request) -> Result<Self> {
        let (Request { root, authored }, mut problems) = (request, Problems::default());
        let read_stated = |path: &RootedPath| {
            let bytes = root.read(path, FILE_LIMIT)?;
            Ok((json::from_canonical_line(&bytes).within(root.join(&**path).display())?, bytes))
        };
        let (schedule, stated) = rayon::join(
            || read_schedule(request),
            || authored.execution.records.as_ref().map(read_stated),
        );
        let schedule = problems.note(schedule);
        let policy =
            problems.note(root.parse(&authored.comparison.policy, POLICY_LIMIT, |bytes| {
                let policy = Policy::parse(bytes)?;
                policy
                    .check_covers(
                        authored.collected(),
                        authored.comparison.scorer_extension.as_ref(),
                    )
                    .map(|()| policy)
            }));
        let mut named: Vec<_> = authored.observations.iter().collect();
        named.sort_by_key(|observation| &observation.id);
        let (observations, payloads) =
            named.into_iter().filter_map(|it| problems.note(read_observation(request, it))).unzip();
        let stated = stated.and_then(|stated| problems.note(stated));
        let imports =
            Sides { baseline: &authored.execution.baseline, subject: &authored.execution.subject };
        let read =
            |paths: SideFiles<RootedPath>| paths.try_map(|path| root.read(&path, FILE_LIMIT));
        let imported = Sides::parallel(|side| {
            imports[side].clone().map(|paths| read(paths).map(|it| gather(side, it)))
        });
        let imported = imported.map(|files| problems.note(files?));

        let inputs = schedule.zip(policy).and_then(|((schedule, preparation), policy)| {
            let request = problems.note(authored.normalize(preparation, observations))?;
            problems.note(request.check_schedule(&schedule).within("the request"));
            let (count, minimum) =
                (schedule.records.len(), policy.rule.controls().map_or(0, |it| it.0));
            if count < minimum {
                problems.note::<()>(Err(error!(
                    "the policy asks for {minimum} records, but there are {count}"
                )));
            }
            let mut files = Files::default();
            let request_digest = files.add(REQUEST, problems.note(json::to_line(&request))?);
            let schedule_sha256 =
                BareDigest(files.add(SCHEDULE, problems.note(schedule.to_bytes())?));
            let sidecars = Sides::default();
            let mut inputs = Self {
                request,
                request_digest,
                schedule,
                schedule_sha256,
                policy,
                payloads,
                stated,
                sidecars,
                files,
            };
            let mut read = Sides::parallel(|side| {
                imported[side].as_ref().map(|files| inputs.read(side, files))
            });
            for side in Side::BOTH {
                problems.note(inputs.request.side(side).check_complete().within(side));
                match read.get_mut(side).take() {
                    Some(sidecars) => *inputs.sidecars.get_mut(side) = problems.note(sidecars),
                    None if inputs.request.is_run() => {
                        problems.note(inputs.check_runnable(side).within(side));
                    }
                    None => {}
                }
            }
            imported.map(|files| inputs.files.absorb(files.unwrap_or_default()));
            Some(inputs)
        });
        problems.finish(inputs)
    }

    /// What one side's worker is asked to do.
    pub fn assignment(&self, side: Side) -> Assignment {
        self.request.assignment(side, self.schedule_sha256, self.policy.digest)
    }

    /// Checks one side's sidecars against everything that is known. Returns the image that they name.
    pub fn accept(&mut self, side: Side, sidecars: SideFiles<Vec<u8>>) -> Result<Digest> {
        let files = gather(side, sidecars);
        let sidecars = self.read(side, &files)?;
        self.files.absorb(files);
        Ok(self.sidecars.get_mut(side).insert(sidecars).receipt.outer_image_digest)
    }

    /// One side's model, and its anchor: from its sidecars, or else from the request's settings.
    pub fn artifact(&self, side: Side) -> Result<(ArtifactIdentity, Digest)> {
        match &self.sidecars[side] {
            Some(sidecars) => Ok((sidecars.receipt.artifact_identity.clone(), sidecars.artifact)),
            None => {
                let identity = self.request.side(side).identity()?;
                BareDigest::of_json(&identity).map(|anchor| (identity, anchor.0))
            }
        }
    }

    /// The image that one side's sidecars name, once they have been accepted.
    pub fn runtime(&self, side: Side) -> Option<Digest> {
        self.sidecars[side].as_ref().map(|sidecars| sidecars.receipt.outer_image_digest)
    }

    /// The bytes of the paired records that the accepted sidecars give, which import mode asks for.
    pub fn into_paired_records(self, scorers: &Registry) -> Result<Vec<u8>> {
        let Self { request, schedule, schedule_sha256, policy, sidecars, .. } = self;
        let materials = materials(request, schedule, schedule_sha256, &policy, sidecars)?;
        json::to_line(&PairedRecords::derive(&materials, scorers)?)
    }

    /// Makes the pack, once both sides' sidecars have been accepted.
    pub fn seal(self, key: &PrivateKey, scorers: &Registry) -> Result<Sealed> {
        let Self { request, schedule, schedule_sha256, policy, sidecars, mut files, .. } = self;
        let materials = materials(request, schedule, schedule_sha256, &policy, sidecars)?;
        let mut paired = PairedRecords::derive(&materials, scorers)?;
        let line = match self.stated {
            Some((stated, line)) => {
                paired.tolerate(&stated);
                demand_replayed(&paired, &stated, &line).within("the request's `records`")?;
                line
            }
            None => json::to_line(&paired)?,
        };
        files.add(PAIRED, line);
        let id = materials.comparison_id(&files, &policy)?;
        let report = Report::derive(&paired, &policy, schedule_sha256, id.clone(), Version::V3)?;
        files.add(REPORT, json::to_line(&report)?);
        for (path, bytes) in materials.bound_files(self.payloads, &id)? {
            files.add(&path, bytes);
        }
        files.add(CHECKSUMS, files.checksums());
        let manifest = Manifest::describe(&files, &materials, id, key.public().fingerprint())?;
        let manifest_digest = files.seal(json::to_line(&manifest)?, Some(key))?;
        files.check_sizes(&manifest.inventory(), PACK_LIMIT)?;
        Ok(Sealed { files, manifest, manifest_digest, report })
    }

    fn read(&self, side: Side, files: &Files) -> Result<Sidecars> {
        Sidecars::read(files, &self.assignment(side), &self.schedule)
    }

    fn check_runnable(&self, side: Side) -> Result<()> {
        let side = self.request.side(side);
        side.runtime.limits()?;
        ensure!(
            side.identity()?.contents().is_some(),
            "run mode needs the setting `checkpoint_tree_sha256`"
        );
        Ok(())
    }
}

fn materials(
    request: NormalizedRequest,
    schedule: Schedule,
    schedule_sha256: BareDigest,
    policy: &Policy,
    sidecars: Sides<Option<Sidecars>>,
) -> Result<Materials> {
    let sides = sidecars.both().ok_or_else(|| error!("a side has no sidecars"))?;
    Ok(Materials { request, schedule, schedule_sha256, policy_digest: policy.digest, sides })
}

/// One side's sidecars, as files of a pack.
fn gather(side: Side, sidecars: SideFiles<Vec<u8>>) -> Files {
    let mut files = Files::default();
    for (path, bytes) in SideFiles::paths(side).into_array().into_iter().zip(sidecars.into_array())
    {
        files.add(&path, bytes);
    }
    files
}

fn read_schedule(Request { root, authored }: &Request) -> Result<(Schedule, Option<Preparation>)> {
    let path = match &authored.comparison.dataset {
        Source::Schedule(path) => path,
        Source::Jsonl(dataset) => {
            let prepare = |bytes: &[u8]| dataset.prepare(bytes, &authored.comparison.task);
            return root
                .parse(&dataset.path, SCHEDULE_LIMIT, prepare)
                .map(|(schedule, how)| (schedule, Some(how)));
        }
    };
    let schedule = root.parse(path, SCHEDULE_LIMIT, Schedule::parse)?;
    if let Some(other) = authored.execution.schedule.as_ref().filter(|other| *other != path) {
        let same = |bytes: &[u8]| {
            json::demand_same(&schedule, &Schedule::parse(bytes)?).within("it is not the `dataset`")
        };
        root.parse(other, SCHEDULE_LIMIT, same)?;
    }
    Ok((schedule, None))
}

fn read_observation(
    request: &Request,
    named: &AuthoredObservation,
) -> Result<(BoundObservation, Map)> {
    let AuthoredObservation { id, kind, path, scope } = named.clone();
    request.root.parse(&path, observation::PAYLOAD_LIMIT, |bytes| {
        let payload: Map = json::from_canonical_line(bytes)
            .hint("write it compactly, with sorted keys and one line feed")?;
        crate::rules::check_count("keys", payload.len(), 0..=256)?;
        Ok((BoundObservation { id, kind, payload_digest: Digest::of(bytes), scope }, payload))
    })
}
