//! A finished comparison that lacks the answers to failed requests. It keeps its servers' replies, so
//! that the same command asks only for the rest.

use std::fs;
use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, MIB};
use pairproof_canon::{Context, Digest, Result, json};
use pairproof_measure::folder::JOBS;
use serde::{Deserialize, Serialize};

const FILE: &str = "incomplete.json";

/// The mark of such a comparison.
#[derive(Serialize, Deserialize)]
pub(super) struct Incomplete {
    /// The command that may take it up again.
    command: Digest,
    /// The digests of the paths of its further reports, which that command replaces.
    reports: Vec<Digest>,
}

impl Incomplete {
    /// The mark in this folder, if it has one that is for this command.
    pub(super) fn at(root: &Path, command: Digest) -> Option<Self> {
        let bytes = files::read(&Self::path(root), MIB).ok()?;
        json::from_slice::<Self>(&bytes).ok().filter(|it| it.command == command)
    }

    pub(super) fn is_at(root: &Path) -> bool {
        Self::path(root).exists()
    }

    pub(super) fn mark<'a>(
        root: &Path,
        command: Digest,
        reports: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let mark = Self { command, reports: reports.map(|it| name(it)).collect::<Result<_>>()? };
        fs::create_dir_all(root.join(JOBS))?;
        fs::write(Self::path(root), json::to_line(&mark)?).within(root.display())
    }

    /// Whether the comparison wrote this report.
    pub(super) fn wrote(&self, report: &Path) -> bool {
        name(report).is_ok_and(|name| self.reports.contains(&name))
    }

    fn path(root: &Path) -> PathBuf {
        root.join(JOBS).join(FILE)
    }
}

/// The folder is handed on, so it holds no path.
fn name(report: &Path) -> Result<Digest> {
    Ok(Digest::of(files::resolve(report)?.as_os_str().as_encoded_bytes()))
}
