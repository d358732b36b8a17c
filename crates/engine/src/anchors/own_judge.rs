//! The judge that a reviewer names.

use std::ffi::OsStr;

use pairproof_canon::{Digest, Observer, Result};
use pairproof_evidence::judged::Judge;
use pairproof_runner::ModelRef;
use pairproof_runner::server::Address;

/// The judge that the reviewer names.
pub(super) enum OwnJudge {
    Files(Digest),
    Server(Address),
}

impl OwnJudge {
    /// Hashes a judge's files. A server is not asked.
    pub(super) fn new(named: &OsStr, observer: &dyn Observer) -> Result<Self> {
        Ok(match Address::parse(named)? {
            Some(address) => Self::Server(address),
            None => Self::Files(ModelRef::parse(named)?.resolve(observer)?.digest),
        })
    }

    /// Without a model's name, a server's URL stands for any of its models.
    pub(super) fn is(&self, judge: &Judge) -> bool {
        let digest = match self {
            Self::Files(digest) => *digest,
            Self::Server(address) => {
                let model = address.model.as_deref().or(judge.name.split_once('#').map(|it| it.1));
                Digest::of(address.with_model(model.unwrap_or_default()))
            }
        };
        digest == judge.digest
    }
}
