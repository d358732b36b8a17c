//! What could explain a loss, the likeliest first. Several checks often fail together, so their order rests
//! on what else is and is not hurt.

use pairproof_canon::text::{counted, grouped, quoted};
use pairproof_stats::Loss;

use super::figures::{CHATS, CheckupFigures, GROUP, LONG_TEXT, POSITION};
use super::{cache, ending, recall};
use crate::assessment::{Check, Explanation, MetricScores, Study, Trigger};
use crate::captured::{Pair, Record};
use crate::differences::models::Models;
use crate::differences::{self, Cause, CauseKind, ComparisonFacts, config, template, tokenizer};
use crate::metrics::kl::DivergenceFigures;
use crate::served;
use crate::shown::shown;

/// By how many nats ending a turn must become less likely for that to explain a loss on chats alone.
const NOTABLE_NATS: f64 = 1.0;

/// A study's differences, and then what its rows could show about two models' files or a server.
pub(crate) fn explanations(
    study: &Study,
    pairs: &[Pair<'_>],
    facts: &ComparisonFacts,
) -> Vec<Explanation> {
    let mut found = Vec::from_iter(study.differences.iter().filter(|it| !it.allowed));
    found.sort_by_key(|it| !it.fault);
    let mut found = Vec::from_iter(
        found.into_iter().map(|it| Explanation::new(it.cause.clone(), Trigger::Always)),
    );
    if !facts.probes.is_empty() {
        return [found, served::causes::explanations(study, pairs)].concat();
    }
    let Some(models) = Models::of(facts) else { return found };
    let suspects = Suspects { study, pairs, models };
    // Ruined weights also fail to end a turn, and are then the cause of that.
    let reluctance = differences::ending::will_not_end(models).filter(|_| suspects.is_text_hurt());
    let later = Vec::from_iter(
        found.extract_if(.., |it| reluctance.as_ref().is_some_and(|own| own.cause == it.cause)),
    );
    [found, suspects.in_order(), later].concat()
}

struct Suspects<'a> {
    study: &'a Study,
    pairs: &'a [Pair<'a>],
    models: Models<'a>,
}

