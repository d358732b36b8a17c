//! Which tensors cause a divergence, as text.

use pairproof_canon::text::{counted, grouped, printable, quoted, shell_word};
use pairproof_weights::{Effect, Proposal, Restored};

use crate::columns::{DIM, aligned};
use crate::figures::figure;

const COLUMNS: [&str; 5] = ["restored", "tensors", "added MB", "recovered", "nats for each MB"];
/// How many parts are shown unless all are asked for.
const BEST: usize = 15;

/// The ranking and the proposal for a terminal, with ANSI colours.
pub fn effect_text(effect: &Effect, all: bool) -> String {
    let share = |part: &Restored| format!("{:.1}%", 100.0 * part.recovered / effect.divergence);
    let mut text = format!(
        "The subject diverges by {} nats a token, on {} that the baseline wrote.",
        figure(effect.divergence, 3),
        counted(effect.tokens, "token")
    );
    text.extend(effect.parts.first().map(|best| {
        format!(
            " {} recovers the most for its size: {} of that.",
            printable(&quoted(&best.name)),
            share(best)
        )
    }));
    let row = |part: &Restored| {
        let rate = figure(part.for_each_megabyte(), 2);
        [part.name.clone(), grouped(part.tensors), megabytes(part.added_bytes), share(part), rate]
    };
    let shown = if all { effect.parts.len() } else { effect.parts.len().min(BEST) };
    text +=
        &format!("\n\n{}", aligned(COLUMNS, effect.parts[..shown].iter().map(row).collect(), 1));
    if shown < effect.parts.len() {
        text += &format!(
            "  {DIM}and {}, which --all shows{DIM:#}\n",
            counted(effect.parts.len() - shown, "more part")
        );
    }
    text + "\n"
        + &effect
            .proposal
            .as_ref()
            .map_or("No single tensor is worth raising.\n".to_owned(), proposal)
}

fn proposal(Proposal { tensors, added_bytes, before, after, overrides }: &Proposal) -> String {
    let words = Vec::from_iter(overrides.iter().map(|it| shell_word(it))).join(" ");
    let command = format!(
        "To raise them in a GGUF file:\n  llama-quantize {words} ORIGINAL.gguf NEW.gguf TYPE\n"
    );
    format!(
        "Restoring {} adds {} MB. On other texts, that takes the divergence from {} to {}.\n{}",
        if tensors.len() == 1 {
            "that tensor".to_owned()
        } else {
            format!("the best {} tensors", tensors.len())
        },
        megabytes(*added_bytes),
        figure(*before, 3),
        figure(*after, 3),
        if overrides.is_empty() { "" } else { &command }
    )
}

fn megabytes(bytes: u64) -> String {
    figure(bytes as f64 / 1e6, 3)
}
