//! The agreement of two answers by their words. After the first word that differs, they cannot be compared.

use pairproof_evidence::Side;
use pairproof_evidence::metrics::agreement::{AgreementFigures, Parting};
use pairproof_runner::server::Reply;

/// A side's figures, and whether one answer ends where the other goes on. All that follows then counts as lost.
pub(super) fn compare(reference: &Reply, own: &Reply, side: Side) -> (AgreementFigures, bool) {
    let [old_text, text] = [reference, own].map(text);
    let [old, new] = [&old_text, &text].map(|it| words(it));
    let same = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let (shorter, longer) = (old.len().min(new.len()), old.len().max(new.len()));
    // A limit may fall inside a word, and a little earlier under another server's count.
    let is_cut = if old.len() < new.len() { reference } else { own }.outcome.cut_off;
    let has_ended = same == shorter || (is_cut && same + 1 == shorter);
    let is_same = same == longer || (has_ended && is_cut && 4 * shorter >= 3 * longer);
    let at = new[..same].iter().map(|it| it.len()).sum();
    let first =
        Parting { at, baseline: old.get(same).copied().unwrap_or_default().to_owned(), nats: 0.0 };
    let is_shown = side == Side::Subject && !is_same;
    let figures = AgreementFigures {
        tokens: if has_ended && !is_same { longer } else { same + 1 } as u64,
        agreed: (same + usize::from(is_same)) as u64,
        first: is_shown.then_some(first),
        text: if is_shown { text.clone() } else { String::new() },
        ..AgreementFigures::default()
    };
    (figures, has_ended && !is_same)
}

/// All that a reply has: its reasoning, its text and its calls.
pub(super) fn text(reply: &Reply) -> String {
    let parts =
        [reply.outcome.thinking.as_deref(), Some(reply.text()), reply.tool_calls.as_deref()];
    Vec::from_iter(parts.into_iter().flatten().map(str::trim).filter(|it| !it.is_empty()))
        .join("\n")
}

/// A text in pieces of about a token: a word or a sign with the white space before it, or one letter of a
/// script that has no spaces.
fn words(text: &str) -> Vec<&str> {
    let is_in_word = |it: char| it.is_alphanumeric() && it < '\u{e00}';
    let (mut words, mut start, mut last) = (Vec::new(), 0, ' ');
    for (at, letter) in text.char_indices() {
        let goes_on = last.is_whitespace() || (is_in_word(last) && is_in_word(letter));
        if !goes_on {
            words.push(&text[start..at]);
            start = at;
        }
        last = letter;
    }
    words.extend(Some(&text[start..]).filter(|it| !it.is_empty()));
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An answer that ends with `~` is cut off there.
    fn compared(reference: &str, own: &str) -> (u64, u64, bool) {
        let [reference, own] = [reference, own].map(|text| {
            let mut reply = Reply::default();
            reply.outcome.output = Some(text.trim_end_matches('~').to_owned());
            reply.outcome.cut_off = text.ends_with('~');
            reply
        });
        let (figures, ends_elsewhere) = compare(&reference, &own, Side::Subject);
        (figures.agreed, figures.tokens, ends_elsewhere)
    }

    #[test]
    fn another_word_costs_one_and_another_end_all_that_follows() {
        assert_eq!(words("It is  4. 日本"), ["It", " is", "  4", ".", " 日", "本"]);
        assert_eq!(compared("a b c", " a b c\n"), (4, 4, false));
        assert_eq!(compared("a b c d", "a b x y z"), (2, 3, false));
        assert_eq!(compared("a b c d e", "a b"), (2, 5, true));
        assert_eq!(compared("a b", ""), (0, 2, true));
        assert_eq!(compared("a b c d efg h~", "a b c d e~"), (5, 5, false));
        assert_eq!(compared("a b c d efg h~", "a b~"), (2, 6, true));
    }
}
