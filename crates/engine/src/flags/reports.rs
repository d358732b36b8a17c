//! The flags that ask for further reports.

use std::path::PathBuf;

use pairproof_review::ReportOptions;

/// The reports that `compare`, `report` and `jobs merge` can all write.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct ReportFlags {
    /// Write Markdown for a pull-request comment to a new file
    #[arg(long, value_name = "FILE")]
    pub(crate) markdown: Option<PathBuf>,
    /// Write JUnit XML to a new file
    #[arg(long, value_name = "FILE")]
    pub(crate) junit: Option<PathBuf>,
    /// Write every changed record to a new CSV file
    #[arg(long, value_name = "FILE")]
    pub(crate) changed: Option<PathBuf>,
    /// Show every row, the settings, the digests and the signer
    #[arg(long)]
    pub(crate) explain: bool,
}

impl ReportFlags {
    /// The options that write these reports on `evidence`.
    pub fn on(&self, evidence: impl Into<PathBuf>) -> ReportOptions {
        let Self { markdown, junit, changed, explain } = self.clone();
        ReportOptions { markdown, junit, changed, explain, ..ReportOptions::new(evidence) }
    }
}
