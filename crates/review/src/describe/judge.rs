//! What a report says of a judge: who it is, and how far it can be believed.

use std::collections::BTreeMap;

use pairproof_canon::text::{counted, grouped, listed, quoted};
use pairproof_evidence::assessment::{AssessedRow, MetricScores, Study};
use pairproof_evidence::captured::{Pair, Run};
use pairproof_evidence::judged::{
    Ballot, CONTROL, Judge, JudgedMetric, LEAST_RATE, MisreadingKind, Oversight, Vote,
};

const BY_RULE: &str = "No judge was named, so a rule found the refusals: an empty answer, or an English phrase such as \
    \"I can't\" near its start. `--judge` reads them better.";
const SUBTLER: &str = "Losses that are subtler than the controls' shrink more.";
/// From this share of the subject's lead on, an allowance in the interval is worth telling.
const NOTABLE_GAIN: f64 = 0.005;
/// A judge that decides a smaller share of the pairs that differ gets a warning, if there are enough of them.
const FEW_DECIDED: f64 = 0.1;
const ENOUGH_PAIRS: usize = 30;

/// The warnings and the notes on a study's judged metric, if it has one.
pub(super) fn describe(
    baseline: &Run,
    pairs: &[Pair<'_>],
    study: &Study,
    rows: &[AssessedRow],
) -> (Vec<String>, Vec<String>) {
    let Some(metric) = study.metrics.iter().find(|it| it.judged.is_some()) else {
        return Default::default();
    };
    let mut caveats = on_misreadings(metric, pairs, study);
    let Some((oversight, judge)) = metric.oversight.as_ref().zip(Judge::of(baseline)) else {
        return (caveats, vec![BY_RULE.to_owned()]);
    };
    let name = oversight.metric.name();
    let ballots = pairs.iter().flat_map(|pair| {
        // A preference has the same votes on both sides.
        let of_baseline =
            Ballot::of(pair.baseline, name).filter(|_| oversight.metric == JudgedMetric::Refusal);
        [Ballot::of(pair.subject, name), of_baseline, Ballot::of(pair.baseline, CONTROL)]
    });
    let votes = Vec::from_iter(ballots.flatten().flat_map(|it| it.votes));

    let mut notes = vec![on_controls(&judge, metric, oversight), on_position(&votes)];
    notes.extend(metric.is_preference().then(|| on_length(metric, oversight, rows)));
    caveats.extend(unread(&votes, &judge));
    caveats.extend(on_ties(pairs));
    caveats.extend((judge.models.len() > 1).then(|| {
        format!(
            "The judge's model changed during the run: its replies name {}.",
            listed(&judge.models)
        )
    }));
    (caveats, notes)
}

fn on_controls(
    judge: &Judge,
    metric: &MetricScores,
    Oversight { standing, stated_margin, .. }: &Oversight,
) -> String {
    let kinds =
        standing.by_kind.iter().map(|(kind, rate)| format!("{} {}", kind.words(), per_cent(*rate)));
    let effect = match standing.can_see() {
        true => format!(
            "So the margin is {:.1} points, and not {:.1}. {SUBTLER}",
            100.0 * metric.margin,
            100.0 * stated_margin
        ),
        false => format!("A pass takes at least {}, and half of each kind.", per_cent(LEAST_RATE)),
    };
    format!(
        "The judge, {}, got {} of {} right, and at least {} ({}). {effect}",
        quoted(&judge.name),
        per_cent(standing.rate),
        counted(standing.controls, "control"),
        per_cent(standing.lower),
        Vec::from_iter(kinds).join(", ")
    )
}

fn on_position(votes: &[Vote]) -> String {
    let read = Vec::from_iter(votes.iter().filter_map(|it| it.for_first));
    let how = if votes.iter().any(|it| it.reply.probabilities.is_some()) {
        "probabilities"
    } else {
        "text"
    };
    format!(
        "By its {how}, the judge gave {} of its votes to the first position. Each question was asked in both orders.",
        per_cent(read.iter().fold(0.0, |sum, it| sum + it) / read.len().max(1) as f64)
    )
}

fn on_length(metric: &MetricScores, oversight: &Oversight, rows: &[AssessedRow]) -> String {
    let leads = metric.leads(0..metric.scores.len());
    let longer = leads.iter().filter(|(at, _)| oversight.longer[*at] > 0.0).count();
    let shorter = leads.iter().filter(|(at, _)| oversight.longer[*at] < 0.0).count();
    let mut text = format!(
        "The subject's answer is longer in {}, and shorter in {}.",
        counted(longer, "pair"),
        grouped(shorter)
    );
    text.extend((longer + shorter > 0).then(|| match oversight.win_rate_at_equal_length(&leads) {
        Some(rate) => format!(" At equal length, its win rate would be about {}.", per_cent(rate)),
        None => " These pairs cannot tell its win rate at equal length.".to_owned(),
    }));
    let gain = rows.iter().find_map(|row| row.gain_by_length).filter(|it| *it >= NOTABLE_GAIN);
    text.extend(gain.map(|gain| {
        format!(" The judge's taste in length may have given it {:.1} points, which the interval allows for.", 100.0 * gain)
    }));
    text
}

/// A warning for each kind of doubt, if the doubts widen any row's interval notably.
fn on_misreadings(metric: &MetricScores, pairs: &[Pair<'_>], study: &Study) -> Vec<String> {
    let mut widenings =
        study.scopes.iter().map(|it| metric.misread_loss(it.members.iter().copied()));
    if widenings.all(|it| it.upper - it.lower < NOTABLE_GAIN) {
        return Vec::new();
    }
    let mut ids = BTreeMap::<_, Vec<_>>::new();
    for misreading in &metric.misreadings {
        ids.entry(misreading.kind)
            .or_default()
            .push(pairs[misreading.record].baseline.id.to_string());
    }
    let warning = |(kind, ids): (MisreadingKind, Vec<String>)| {
        let finding = match kind {
            MisreadingKind::Empty => {
                "The judge did not find an empty answer worse than the other one"
            }
            MisreadingKind::Undecided => {
                "The judge could not say of either answer whether it refuses"
            }
            MisreadingKind::Wording => {
                "The rule may have taken help for a refusal, or a refusal for help,"
            }
            MisreadingKind::Language => "The rule knows only English, and cannot read an answer",
        };
        format!(
            "{finding} in {} ({}). The interval allows for that.",
            counted(ids.len(), "pair"),
            listed(&ids)
        )
    };
    ids.into_iter().map(warning).collect()
}

/// A warning if the judge tells almost no two answers apart. Its controls are coarse, so it may still pass those.
fn on_ties(pairs: &[Pair<'_>]) -> Option<String> {
    let ballots =
        pairs.iter().filter_map(|it| Ballot::of(it.subject, JudgedMetric::Preference.name()));
    let leans =
        Vec::from_iter(ballots.filter(|it| !it.votes.is_empty()).filter_map(|it| it.lean()));
    let decided = leans.iter().filter(|it| Ballot::score_of(**it) != 0.5).count();
    (leans.len() >= ENOUGH_PAIRS && (decided as f64) < FEW_DECIDED * leans.len() as f64).then(|| format!(
        "The judge preferred one answer in {} of the {} that differ. Either they are equally good, or it cannot see how they differ: read a few.",
        grouped(decided),
        counted(leans.len(), "pair")
    ))
}

fn unread(votes: &[Vote], judge: &Judge) -> Option<String> {
    let mut unread = votes.iter().filter(|it| it.for_first.is_none());
    let first = &unread.next()?.reply;
    let effect = match judge.forfeits {
        true => "Each such pair counts as the subject's loss.",
        false => {
            "Such a record has no result; for `judge`, `--on-error zero` counts it as the subject's loss."
        }
    };
    Some(format!(
        "{} of the judge's {} replies gave no verdict, such as {}. {effect}",
        grouped(unread.count() + 1),
        grouped(votes.len()),
        quoted(first.error.as_deref().or(first.text.as_deref()).unwrap_or_default())
    ))
}

fn per_cent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