impl Suspects<'_> {
    fn in_order(&self) -> Vec<Explanation> {
        let (models, metric) = (self.models, &self.study.metrics[0]);
        let by_any = |cause| Explanation::new(cause, Trigger::AnyRow);
        let by_own = |cause: Cause| Explanation::new(cause.clone(), Trigger::Check(cause.kind));
        let setting = config::suspect(models).map(by_any);
        let has_equal_weights = models.facts.has_equal_weights;
        // Between equal weights, a cache explains any loss, and most of all one that grows with the context.
        if has_equal_weights && setting.is_none() && cache::cause(models.facts, "").is_some() {
            return vec![by_any(self.weights())];
        }
        if self.study.checkup.is_none() {
            let setting = setting.filter(|_| has_equal_weights);
            let weights = (setting.is_none() && !has_equal_weights).then(|| by_any(self.weights()));
            return setting.into_iter().chain(weights).collect();
        }
        let on_text = self.loss_on_text();
        let context = self.check(CauseKind::Context);
        let grows = context
            .is_some_and(|it| loss(&it.metric, &it.scopes[0].members) > on_text.max(metric.margin));
        // Under NLL a tokenizer's harm is not measured apart, and shows only against the other records.
        let retokenized = self.check(CauseKind::Tokenizer);
        let is_apart = |check: &&Check| {
            let others = self.records(|it| is_text(it) && !CheckupFigures::of(it).retokenized);
            metric.loss == Loss::Distance
                || loss(&check.metric, &check.scopes[0].members) > 2.0 * loss(metric, &others)
        };
        let is_text_sound = !self.is_text_hurt();
        let template = template::other_text(models).map(by_own);
        let nats =
            models.both(|it| it.ending_nats).filter(|it| it.subject > it.baseline + NOTABLE_NATS);
        let reluctance = nats.map(|it| by_any(differences::ending::reluctance(models, it.subject)));
        let (tokens, position) =
            (retokenized.map(|it| by_own(self.tokens(it))), self.position().map(by_own));
        let ordered = [
            setting.clone().filter(|_| has_equal_weights || grows),
            tokens.filter(|_| retokenized.filter(is_apart).is_some()),
            template.clone().filter(|_| is_text_sound),
            reluctance.filter(|_| is_text_sound && self.is_hurt(|group| group == CHATS)),
            position.clone().filter(|_| grows),
            Some(by_own(self.weights())),
            // Weights that are worse on short texts explain these too.
            position.filter(|_| is_text_sound),
            self.unfinished().filter(|_| is_text_sound).map(by_own),
            template,
            Some(Explanation::new(self.weights(), Trigger::NoOther)),
        ];
        ordered.into_iter().flatten().collect()
    }

    fn check(&self, kind: CauseKind) -> Option<&Check> {
        self.study.checks.iter().find(|check| check.kind == kind)
    }

    fn records(&self, is_wanted: impl Fn(&Record) -> bool) -> Vec<usize> {
        (0..self.pairs.len()).filter(|at| is_wanted(self.pairs[*at].subject)).collect()
    }

    fn loss_on_text(&self) -> f64 {
        loss(&self.study.metrics[0], &self.records(is_text))
    }

    fn is_text_hurt(&self) -> bool {
        self.is_hurt(|group| group != CHATS && group != LONG_TEXT)
    }

    fn is_hurt(&self, is_group: impl Fn(&str) -> bool) -> bool {
        let members = self.records(|it| it.metadata.get(GROUP).is_some_and(|it| is_group(it)));
        loss(&self.study.metrics[0], &members) > self.study.metrics[0].margin
    }

    fn worst(&self, metric: &MetricScores, members: &[usize]) -> Option<usize> {
        let loss = |at: &usize| metric.loss_on(*at).unwrap_or(f64::MIN);
        members.iter().copied().max_by(|a, b| loss(a).total_cmp(&loss(b)))
    }

    fn weights(&self) -> Cause {
        let metric = &self.study.metrics[0];
        let members =
            self.check(CauseKind::Weights).map_or(&self.study.scopes[0], |it| &it.scopes[0]);
        // A native pack has no captured records to quote.
        let worst = self.worst(metric, &members.members).filter(|at| *at < self.pairs.len());
        let example = worst.map(|at| example(metric, self.pairs, at)).unwrap_or_default();
        if let Some(cause) = cache::cause(self.models.facts, &example) {
            return cause;
        }
        let effect = "`pairproof diagnose BASELINE SUBJECT --effect`";
        let (summary, fix) = match self.models {
            models if models.facts.has_equal_weights => (
                "The subject predicts otherwise, although its weights are the baseline's.",
                "Run both sides with one provider and precision, and compare the files that differ.".to_owned(),
            ),
            models if models.is_tuned() => (
                "The subject's weights are worse than the baseline's.",
                format!("Train more gently, check an adapter's `lora_alpha`, or round the weights more finely. On whole models, {effect} names the tensors that cause the loss."),
            ),
            _ => (
                "The subject's weights are too far from the baseline's.",
                format!("Choose a finer quantization. {effect} names the tensors to raise first."),
            ),
        };
        Cause::new(CauseKind::Weights, summary.to_owned(), example, fix)
    }

    fn tokens(&self, check: &Check) -> Cause {
        let count = self.records(|it| CheckupFigures::of(it).retokenized).len();
        let summary = format!(
            "The subject splits {} of {} into other tokens, and predicts them worse that way.",
            grouped(count),
            counted(self.pairs.len(), "record")
        );
        let example = self.worst(&check.metric, &check.scopes[0].members).map(|at| {
            let text = self.pairs[at].subject.expected.as_str().unwrap_or_default();
            format!(
                "Its NLL is {:.0}% worse on {}.",
                100.0 * loss(&check.metric, &[at]),
                shown(text.trim_start())
            )
        });
        tokenizer::cause(self.models, summary, example.unwrap_or_default())
    }

    fn position(&self) -> Option<Cause> {
        let mut checks = self.study.checks.iter().filter(|it| it.kind == CauseKind::Context);
        let is_past = |it: &&Check| {
            it.scopes.iter().any(|scope| loss(&it.metric, &scope.members) > it.metric.margin)
        };
        let check = checks.find(is_past)?;
        let at = self.worst(&check.metric, &check.scopes[0].members)?;
        let (summary, example) = match check.metric.scores[at]? {
            scores if check.metric.name == recall::NAME => (
                "The subject recalls less of a long text.",
                format!(
                    "It gives each digit of an earlier code a probability of {:.2}, and the baseline {:.2}.",
                    scores.subject, scores.baseline
                ),
            ),
            _ => {
                let position =
                    self.pairs[at].subject.metadata.get(POSITION)?.parse().map(grouped).ok()?;
                let example = format!(
                    "Near token {position}: {}",
                    example(&self.study.metrics[0], self.pairs, at)
                );
                ("The subject is worse far into a long text than on short ones.", example)
            }
        };
        let fix = match self.models.is_tuned() {
            true => "Train on some long texts too, and check the rotary settings in `config.json`.",
            false => {
                "Check the rotary settings and any sliding window, and keep the attention's tensors in a finer type."
            }
        };
        Some(Cause::new(CauseKind::Context, summary.to_owned(), example, fix.to_owned()))
    }

    fn unfinished(&self) -> Option<Cause> {
        let check = self.study.checks.iter().find(|it| it.metric.name == ending::NAME)?;
        let answer = CheckupFigures::of(
            self.pairs[self.worst(&check.metric, &check.scopes[0].members)?].subject,
        )
        .answer?;
        let text = answer.thinking + &answer.text;
        let start = text.char_indices().nth_back(80).map_or(0, |(at, _)| at);
        Some(Cause::new(
            CauseKind::Ending,
            "Fewer of the subject's answers finish: they run on, loop or stay empty.".to_owned(),
            format!("One ends with {}.", shown(&text[start..])),
            "Check the subject's end tokens, and keep its output layer as the baseline has it."
                .to_owned(),
        ))
    }
}

