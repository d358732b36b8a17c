//! Scores and answers that the format has no kind for. They are signed as `recorded` scores and as
//! plain outputs, beside all that they follow from, so that Pairproof's verifier derives them again.

mod agreement;
mod choices;
mod contains;
mod divergence;
mod extract;
mod numbers;
mod replay;
mod unspaced;

use pairproof_canon::json::{Map, Value};
use pairproof_canon::{Result, ensure};

pub use self::agreement::{Agreed, Parting};
pub use self::choices::{Answered, Choices, Ranking};
pub use self::divergence::{Diverged, DivergedToken, Quantiles};
pub use self::extract::{Edition, Extract};
pub(crate) use self::replay::replay;
pub use self::replay::{RAW_EXPECTED, RAW_OUTPUT, RAW_SAMPLES, SAMPLES, SAMPLES_CUT_OFF, rule_of};
pub use self::unspaced::has_unspaced;
use crate::captured::{Direction, Metric, Provenance, Record, ScoreSource, Source};
use crate::scorer::{Normalizer, Scorer};

/// The provenance of derived scores. The version changes whenever a score could.
const SOURCE: (&str, &str) = ("pairproof/derived", "1");
/// The version of [`Derived::WordF1`]. In the first, `token_f1` is [`Derived::AnyOf`].
const WORD_F1_VERSION: &str = "2";
const TOKEN_F1: &str = "token_f1";

/// A way to derive a score from a record.
#[derive(Clone, Debug)]
pub enum Derived {
    /// Whether the choice that ranks first is the right one.
    Choice(Ranking),
    /// KL(baseline ‖ subject), in nats a token.
    Divergence,
    /// The share of the subject's tokens that the baseline would have chosen too.
    Agreement,
    /// Whether the output holds an accepted answer as whole words.
    Contains,
    /// The best score against any accepted answer. To a scorer of JSON, a list is one answer.
    AnyOf(Scorer),
    /// The same for token F1, where each letter of a script without spaces is a word.
    WordF1(Scorer),
}

impl Derived {
    /// The one of this name. A built-in scorer has its usual configuration.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "acc" => Self::Choice(Ranking::Sum),
            "acc_norm" => Self::Choice(Ranking::PerCharacter),
            Agreed::NAME => Self::Agreement,
            "contains" => Self::Contains,
            "kl" => Self::Divergence,
            _ => Self::AnyOf(Scorer::configure(name, &usual_configuration(name)).ok()?),
        })
    }

    /// How a policy's metric is derived, if it is.
    pub fn of(metric: &Metric) -> Option<Self> {
        let ScoreSource::Recorded { key, provenance } = metric.score_source().ok()? else {
            return None;
        };
        let named = Self::named(key)?;
        let mut versions = [named.clone(), named.for_any_script(key)].into_iter();
        versions.find(|it| it.provenance().is_ok_and(|own| own == *provenance))
    }

    /// Makes the metric of this name fit for scripts without spaces, which only `token_f1` is not.
    pub fn for_any_script(self, name: &str) -> Self {
        match self {
            Self::AnyOf(scorer) if name == TOKEN_F1 => Self::WordF1(scorer),
            other => other,
        }
    }

    /// Its entry in a policy, under the name that it is known by.
    pub fn metric(&self, name: &str, margin: f64) -> Result<Metric> {
        let better =
            if matches!(self, Self::Divergence) { Direction::Lower } else { Direction::Higher };
        Metric::recorded(name.parse()?, self.provenance()?, better, margin)
    }

    fn provenance(&self) -> Result<Provenance> {
        let version = if matches!(self, Self::WordF1(_)) { WORD_F1_VERSION } else { SOURCE.1 };
        let source = Source { name: SOURCE.0.parse()?, version: version.parse()? };
        let unit = if matches!(self, Self::Divergence) { Diverged::UNIT } else { "score" };
        Ok(Provenance::external(source, unit.parse()?))
    }

    /// Whether every score is 0 or 1.
    pub fn is_binary(&self) -> bool {
        match self {
            Self::AnyOf(scorer) => scorer.is_binary(),
            Self::Divergence | Self::Agreement | Self::WordF1(_) => false,
            Self::Choice(_) | Self::Contains => true,
        }
    }

    /// A record's score, unless it has no result.
    pub fn score(&self, record: &Record) -> Result<Option<f64>> {
        match self {
            _ if record.error.is_some() => Ok(None),
            Self::Choice(ranking) => {
                Answered::of(record).map(|it| Some(f64::from(it.pick(*ranking) == it.right)))
            }
            Self::Divergence => Diverged::of(record).map(|it| Some(it.score())),
            Self::Agreement => Agreed::of(record).map(|it| Some(it.score())),
            _ if let Some(Value::Array(samples)) = record.context.get(SAMPLES) => {
                ensure!(
                    samples.first() == Some(&record.output),
                    "`output` is not the first of `{SAMPLES}`"
                );
                let scores = samples.iter().map(|it| self.score_output(&record.expected, it));
                Ok(Some(scores.sum::<Result<f64>>()? / samples.len() as f64))
            }
            _ if record.output == Value::Null => Ok(None),
            _ => self.score_output(&record.expected, &record.output).map(Some),
        }
    }

    /// An output's score. An unusable expected value is an error.
    pub fn score_output(&self, expected: &Value, output: &Value) -> Result<f64> {
        let accepted = match (self, expected) {
            (Self::AnyOf(Scorer::JsonExact | Scorer::JsonFields(_)), _) => {
                std::slice::from_ref(expected)
            }
            (_, Value::Array(all)) => all,
            (_, one) => std::slice::from_ref(one),
        };
        ensure!(!accepted.is_empty(), "the list of expected answers is empty");
        let score = |expected: &Value| match self {
            Self::AnyOf(scorer) => scorer.score(expected, output),
            Self::WordF1(scorer) => {
                scorer.score(&unspaced::spaced(expected), &unspaced::spaced(output))
            }
            Self::Contains => contains::score(expected, output),
            Self::Choice(_) | Self::Divergence | Self::Agreement => {
                pairproof_canon::bail!("this metric scores no output")
            }
        };
        accepted.iter().try_fold(0.0, |best: f64, expected| Ok(best.max(score(expected)?)))
    }
}

