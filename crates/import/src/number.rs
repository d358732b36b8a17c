//! Scores as people and their tools write them.

use pairproof_canon::text::quoted;
use pairproof_canon::{Result, ensure, error};

const RIGHT: [&str; 9] = ["true", "right", "yes", "y", "pass", "passed", "correct", "wahr", "vrai"];
const WRONG: [&str; 9] =
    ["false", "wrong", "no", "n", "fail", "failed", "incorrect", "falsch", "faux"];
const MISSING: [&str; 10] = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "error", "-"];

/// A column's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decimal {
    Point,
    Comma,
    /// The user has stated the decimal mark, so the other mark separates thousands.
    Stated {
        mark: char,
        thousands: char,
    },
}

impl Decimal {
    pub(crate) fn stated(is_comma: bool) -> Self {
        let (mark, thousands) = if is_comma { (',', '.') } else { ('.', ',') };
        Self::Stated { mark, thousands }
    }

    /// Detects the mark: a comma, if some cell has a comma that cannot separate thousands.
    pub(crate) fn of<T: AsRef<str>>(mut cells: impl Iterator<Item = T>) -> Self {
        let is_fraction = |cell: &str| {
            let Some((whole, rest)) = cell.split_once(',') else { return false };
            let whole = whole.trim_matches(|letter: char| !letter.is_ascii_digit());
            let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
            !cell.contains('.')
                && (digits != 3 || whole.len() > 3 || whole.trim_matches('0').is_empty())
        };
        if cells.any(|cell| is_fraction(cell.as_ref())) { Self::Comma } else { Self::Point }
    }

    /// The cell's score, or `None` if it says that there is none. `85%` is 0.85.
    pub(crate) fn score(self, cell: &str) -> Result<Option<f64>> {
        let word = cell.trim().to_lowercase().replace('−', "-");
        for (words, score) in [(&RIGHT[..], Some(1.0)), (&WRONG, Some(0.0)), (&MISSING, None)] {
            if words.contains(&&*word) {
                return Ok(score);
            }
        }
        let (word, mark, other) = match self {
            Self::Point => (word, '.', ','),
            Self::Comma => (word, ',', '.'),
            Self::Stated { mark, thousands } => {
                let (whole, fraction) = word.split_once(mark).unwrap_or((&word, ""));
                let is_grouped = whole.split(thousands).skip(1).all(|group| group.len() == 3);
                let is_sound =
                    is_grouped && !fraction.contains(thousands) && !whole.starts_with('0');
                (if is_sound { word.replace(thousands, "") } else { word }, mark, thousands)
            }
        };
        ensure!(
            !(word.contains(other) && word.contains(|letter: char| letter.is_ascii_digit())),
            "{} has a `{other}`, which could mark a fraction or thousands", quoted(cell);
            hint: "say what marks a fraction with `--decimal point` or `--decimal comma`, and use it in every score"
        );
        let digits = word.replace(mark, ".");
        let number = match digits.strip_suffix('%') {
            Some(per_cent) => format!("{}e-2", per_cent.trim_end()).parse::<f64>(),
            None => digits.parse(),
        };
        let number = number.ok().filter(|number| number.is_finite());
        // A margin is in points for shares, and in the scores' own unit for anything else.
        ensure!(
            !word.ends_with('%') || number.is_none_or(|share| (0.0..=1.0).contains(&share)),
            "{} is not from 0% to 100%", quoted(cell);
            hint: "correct it, or write the whole column without `%`"
        );
        number.map(|number| Some(number + 0.0)).ok_or_else(|| {
            error!(
                "{} is not a score", quoted(cell);
                hint: "write a number, `true` or `false`, or leave the cell empty for a record without a result"
            )
        })
    }
}
