//! What a report says about agreement.

use pairproof_canon::text::{counted, grouped, quoted};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::{Pair, Policy};
use pairproof_evidence::derived::Derived;
use pairproof_evidence::metrics::agreement::{self, AgreementFigures, Parting};
use pairproof_report::Record;

const END: &str = "(end)";

/// Returns warnings and a note, if the policy measures agreement. Also marks in each record where the
/// subject's answer first departs from the baseline, and what the baseline would have said there.
pub(super) fn describe<'a>(
    policy: &'a Policy,
    pairs: &[Pair<'a>],
    records: &mut [Record<'a>],
) -> Option<(Vec<String>, String)> {
    let metric = policy.metrics.iter().find(
        |it| matches!(Derived::of(it), Some(Derived::Figures(it)) if it.key == agreement::NAME),
    )?;
    let mut all = Vec::new();
    for (pair, record) in pairs.iter().zip(records) {
        let Ok(own) = AgreementFigures::of(pair.subject) else { continue };
        if let Some(first) = &own.first {
            let (before, after) = own.text.split_at(first.at);
            let choice =
                format!("{}{}", first.baseline, if first.baseline.is_empty() { "" } else { "…" });
            let rests = Sides { baseline: &*choice, subject: after };
            let texts =
                rests.map(|rest| format!("{before}{}", if rest.is_empty() { END } else { rest }));
            record.picks.push((&metric.name, texts));
            record.parting = Some((&metric.name, first.at));
        }
        all.push((record.id, own));
    }
    let total =
        |part: fn(&AgreementFigures) -> f64| all.iter().map(|(_, it)| part(it)).sum::<f64>();
    let tokens = Some(total(|it| it.tokens as f64)).filter(|tokens| *tokens > 0.0)?;
    let note = format!(
        "The baseline agrees with {:.1}% of the subject's {}, and with every token in {} of {}. A token loses {:.4} nats on average.",
        100.0 * total(|it| it.agreed as f64) / tokens,
        counted(tokens as usize, "token"),
        grouped(all.iter().filter(|(_, it)| it.agreed == it.tokens).count()),
        counted(all.len(), "answer"),
        total(|it| it.nats) / tokens
    );
    Some((breaks(&all), note))
}

/// One warning for each way in which the subject's answers clearly departed from the baseline.
fn breaks(all: &[(&str, AgreementFigures)]) -> Vec<String> {
    let finding = |answer: &AgreementFigures, parting: &Parting| match parting {
        _ if parting.baseline.is_empty() => {
            "goes on where the baseline would clearly have ended, as a server does that lacks an end token"
        }
        _ if parting.at == answer.text.len() => {
            "ends where the baseline would clearly have gone on, as under a server's own stop string or limit"
        }
        _ => "takes a token that the baseline finds over 20 times less likely than its own choice",
    };
    let mut kinds: Vec<(&str, &str, usize)> = Vec::new();
    for (id, answer) in all {
        let Some(found) = answer.broke.as_ref().map(|parting| finding(answer, parting)) else {
            continue;
        };
        match kinds.iter_mut().find(|(finding, ..)| *finding == found) {
            Some((.., count)) => *count += 1,
            None => kinds.push((found, id, 1)),
        }
    }
    let warning = |(finding, first, count)| {
        format!(
            "In {} of {}, first in {}, the subject {finding}. The rest of such an answer counts as lost.",
            grouped(count),
            counted(all.len(), "answer"),
            quoted(first)
        )
    };
    kinds.into_iter().map(warning).collect()
}
