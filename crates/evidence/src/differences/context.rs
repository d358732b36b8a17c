//! Whether the subject takes texts as long as the baseline does.

use pairproof_canon::text::grouped;

use super::ModelFacts;
use crate::Sides;

/// Contexts this long count as unlimited: each format writes its own large number for a recurrent model.
const AS_GOOD_AS_UNLIMITED: u64 = 1 << 20;

pub(super) fn shrank(models: Sides<&ModelFacts>) -> Option<String> {
    let Sides { baseline, subject } = models.map(|it| it.context_length).both()?;
    (subject < baseline.min(AS_GOOD_AS_UNLIMITED)).then(|| {
        let [old, new] = [baseline, subject].map(|length| grouped(length as usize));
        format!("The subject's context is {new} tokens, and the baseline's {old}.")
    })
}
