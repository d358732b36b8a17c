//! Small checks that every format makes.

use std::{collections::HashSet, ops::RangeInclusive};

use pairproof_canon::{Context, Result, bail, ensure, json};

/// How far a value that depends on the C library's `pow` or `exp` may be from this platform's.
const PLATFORM_TOLERANCE: f64 = 1e-9;

/// Fails unless `count` of `what` lies in `range`.
pub(crate) fn check_count(what: &str, count: usize, range: RangeInclusive<usize>) -> Result<()> {
    ensure!(
        range.contains(&count),
        "there must be {} to {} {what}, not {count}",
        range.start(),
        range.end()
    );
    Ok(())
}

/// Fails on the first name that occurs twice.
pub(crate) fn check_unique<'a, N: AsRef<str> + 'a>(
    what: &str,
    names: impl IntoIterator<Item = &'a N>,
) -> Result<()> {
    let names = names.into_iter();
    let mut seen = HashSet::with_capacity(names.size_hint().0);
    match names.map(N::as_ref).find(|name| !seen.insert(*name)) {
        Some(name) => bail!("duplicate {what} `{name}`"),
        None => Ok(()),
    }
}

/// Takes the stored value in place of a recomputed one that differs only in its last digits.
/// `scale` is 1 for an absolute tolerance, and the value's size for a relative one.
pub(crate) fn tolerate(recomputed: &mut f64, stored: f64, scale: f64) {
    if (*recomputed - stored).abs() <= PLATFORM_TOLERANCE * scale {
        *recomputed = stored;
    }
}

/// Fails unless a stored file, given as its value and its bytes, is the line that was recomputed.
pub(crate) fn demand_replayed<T: serde::Serialize>(
    recomputed: &T,
    stored: &T,
    bytes: &[u8],
) -> Result<()> {
    if bytes.strip_suffix(b"\n").is_some_and(|bytes| json::spells(bytes, recomputed)) {
        return Ok(());
    }
    json::demand_same(recomputed, stored).within("it does not follow from the records")?;
    bail!("it does not follow from the records: a float is written as an integer")
}
