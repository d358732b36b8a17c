//! Numbers as models write them: with separators, as fractions and as powers, in text or in LaTeX.

use pairproof_canon::{Error, Result};
use regex::{Captures, Regex};

/// Spellings that are rewritten before a number is looked for.
const SPELLINGS: [(&str, &str); 21] = [
    ("−", "-"),
    ("–", "-"),
    ("-$", "-"),
    (r"-\$", "-"),
    ("{,}", ","),
    (r",\!", ","),
    (r"\,", "\u{202f}"),
    ("\u{2009}", "\u{202f}"),
    (r"\dfrac", r"\frac"),
    (r"\tfrac", r"\frac"),
    (r"\times", "×"),
    (r"\cdot", "×"),
    ("⁄", "/"),
    ("½", r"\frac{1}{2}"),
    ("⅓", r"\frac{1}{3}"),
    ("⅔", r"\frac{2}{3}"),
    ("¼", r"\frac{1}{4}"),
    ("¾", r"\frac{3}{4}"),
    ("⅕", r"\frac{1}{5}"),
    ("⅛", r"\frac{1}{8}"),
    ("．", "."),
];
const MAGNITUDES: [(&str, i32); 4] =
    [("thousand", 3), ("million", 6), ("billion", 9), ("trillion", 12)];
const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹";
/// A plain number without its sign.
const PLAIN: &str = r"(?:[0-9]{1,3}(?:[,\u{202f}][0-9]{3})+(?-u:\b)|[0-9]+|(?-u:\B)\.[0-9]+)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?";
const EXPONENT: &str = r"\^(?:\{ *([-+]?[0-9]+) *\}|\(([-+]?[0-9]+)\)|([-+]?[0-9]+))";

/// Finds numbers. Each comes out in plain digits.
#[derive(Clone, Debug)]
pub(super) struct Numbers(Regex);

impl Numbers {
    pub(super) fn new() -> Result<Self> {
        let unit = r"(?<unit>[A-Za-z)]\^(?:\{[^}]*\}|-?[0-9]+))";
        let time_or_date = r"[0-9]+(?:(?::[0-9]+)+|(?:/[0-9]+){2,})";
        let root = r"(?:\\sqrt|√)\{?[0-9.]+\}?(?:/[0-9]+|\}\{[0-9]+\})?";
        let in_braces = format!(r"\{{(?<top>-?{PLAIN})\}}\{{(?<bottom>{PLAIN})\}}");
        let forms = [
            format!(r"(?:(?<whole>[0-9]+) ?)?\\frac(?:{in_braces}|(?<digit>[0-9])(?<under>[0-9]))"),
            r"(?<mixed>[0-9]+) (?<parts>[0-9])/(?<of>[0-9]{1,2})(?-u:\b)".to_owned(),
            format!(r"(?:(?<factor>{PLAIN}) *[×x*] *)?(?<base>{PLAIN})(?<power>{EXPONENT})"),
            format!(r"(?<plain>{PLAIN})(?: ?/ ?(?<divisor>{PLAIN}))?"),
        ];
        // A minus after a digit or a letter is a hyphen, as in `3-4`.
        let signed = format!(r"(?<minus>(?-u:\B)-)?(?:{})", forms.join("|"));
        let pattern = format!("{unit}|(?<other>{time_or_date}|{root})|{signed}");
        Regex::new(&pattern).map(Self).map_err(Error::new)
    }

    /// The last number in a text, or `None` if the last match is a time, a date or a root.
    pub(super) fn last(&self, text: &str) -> Option<String> {
        let text = respelled(text);
        let found = self.0.captures_iter(&text).filter(|it| it.name("unit").is_none()).last()?;
        let (before, after) =
            (&text[..found.get_match().start()], &text[found.get_match().end()..]);
        // A number that is only part of a fraction or a power with symbols in it does not count.
        let is_part = before.ends_with(['/', '^'])
            || ["}{", "^{", r"\frac{"].iter().any(|start| before.ends_with(start))
            || after.starts_with('^');
        let number = value(&found).filter(|_| !is_part)?;
        let next = after.trim_start().split(|it: char| !it.is_alphabetic()).next().unwrap_or("");
        match MAGNITUDES.iter().find(|(word, _)| word.eq_ignore_ascii_case(next)) {
            Some((_, zeros)) => Some(format!("{number}e{zeros}").parse::<f64>().ok()?.to_string()),
            None => Some(number),
        }
    }

