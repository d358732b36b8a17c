//! What judging will cost, and how many prompts a pass takes, before anything is paid for.

use pairproof_canon::text::{counted, grouped};
use pairproof_canon::{Event, Observer};
use pairproof_evidence::captured::Policy;
use pairproof_evidence::judged::{JudgedMetric, control_count, records_for_an_equal};

/// For how many of the worst losses the judge is asked its reason.
pub(super) const REASONS: usize = 5;
/// The rate on the controls that the advice assumes.
const GOOD_JUDGE: f64 = 0.95;

/// Says the most questions that a judge gets for tasks with these policies and numbers of records.
pub fn forecast<'a>(tasks: impl Iterator<Item = (&'a Policy, usize)>, observer: &dyn Observer) {
    let (mut questions, mut controls, mut margin) = (0, 0, None);
    for (policy, records) in tasks {
        for (metric, judged) in
            policy.metrics.iter().filter_map(|it| Some((it, JudgedMetric::of(it)?)))
        {
            controls += control_count(records);
            questions += match judged {
                JudgedMetric::Preference => {
                    margin = metric.maximum_regression.as_ref().map(|it| it.to_f64());
                    2 * records + REASONS
                }
                JudgedMetric::Refusal => 4 * records,
            };
        }
    }
    let mut text = format!(
        "The judge gets at most {}, of which {} are for controls. At a server each is one request, or two if the judge is wordy, besides a few trials and any retries.",
        counted(questions + 2 * controls, "question"),
        grouped(2 * controls)
    );
    let needed = |decided| Some(grouped(records_for_an_equal(margin?, GOOD_JUDGE, decided)?));
    text.extend(needed(0.2).zip(needed(1.0)).map(|(few, all)| {
        format!(" To pass an equal subject, a judge that is 95% right needs about {few} prompts if 4 pairs in 5 tie, and {all} if none does.")
    }));
    observer.event(Event::Note(&text));
}
