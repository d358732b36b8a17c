//! The worst passages, with each token shaded by its distance.

use minijinja::value::Serde;
use minijinja::{Value, context};
use pairproof_canon::text::shortened;
use pairproof_evidence::derived::TokenDistance;

use crate::by_token::{Passage, TokenFigures};
use crate::figures::{NAME_LENGTH, figure};

/// The distances at which each deeper shade begins.
const SHADES: [f64; 4] = [0.01, 0.05, 0.25, 1.0];
/// Whatever the evidence holds, the page has no more.
const MOST_TOKENS: usize = 300;
/// The changes of the first choice that are spelled out beneath a passage, and the tokens before each.
const CHOICES: usize = 3;
const LEAD: usize = 6;

/// The page's section on these figures, with at most this number of `passages`.
pub(super) fn section(by_token: &TokenFigures<'_>, passages: usize) -> Value {
    context! {
        figures => Serde(&by_token.figures),
        shades => Serde(SHADES.map(|it| figure(it, 2))),
        passages => Value::from_iter(by_token.passages.iter().take(passages).map(passage)),
    }
}

fn passage(Passage { id, score, tokens }: &Passage<'_>) -> Value {
    // The tokens of one character are shown as one, by the worst of them.
    let characters = tokens.split_inclusive(|token| !token.text.is_empty()).take(MOST_TOKENS);
    let shown = characters.filter_map(|parts| {
        let TokenDistance { nats, baseline, subject, .. } =
            parts.iter().max_by(|a, b| a.nats.total_cmp(&b.nats))?;
        Some(context! {
            text => shortened(&parts.last()?.text, NAME_LENGTH).into_owned(),
            shade => SHADES.iter().filter(|start| nats >= start).count(),
            nats => figure(*nats, 2),
            baseline => shortened(baseline, NAME_LENGTH).into_owned(),
            subject => shortened(subject.as_ref().unwrap_or(baseline), NAME_LENGTH).into_owned(),
            differs => subject.is_some(),
        })
    });
    let mut changed = Vec::from_iter(
        tokens.iter().enumerate().filter_map(|(at, it)| Some((at, it, it.subject.as_ref()?))),
    );
    changed.sort_by(|a, b| b.1.nats.total_cmp(&a.1.nats));
    let worst = changed.into_iter().take(CHOICES).map(|(at, token, subject)| context! {
        after => String::from_iter(tokens[at.saturating_sub(LEAD)..at].iter().map(|it| &*it.text)),
        baseline => &token.baseline,
        subject,
        nats => figure(token.nats, 2),
    });
    context! { id => *id, score => figure(*score, 3), tokens => Value::from_iter(shown), worst => Value::from_iter(worst) }
}
