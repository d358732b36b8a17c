//! What a report says about repeats that have no result.

use pairproof_canon::text::{counted, listed, shortened};
use pairproof_evidence::captured::{Failures, Ids, OnError};
use pairproof_evidence::{Side, Sides};

pub(super) fn caveats(failures: Sides<&Failures>) -> Vec<String> {
    let mut caveats = Vec::new();
    for side in Side::BOTH {
        let Failures { errored, dropped, first_error, on_error, .. } = failures[side];
        let fate = match (on_error, dropped.count) {
            (OnError::Zero, _) => "`--on-error zero` scored them 0.".to_owned(),
            (OnError::Drop, 0) => "`--on-error drop` left those repeats out.".to_owned(),
            (OnError::Drop, _) => {
                format!("`--on-error drop` left them out, and so {} altogether.", named(dropped))
            }
            _ => "They block a pass, unless `--on-error zero` counts them as wrong or `--on-error drop` leaves them out.".to_owned(),
        };
        let first = first_error
            .as_deref()
            .map_or(String::new(), |error| format!(" The first is `{}`.", shortened(error, 200)));
        caveats.extend(
            (errored.count > 0)
                .then(|| format!("The {side} has errors in {}. {fate}{first}", named(errored))),
        );
    }
    let Failures { on_error, errored_alone, .. } = *failures.baseline;
    caveats.extend((on_error == OnError::Zero && errored_alone > 0).then(|| format!(
        "The baseline's errors flatter the subject: in {}, it is compared with a zero that is no answer.",
        counted(errored_alone, "record")
    )));
    caveats
}

pub(super) fn named(ids: &Ids) -> String {
    let more = if ids.count > ids.first.len() { ", …" } else { "" };
    format!("{} ({}{more})", counted(ids.count, "record"), listed(&ids.first))
}
