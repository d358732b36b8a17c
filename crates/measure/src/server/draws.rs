//! Tallying how an answer's tokens were drawn from the probabilities that their server reports.

use std::collections::HashSet;

use pairproof_abi::Prompt;
use pairproof_evidence::served::Draws;
use pairproof_runner::server::{Draw, Reply, Token};

/// A greedy token that is less likely than the first by this many nats was no tie.
const TIE: f32 = 0.25;

/// The tallies of a reply to this prompt. There are none if its request asked for anything but a plain draw.
pub(super) fn tally(reply: &Reply, prompt: &Prompt) -> Draws {
    let mut draws = Draws::default();
    let turns = prompt.turns().iter().map(|it| &*it.content).chain(prompt.as_one_text());
    // The prompt's own tokens are not known, so its words stand for them.
    let words = turns
        .flat_map(str::split_whitespace)
        .map(|it| it.trim_matches(|it: char| !it.is_alphanumeric()));
    let mut seen: HashSet<String> = words.map(|word| format!(" {word}")).collect();
    for step in &reply.steps {
        let (Some(first), rank) = (step.listed.first(), step.rank()) else { continue };
        match reply.draw {
            Draw::Greedy => {
                draws.greedy += 1;
                draws.missed += u64::from(step.taken.logprob < first.logprob - TIE);
            }
            Draw::Plain => {
                let is_seen = |token: &&Token| seen.contains(&token.text);
                let repeats = step.listed.iter().filter(is_seen).map(Token::probability).sum();
                draws.sampled += 1;
                draws.likeliest.count(rank == Some(0), first.probability());
                draws.repeated.count(rank.is_some() && is_seen(&&step.taken), repeats);
                draws.unlisted.count(
                    rank.is_none(),
                    1.0 - step.listed.iter().map(Token::probability).sum::<f64>(),
                );
            }
            Draw::Other => {}
        }
        seen.extend(Some(step.taken.text.clone()).filter(|it| !it.is_empty()));
    }
    draws
}