/// Makes a record's output the answer in it, and keeps the texts that both answers were taken from.
pub fn extract_into(record: &mut Record, rule: &Extract, raw_expected: Option<&Value>) {
    let is_cut_off = record.is_cut_off();
    let Value::Object(context) = &mut record.context else { return };
    if let Some(raw) = raw_expected.filter(|raw| **raw != record.expected) {
        context.insert(RAW_EXPECTED, raw.clone());
    }
    if let Some(raw) = context.remove(SAMPLES) {
        let cut_off = context.get(SAMPLES_CUT_OFF);
        context.insert(SAMPLES, replay::answers_in(&raw, cut_off, rule));
        context.insert(RAW_SAMPLES, raw);
    }
    let is_cut_off =
        replay::is_sample_cut_off(context.get(SAMPLES_CUT_OFF), 0).unwrap_or(is_cut_off);
    if let Some(answer) = record.output.as_str().map(|raw| rule.answer(raw, is_cut_off)) {
        context.insert(RAW_OUTPUT, std::mem::replace(&mut record.output, Value::String(answer)));
    }
}

/// An output that ends in a line break only if the expected text does. No other white space is ignored.
pub fn with_expected_line_break(output: &str, expected: &Value) -> String {
    let split =
        |text: &str| text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text).len();
    let line_break = expected.as_str().map_or("", |text| &text[split(text)..]);
    match &output[..split(output)] {
        "" => output.to_owned(),
        text => format!("{text}{line_break}"),
    }
}

/// Gives a record each score that these metrics derive from it.
pub fn score_into(record: &mut Record, metrics: &[Metric]) -> Result<()> {
    for (key, derived) in keyed(metrics) {
        if let Some(score) = derived.score(record)? {
            record.scores.insert(key, score.into());
        }
    }
    Ok(())
}

/// What Pairproof writes into a policy for the built-in scorer of this name.
pub fn usual_configuration(name: &str) -> Map {
    let is_normalized = matches!(name, "normalized_match" | "token_f1");
    is_normalized
        .then(|| ("unicode_version", Normalizer::DEFAULT_VERSION.into()))
        .into_iter()
        .collect()
}

fn keyed(metrics: &[Metric]) -> impl Iterator<Item = (&str, Derived)> {
    metrics.iter().filter_map(|metric| match metric.score_source() {
        Ok(ScoreSource::Recorded { key, .. }) => Some((key, Derived::of(metric)?)),
        _ => None,
    })
}
