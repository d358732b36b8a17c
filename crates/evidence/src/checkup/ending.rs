//! Whether the subject's own answers finish, and neither loop nor hold only reasoning.

use pairproof_stats::Loss;

use super::figures::WrittenAnswer;
use super::records::Records;
use crate::Sides;
use crate::assessment::{Check, MetricScores, Scope};
use crate::differences::CauseKind;
use crate::metrics::USUAL_MARGIN;

pub(super) const NAME: &str = "finished";
/// An answer loops if its last so many characters stand in it this often.
const LOOP: (usize, usize) = (24, 3);

/// Gives nothing if the baseline finishes no answer, as one that reasons at length may not.
pub(super) fn check(records: &Records<'_>) -> Option<Check> {
    let may_be_long = records.models.is_some_and(|it| it.is_tuned());
    let (scores, members) = records.scores(|at| {
        let answers = Sides::new(|side| records.figures[at][side].answer.as_ref()).both()?;
        let [baseline, subject] =
            [is_sound(answers.baseline, false), is_sound(answers.subject, may_be_long)];
        Some(Sides { baseline, subject }.map(f64::from))
    });
    scores.iter().flatten().any(|it| it.baseline > 0.0).then(|| Check {
        kind: CauseKind::Ending,
        metric: MetricScores::new(NAME, Loss::Fall, USUAL_MARGIN / 100.0, scores.clone()),
        scopes: vec![Scope::optional("overall", members)],
    })
}

/// A tuned model may say more than the limit holds, so its answer counts as sound unless it loops.
fn is_sound(WrittenAnswer { text, thinking, cut_off }: &WrittenAnswer, may_be_long: bool) -> bool {
    let whole = format!("{thinking}{text}");
    let tail = whole.char_indices().nth_back(LOOP.0 - 1).map_or(&*whole, |(at, _)| &whole[at..]);
    match cut_off {
        true => may_be_long && whole.matches(tail).count() < LOOP.1,
        false => !text.trim().is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tuned_model_may_be_cut_off_and_never_in_a_loop() {
        let long =
            "The tide turns twice a day, because the Moon pulls at the sea and the Earth turns";
        for (text, cut_off, as_copy, as_tuned) in [
            ("Paris.", false, true, true),
            (" ", false, false, false),
            (long, true, false, true),
            (&"It is Paris. ".repeat(12), true, false, false),
        ] {
            let answer = WrittenAnswer { text: text.to_owned(), thinking: String::new(), cut_off };
            assert_eq!(
                [false, true].map(|it| is_sound(&answer, it)),
                [as_copy, as_tuned],
                "{text}"
            );
        }
    }
}