/// How the sides differ on one record, in a sentence.
pub(crate) fn example(metric: &MetricScores, pairs: &[Pair<'_>], at: usize) -> String {
    let record = pairs[at].subject;
    let worst = DivergenceFigures::of(record).map(|it| it.worst).unwrap_or_default();
    // A token may be only part of a character.
    let is_whole = |text: &&String| !text.is_empty() && !text.contains('\u{fffd}');
    let mut readable = worst.iter().filter(|it| [&it.text, &it.baseline].iter().all(is_whole));
    let first = readable.find_map(|it| Some((it, it.subject.as_ref().filter(is_whole)?)));
    match (first, metric.scores[at]) {
        (Some((token, other)), _) => format!(
            "After {} the baseline predicts {}, and the subject {}.",
            shown(&token.text),
            shown(&token.baseline),
            shown(other)
        ),
        (None, scores) => {
            let scores = scores.unwrap_or_default();
            let (id, name) = (quoted(&record.id), quoted(&metric.name));
            format!(
                "On the record {id}, {name} went from {:.3} to {:.3}.",
                scores.baseline, scores.subject
            )
        }
    }
}

fn is_text(record: &Record) -> bool {
    record.metadata.get(GROUP).is_some_and(|group| group != CHATS && group != LONG_TEXT)
}

/// The mean loss on some records, in the unit of the metric's margin. No records lose nothing.
fn loss(metric: &MetricScores, members: &[usize]) -> f64 {
    let scores = || members.iter().filter_map(|at| metric.scores[*at]);
    let lost: f64 = scores().map(|it| metric.loss.between(it.baseline, it.subject)).sum();
    let base: f64 =
        scores().map(|it| if metric.loss == Loss::RelativeRise { it.baseline } else { 1.0 }).sum();
    if base > 0.0 { lost / base } else { 0.0 }
}
