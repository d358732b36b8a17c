//! The packs that an attestation is about.

use std::collections::BTreeSet;
use std::path::Path;

use pairproof_canon::text::counted;
use pairproof_canon::{Context, Digest, Result, ensure, error};
use pairproof_evidence::attestation::{AttestedModel, Claims, DigestKind};
use pairproof_evidence::captured::ImportContext;
use pairproof_evidence::{Side, Sides};
use pairproof_report::Reports;

use crate::describe::{WholePack, label};
use crate::report::check_related;
use crate::tasks::{self, Parts};

/// All packs of one comparison, each checked for integrity.
pub(super) struct AttestedPacks {
    pub(super) packs: Vec<WholePack>,
    manifests: BTreeSet<Digest>,
}

impl AttestedPacks {
    /// Refuses a single task out of several, because its pass would read as a pass for the whole model.
    pub(super) fn open(evidence: &Path) -> Result<Self> {
        let mut packs = Vec::new();
        let mut manifests = BTreeSet::new();
        for path in Parts::named("evidence", evidence)?.paths() {
            let pack = crate::verify::open(path)?.into_result().and_then(|(pack, _)| {
                manifests.insert(pack.manifest_digest());
                WholePack::new(&pack)
            });
            packs.push(pack.map_err(|it| it.error).within(path.display())?);
        }
        let had = packs.iter().map(WholePack::task_count).max().unwrap_or(1);
        let whole = tasks::check_whole(had, &manifests).map_err(|error| {
            pairproof_canon::Error::new(error.message())
                .with_hint("an attestation speaks for the model, so name the folder of all tasks")
        });
        whole.and_then(|()| check_related(&packs)).within(evidence.display())?;
        Ok(Self { packs, manifests })
    }

    pub(super) fn reports(&self) -> Result<Reports<'_>> {
        Reports::new(self.packs.iter().map(WholePack::describe).collect::<Result<_>>()?)
    }

    /// The two compared models. If a side's digest differs between tasks, the set of those digests is hashed.
    pub(super) fn models(&self) -> Result<Sides<AttestedModel>> {
        Sides::try_new(|side| {
            let each =
                self.packs.iter().map(|pack| model(pack, side)).collect::<Result<Vec<_>>>()?;
            let digests = BTreeSet::from_iter(each.iter().map(|model| model.digest));
            let first = each.into_iter().next().ok_or_else(|| error!("there is no evidence"))?;
            if digests.len() == 1 {
                return Ok(first);
            }
            let digest = Digest::of_json(&digests)?;
            Ok(AttestedModel { digest, digest_kind: DigestKind::Results, ..first })
        })
    }

    /// Fails unless these claims are about exactly these packs.
    pub(super) fn check(&self, claims: &Claims) -> Result<()> {
        let (receipts, packs) = (claims.receipts.len(), self.packs.len());
        ensure!(
            receipts == packs,
            "the evidence has {}, against {}",
            counted(packs, "pack"),
            counted(receipts, "receipt")
        );
        let named = BTreeSet::from_iter(claims.receipts.iter().map(|receipt| receipt.pack));
        ensure!(named == self.manifests, "a receipt is about another pack");
        let models = self.models()?;
        Side::BOTH.into_iter().try_for_each(|side| {
            let what = format!("its {side} is not the evidence's");
            models[side].digest.demand(what, claims.models[side].digest)
        })
    }
}

fn model(pack: &WholePack, side: Side) -> Result<AttestedModel> {
    match pack {
        WholePack::Native(pack) => {
            let identity = &pack.receipt(side).artifact_identity;
            let digest = identity.contents().ok_or_else(|| error!("the {side} has no digest"))?;
            let name = identity.model_id().to_owned();
            Ok(AttestedModel { name, digest, digest_kind: DigestKind::Model })
        }
        WholePack::Captured(pack) => {
            let run = &pack.runs()[side];
            let is_model = run.artifact_digest.is_some() && ImportContext::of(run).is_none();
            Ok(AttestedModel {
                name: label(run),
                digest: run.artifact_digest.unwrap_or(pack.digests().runs()[side]),
                digest_kind: if is_model { DigestKind::Model } else { DigestKind::Results },
            })
        }
    }
}
