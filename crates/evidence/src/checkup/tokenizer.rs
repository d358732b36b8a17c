//! What the subject's own tokens cost it, where they are not the baseline's.

use pairproof_canon::json;
use pairproof_stats::Loss;

use super::figures::{CHATS, LONG_TEXT};
use super::records::Records;
use crate::Sides;
use crate::assessment::{Check, MetricScores};
use crate::captured::Record;
use crate::differences::{CauseKind, OWN_TOKENS, template};
use crate::metrics::USUAL_MARGIN;
use crate::metrics::kl::DivergenceFigures;

pub(super) fn on_text(records: &Records<'_>) -> Option<Check> {
    let is_templates = has_other_template(records);
    let members = records.of_group(|it| it != LONG_TEXT && !(it == CHATS && is_templates));
    check(records, CauseKind::Tokenizer, members)
}

/// Under another template, a chat's other tokens are the template's doing.
pub(super) fn on_chats(records: &Records<'_>) -> Option<Check> {
    let members = records.of_group(|it| it == CHATS && has_other_template(records));
    check(records, CauseKind::Template, members)
}

fn has_other_template(records: &Records<'_>) -> bool {
    records.models.and_then(template::other_text).is_some()
}

fn check(records: &Records<'_>, kind: CauseKind, mut members: Vec<usize>) -> Option<Check> {
    let differs = |at: &usize| records.figures[*at].subject.retokenized;
    members.iter().copied().find(differs)?;
    let metric = match records.is_distance() {
        true => MetricScores {
            unit: "nats_per_utf8_byte".to_owned(),
            ..MetricScores::new(
                "nll",
                Loss::RelativeRise,
                USUAL_MARGIN / 100.0,
                records.scores(|at| own_cost(records, at)).0,
            )
        },
        false => {
            members.retain(differs);
            records.metric.clone()
        }
    };
    let mut scopes = records.by_group(members);
    scopes.retain(|scope| scope.members.iter().any(differs));
    Some(Check { kind, metric, scopes })
}

/// The baseline's NLL per byte, and the same with what the subject's own tokens add to its loss. What its
/// weights lose on the baseline's tokens is left out.
fn own_cost(records: &Records<'_>, at: usize) -> Option<Sides<f64>> {
    let pair = records.pairs[at];
    let bytes = pair.baseline.expected.as_str()?.len() as f64;
    let lent =
        pair.map(|it| DivergenceFigures::of(it).ok().map(|it| -it.logprob_sum / bytes)).both()?;
    let own = |record: &Record| json::convert::<f64>(record.context.get(OWN_TOKENS)?).ok();
    let added = pair
        .map(own)
        .both()
        .map_or(0.0, |own| (own.subject - own.baseline) - (lent.subject - lent.baseline));
    Some(Sides { baseline: lent.baseline, subject: (lent.baseline + added).max(0.0) })
}
