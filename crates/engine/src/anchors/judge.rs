//! Pinning who judged a request's answers, and by what.

use pairproof_canon::text::{quoted, shortened};
use pairproof_canon::{Digest, Result, ensure};
use pairproof_evidence::captured::Run;
use pairproof_evidence::judged::Judge;
use pairproof_evidence::judged::prompts::USUAL_RUBRIC;

use super::AnchorsOptions;
use super::own_judge::OwnJudge;
use super::questions::Checked;

/// Fails unless a baseline's run has the reviewer's rubric, which by default is the usual one, and their judge.
pub(super) fn check(
    options: &AnchorsOptions,
    baseline: Option<&Run>,
    own: Option<&OwnJudge>,
) -> Result<Checked> {
    let mut checked = Checked::default();
    let Some(judge) = baseline.and_then(Judge::of) else {
        // Among several tasks, only some need a judge.
        let is_one_of_several =
            baseline.is_some_and(|it| pairproof_review::tasks::count(it) > 1 && !is_by_rule(it));
        ensure!(
            is_one_of_several || (options.judge.is_none() && options.rubric.is_none()),
            "no judge scored the request's answers"; hint: "leave out `--judge` and `--rubric`"
        );
        return Ok(checked);
    };
    ensure!(
        judge.rubric == options.rubric.as_deref().unwrap_or(USUAL_RUBRIC),
        "the request's rubric is not {}: it is {}",
        if options.rubric.is_some() { "yours" } else { "the usual one" }, quoted(&judge.rubric);
        hint: "if you accept it, give its text or its file to `--rubric`"
    );
    match own {
        Some(own) => ensure!(
            own.is(&judge),
            "the request's judge is not yours: it is {}, {}",
            quoted(&judge.name),
            judge.digest
        ),
        None => checked
            .taken_on_trust
            .push("which model the judge is (`--judge` checks it against yours)".to_owned()),
    }
    let rubric = format!("{}, {}", shortened(&judge.rubric, 60), Digest::of(&judge.rubric));
    checked.pinned = vec![("judge".to_owned(), judge.name), ("rubric".to_owned(), rubric)];
    Ok(checked)
}

/// Whether a run's refusals were found without a judge.
fn is_by_rule(run: &Run) -> bool {
    run.score_provenance.get(pairproof_evidence::metrics::refusal::NAME).is_some()
}
