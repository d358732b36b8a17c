//! The cause of a loss between sides that the signer gave different caches of keys and values.

use crate::Side;
use crate::differences::{Cause, CauseKind, ComparisonFacts, OwnSetting};

/// The cause, if the sides' caches differ. `example` shows the loss.
pub(super) fn cause(facts: &ComparisonFacts, example: &str) -> Option<Cause> {
    let types = &facts.settings.iter().find(|it| it.name == OwnSetting::KV_CACHE)?.values;
    let coarser = [Side::Subject, Side::Baseline].into_iter();
    let side = coarser.min_by_key(|side| types[*side].as_deref().map_or(u32::MAX, bits))?;
    let name = types[side].as_deref()?;
    let finer = format!("a finer type than {name} for `--{side}-kv-cache`");
    let (summary, fix) = match facts.has_equal_weights {
        true => (
            format!(
                "The {side}'s kv cache of {name} changes its predictions. The weights are the same."
            ),
            format!("Choose {finer}."),
        ),
        false => (
            format!(
                "The subject's weights, or the {side}'s kv cache of {name}, change its predictions too much."
            ),
            format!("Compare again with {finer}. If the loss stays, it is in the weights."),
        ),
    };
    Some(Cause::new(CauseKind::Weights, summary, example.to_owned(), fix))
}

/// The bits of a number in a type such as `bf16` or `q4_0`.
fn bits(name: &str) -> u32 {
    let digits = name.trim_start_matches(char::is_alphabetic).split('_').next();
    digits.and_then(|it| it.parse().ok()).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Sides;

    fn fix(baseline: Option<&str>, subject: Option<&str>, has_equal_weights: bool) -> String {
        let values = Sides { baseline, subject }.map(|it| it.map(str::to_owned));
        let settings = vec![OwnSetting { name: OwnSetting::KV_CACHE.to_owned(), values }];
        let facts = ComparisonFacts { settings, has_equal_weights, ..ComparisonFacts::default() };
        cause(&facts, "").unwrap().fix
    }

    #[test]
    fn the_coarser_cache_is_named() {
        assert_eq!(
            fix(None, Some("q4_0"), true),
            "Choose a finer type than q4_0 for `--subject-kv-cache`."
        );
        assert!(fix(Some("q8_0"), Some("bf16"), true).contains("q8_0 for `--baseline-kv-cache`"));
        assert!(fix(None, Some("q4_0"), false).ends_with("it is in the weights."));
        assert_eq!(cause(&ComparisonFacts::default(), ""), None);
    }
}
