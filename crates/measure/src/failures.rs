//! What becomes of a question whose server request still failed after its retries.

use pairproof_canon::{Result, ensure};
use pairproof_evidence::captured::{Case, Failures, OnError};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Answer;

/// For each measure, its answers about each question.
pub(crate) type ByQuestion<'a> = Vec<Vec<&'a [Answer]>>;

/// The questions that go into the evidence, and each side's failures.
pub(crate) struct Settled {
    /// Each kept question's index, and for each side the error that left it without a result, if any.
    pub(crate) kept: Vec<(usize, Sides<Option<String>>)>,
    pub(crate) failures: Sides<Failures>,
}

pub(crate) fn settle<'c>(
    cases: impl Iterator<Item = &'c Case>,
    answers: &Sides<ByQuestion<'_>>,
    on_error: OnError,
) -> Result<Settled> {
    let mut failures = Sides::new(|_| Failures { on_error, ..Failures::default() });
    let mut kept = Vec::new();
    for (index, case) in cases.enumerate() {
        let scored =
            |side: Side| answers[side].iter().flat_map(move |of_measure| of_measure[index]);
        let errors = Sides::new(|side| {
            scored(side).flat_map(|it| &it.attempts).find_map(|it| it.as_ref().err().cloned())
        });
        let mut is_dropped = false;
        for side in Side::BOTH.into_iter().filter(|side| errors[*side].is_some()) {
            let own = failures.get_mut(side);
            own.errored.push(&case.id);
            own.errored_alone += usize::from(errors[side.other()].is_none());
            own.first_error = own.first_error.take().or_else(|| errors[side].clone());
            if on_error == OnError::Drop
                && scored(side).any(|it| it.attempts.iter().all(Result::is_err))
            {
                own.dropped.push(&case.id);
                is_dropped = true;
            }
        }
        if !is_dropped {
            kept.push((index, errors.map(|error| error.filter(|_| on_error == OnError::Block))));
        }
    }
    ensure!(!kept.is_empty(), "no record has a result on both sides");
    Ok(Settled { kept, failures })
}
