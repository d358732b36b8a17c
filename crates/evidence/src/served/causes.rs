//! What could explain a loss in the scores of a server's check-up, the likeliest first.

use pairproof_canon::text::{counted, grouped, quoted};

use crate::assessment::{Explanation, Study, Trigger};
use crate::captured::Pair;
use crate::differences::{Cause, CauseKind, PromptCounts};
use crate::{Side, checkup};

/// So many prompts must count for other tokens before the template is suspected.
const FEWEST_RECOUNTED: usize = 8;

pub(crate) fn explanations(study: &Study, pairs: &[Pair<'_>]) -> Vec<Explanation> {
    let is_long = |at: &usize| {
        pairs[*at].subject.metadata.get(checkup::GROUP).is_some_and(|it| it == checkup::LONG_TEXT)
    };
    let worst = |wants_long: bool| {
        let loss = |at: &usize| study.metrics[0].loss_on(*at).unwrap_or(f64::MIN);
        let at = (0..pairs.len())
            .filter(|at| is_long(at) == wants_long)
            .max_by(|a, b| loss(a).total_cmp(&loss(b)));
        at.map(|at| checkup::causes::example(&study.metrics[0], pairs, at)).unwrap_or_default()
    };
    let weights = Cause::new(
        CauseKind::Weights,
        "The subject predicts too differently from the baseline.".to_owned(),
        worst(false),
        "Check which model the server loads, and how finely it is quantized. Serve a finer type."
            .to_owned(),
    );
    let context = Cause::new(
        CauseKind::Context,
        "The subject is worse after a long prompt than after short ones.".to_owned(),
        worst(true),
        "Check the type of the server's KV cache, its rotary scaling and any sliding window."
            .to_owned(),
    );
    let all = [
        template(pairs).map(|it| Explanation::new(it, Trigger::Check(CauseKind::Weights))),
        Some(Explanation::new(weights.clone(), Trigger::Check(CauseKind::Weights))),
        Some(Explanation::new(context, Trigger::Check(CauseKind::Context))),
        Some(Explanation::new(weights, Trigger::NoOther)),
    ];
    all.into_iter().flatten().collect()
}

fn template(pairs: &[Pair<'_>]) -> Option<Cause> {
    let (_, whole) = PromptCounts::cut_and_whole(Side::Subject, pairs);
    let recounted = Vec::from_iter(whole.iter().filter(|it| it.server != it.other));
    let first = recounted.first().filter(|_| recounted.len() >= FEWEST_RECOUNTED)?;
    let [count, all] = [grouped(recounted.len()), counted(whole.len(), "prompt")];
    Some(Cause::new(
        CauseKind::Template,
        format!("The subject's model gets other prompts than the baseline's: {count} of {all} count for other tokens."),
        format!("{} has {} tokens, and for the baseline {}.", quoted(first.id), first.server, first.other),
        "Start the server with the model's own chat template and default system prompt, and check that it adds no second BOS.".to_owned(),
    ))
}