    /// The number that is all of a text.
    pub(super) fn whole(&self, text: &str) -> Option<String> {
        let text = respelled(text);
        value(&self.0.captures(&text).filter(|found| found.get_match().len() == text.len())?)
    }
}

fn respelled(text: &str) -> String {
    let text = SPELLINGS.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
    let mut plain = String::with_capacity(text.len());
    let mut is_raised = false;
    for letter in text.chars() {
        let raised = match SUPERSCRIPTS.chars().position(|it| it == letter) {
            Some(digit) => char::from_digit(digit as u32, 10),
            None => (letter == '⁻').then_some('-'),
        };
        plain.extend((raised.is_some() && !is_raised).then_some('^'));
        is_raised = raised.is_some();
        let wide = char::from_digit((letter as u32).wrapping_sub('０' as u32), 10);
        plain.push(raised.or(wide).unwrap_or(letter));
    }
    plain
}

/// A match's value as text. A plain number keeps all but its idle zeros, since a float could lose digits.
fn value(found: &Captures<'_>) -> Option<String> {
    let digits = |name: &str| Some(found.name(name)?.as_str().replace([',', '\u{202f}'], ""));
    let number = |names: &[&str]| names.iter().find_map(|name| digits(name)?.parse::<f64>().ok());
    let sign = found.name("minus").map_or("", |it| it.as_str());
    let size = if let Some(bottom) = number(&["bottom", "under", "of", "divisor"]) {
        number(&["whole", "mixed"]).unwrap_or(0.0)
            + number(&["top", "digit", "parts", "plain"])? / bottom
    } else if let Some(power) = found.name("power") {
        let exponent: i32 =
            power.as_str().trim_matches(['^', '{', '}', '(', ')', ' ']).parse().ok()?;
        let factor = number(&["factor"]).unwrap_or(1.0);
        match number(&["base"])? {
            10.0 => format!("{factor}e{exponent}").parse().ok()?,
            base => factor * libm::pow(base, exponent.into()),
        }
    } else {
        let plain = digits("plain")?;
        let has_decimals = plain.contains('.') && !plain.contains(['e', 'E']);
        let short =
            if has_decimals { plain.trim_end_matches('0').trim_end_matches('.') } else { &plain };
        let zero = if short.is_empty() || short.starts_with('.') { "0" } else { "" };
        return Some(format!("{sign}{zero}{short}"));
    };
    let signed = if sign.is_empty() { size } else { -size };
    signed.is_finite().then(|| (signed + 0.0).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_whole_or_not_at_all() {
        let numbers = Numbers::new().unwrap();
        for (text, number) in [
            ("So it is 1/4.", "0.25"),
            (r"$-\dfrac{3}{4}$", "-0.75"),
            (r"\frac12", "0.5"),
            (r"2\frac{1}{2}, or 2 1/2, or 2½", "2.5"),
            ("about 1 1/2 cups", "1.5"),
            (r"\boxed{2{,}100}", "2100"),
            (r"10,\!000", "10000"),
            (r"12\,345.50", "12345.5"),
            ("$5.00 or $10.00", "10"),
            ("it fell to –5", "-5"),
            ("pages 3–4", "4"),
            ("$1.5 million.", "1500000"),
            ("2^10", "1024"),
            (r"1.1 \times 10^{-3}", "0.0011"),
            ("6.02 × 10²³", "602000000000000000000000"),
            ("12 cm^2", "12"),
            ("12 m²", "12"),
            ("$18/day", "18"),
            ("答案是４２。", "42"),
            ("123456789012345678901234567890", "123456789012345678901234567890"),
            ("at 10:30", ""),
            ("on 12/25/2024", ""),
            (r"\sqrt{2}", ""),
            (r"\frac{\pi}{2}", ""),
            (r"\frac{3}{x}", ""),
            ("x/2", ""),
            ("2^n", ""),
            ("1/0", ""),
        ] {
            assert_eq!(numbers.last(text).unwrap_or_default(), number, "{text}");
        }
    }
}
