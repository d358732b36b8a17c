//! The divergence between servers' lists of their likeliest tokens, for as long as their answers are the same.

use std::collections::BTreeMap;

use pairproof_evidence::Sides;
use pairproof_runner::server::Step;

use crate::measure::listed::{Compared, term, term_of_rest};

/// Each side against the reference, on the same steps: up to the first at which any of the three parts.
pub(super) fn compare(reference: &[Step], sides: Sides<&[Step]>) -> Sides<Vec<Compared>> {
    let mut compared = Sides::<Vec<Compared>>::default();
    for (index, ((old, baseline), subject)) in
        reference.iter().zip(sides.baseline).zip(sides.subject).enumerate()
    {
        let all = [old, baseline, subject];
        // llama-server gives a character of several tokens as one step, with the last one's list.
        let is_merged = |it: &&Step| {
            it.rank().is_some_and(|at| it.listed[at].text != it.taken.text)
                && !it.taken.text.is_ascii()
        };
        let Some(first) = old.listed.first().filter(|_| !all.iter().any(is_merged)) else { break };
        for (all, own) in [(&mut compared.baseline, baseline), (&mut compared.subject, subject)] {
            all.push(Compared { index, nats: divergence(own, old), baseline: first.text.clone() });
        }
        if all.iter().any(|it| it.taken.text.is_empty() || it.taken.text != old.taken.text) {
            break;
        }
    }
    compared
}

/// A lower bound of KL(own ‖ reference). A token that one list lacks is taken to be as likely there as it can be.
fn divergence(own: &Step, reference: &Step) -> f64 {
    let [(own, own_last), (old, old_last)] = [own, reference].map(by_text);
    let shared = || own.iter().filter_map(|(text, it)| Some((*it, *old.get(text)?)));
    let only_own =
        own.iter().filter(|it| !old.contains_key(it.0)).map(|(_, it)| term(*it, old_last.min(*it)));
    let only_old =
        old.iter().filter(|it| !own.contains_key(it.0)).map(|(_, it)| term(own_last.min(*it), *it));
    // Both are lower bounds of what the tokens that are not shared add.
    let others = only_own.chain(only_old).sum::<f64>().max(term_of_rest(shared()));
    shared().map(|(own, old)| term(own, old)).sum::<f64>() + others
}

/// Each text's probability, and that of the least likely token. Servers spell special tokens in their own ways
/// or not at all, so those count as one.
fn by_text(step: &Step) -> (BTreeMap<&str, f64>, f64) {
    let mut masses = BTreeMap::new();
    for token in &step.listed {
        let is_marker = token.text.len() > 2
            && [('<', '>'), ('[', ']')]
                .iter()
                .any(|it| token.text.starts_with(it.0) && token.text.ends_with(it.1));
        *masses.entry(if is_marker { "" } else { &*token.text }).or_default() +=
            token.probability();
    }
    (masses, step.listed.last().map_or(1.0, |it| it.probability()))
}

#[cfg(test)]
mod tests {
    use pairproof_runner::server::Token;

    use super::*;

    fn step(listed: &[(&str, f32)]) -> Step {
        let listed = Vec::from_iter(
            listed.iter().map(|(text, it)| Token::from(((*text).to_owned(), None, it.ln()))),
        );
        Step { taken: listed[0].clone(), listed }
    }

    #[test]
    fn an_end_token_may_have_any_spelling_and_a_missing_token_counts() {
        let usual = step(&[("<|end|>", 0.7), ("a", 0.2), ("b", 0.05)]);
        assert!(divergence(&step(&[("", 0.7), ("a", 0.2), ("b", 0.05)]), &usual) < 1e-6);
        assert!(divergence(&step(&[("x", 0.7), ("y", 0.2), ("z", 0.05)]), &usual) > 1.5);
    }

    #[test]
    fn the_step_at_which_any_answer_parts_is_the_last() {
        let [a, b] = [step(&[("a", 0.6), ("b", 0.4)]), step(&[("b", 0.6), ("a", 0.4)])];
        let (usual, other) = (vec![a.clone(); 4], [a.clone(), b, a.clone(), a]);
        let nats = compare(&usual, Sides { baseline: &usual, subject: &other })
            .map(|all| Vec::from_iter(all.iter().map(|it| (it.nats * 1e3).round())));
        assert_eq!(nats, Sides { baseline: vec![0.0, 0.0], subject: vec![0.0, 81.0] });
    }
}
