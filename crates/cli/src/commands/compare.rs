//! `pairproof compare`

use std::path::Path;

use pairproof_engine::{CompareOptions, Compared, Result, Sides, Verdict};

use super::{failure, perform};
use crate::console::{self, word};
use crate::progress::Progress;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print one JSON object
    #[arg(long, display_order = 100)]
    pub(super) json: bool,
    /// Open the report in a browser
    #[arg(long, display_order = 100)]
    pub(super) open: bool,
    #[command(flatten)]
    options: CompareOptions,
}

pub(crate) fn run(args: Args) -> u8 {
    let (as_json, opens) = (args.json, args.open);
    let show = |page: &Path| opens.then(|| super::open(page));
    let options = args.into_options();
    if !options.has_several() {
        return conclude(as_json, |progress| {
            pairproof_engine::compare(&options, progress).inspect(|it| _ = show(&it.report))
        });
    }
    perform(as_json, failure(Compared::FORMAT), |progress| {
        let all = pairproof_engine::compare_subjects(&options, progress)?;
        show(&all.report);
        let mut facts = vec![("report", word(&all.report))];
        facts.extend(all.picked.map(|at| ("to verify", anchors_command(&all.subjects[at].1))));
        Ok((all.json, all.terminal + &console::facts(&facts), status(all.outcome)))
    })
}

/// Makes a comparison, prints it, and returns its exit code.
pub(super) fn conclude(as_json: bool, compare: impl FnOnce(&Progress) -> Result<Compared>) -> u8 {
    perform(as_json, failure(Compared::FORMAT), |progress| {
        let compared = compare(progress)?;
        let facts = [
            ("report", word(&compared.report)),
            ("evidence", word(&compared.evidence)),
            ("to verify", anchors_command(&compared)),
        ];
        Ok((
            compared.json,
            compared.terminal + &console::facts(&facts),
            status(compared.assessment.verdict),
        ))
    })
}

/// A verdict's exit code.
pub(super) fn status(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Pass => 0,
        Verdict::Regression => 7,
        Verdict::Inconclusive => 8,
    }
}

impl Args {
    pub(super) fn into_options(mut self) -> CompareOptions {
        self.options.embedded = super::embedded();
        self.options
    }
}

fn anchors_command(compared: &Compared) -> String {
    let images = match compared.images {
        Some(Sides { baseline, subject }) if baseline == subject => {
            format!(" --runtime-image {baseline}")
        }
        Some(Sides { baseline, subject }) => {
            format!(" --baseline-runtime-image {baseline} --subject-runtime-image {subject}")
        }
        None => String::new(),
    };
    format!(
        "pairproof anchors {} --signer {} --out trust{images}",
        word(&compared.request),
        word(&compared.signer)
    )
}
