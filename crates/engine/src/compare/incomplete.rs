//! A finished comparison in which some server requests failed. The servers' replies are kept, so that
//! running the same command again sends only the failed requests.

use std::fs;
use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, MIB};
use pairproof_canon::{Context, Digest, Result, json};
use pairproof_measure::folder::JOBS;
use serde::{Deserialize, Serialize};

const FILE: &str = "incomplete.json";

/// The marker file of a comparison that lacks some answers.
#[derive(Serialize, Deserialize)]
pub(super) struct Incomplete {
    /// The digest of the command that may resume the comparison.
    command: Digest,
    /// The path digests of the reports outside the folder, which a resumed run replaces.
    reports: Vec<Digest>,
}

impl Incomplete {
    /// Reads the marker in `root`, if there is one for this command.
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

/// A report path's digest. The folder is passed on to others, so it must not reveal local paths.
fn name(report: &Path) -> Result<Digest> {
    Ok(Digest::of(files::resolve(report)?.as_os_str().as_encoded_bytes()))
}
