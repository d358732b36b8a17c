//! The flags that say how a comparison is judged. Most take a value for all metrics, or `NAME=VALUE` for one.

use pairproof_canon::Result;
use pairproof_engine::{
    AnchorsOptions, CompareOptions, Descriptor, DifferenceKind, Direction, PerMetric,
};

#[derive(Debug, clap::Args)]
pub(super) struct JudgingFlags {
    #[arg(long, value_name = "NAME", help = metric_help(), help_heading = "Scoring")]
    metric: Vec<String>,
    #[arg(long, value_name = "POINTS", value_parser = margin, help = margin_help(), help_heading = "Scoring", allow_negative_numbers = true)]
    margin: Vec<ForMetric<f64>>,
    /// For results: which way is better, higher or lower; NAME=WAY is for one metric
    #[arg(long, value_name = "WAY", value_parser = direction, help_heading = "Scoring")]
    direction: Vec<ForMetric<Direction>>,
    /// For results: the range that scores can take, such as 1..5; NAME=LOW..HIGH is for one metric
    #[arg(long, value_name = "LOW..HIGH", value_parser = scale, help_heading = "Scoring", allow_hyphen_values = true)]
    scale: Vec<ForMetric<[f64; 2]>>,
    /// Accept a difference between the sides that blocks a pass: context, ending, model, reasoning, sampling, template or tokenizer. A reviewer sees it; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',', help_heading = "Scoring")]
    allow: Vec<DifferenceKind>,
}

/// The flags of `anchors` that accept what a signer chose.
#[derive(Debug, clap::Args)]
pub(super) struct BarFlags {
    /// The widest margin that you accept, in the unit of compare's --margin [default: the usual one]; NAME=VALUE is for one metric
    #[arg(long, value_name = "POINTS", value_parser = margin, allow_negative_numbers = true)]
    margin: Vec<ForMetric<f64>>,
    /// Which way is better, where neither the log nor the metric's name says; NAME=WAY is for one metric
    #[arg(long, value_name = "WAY", value_parser = direction)]
    direction: Vec<ForMetric<Direction>>,
    /// Accept a check that the signer waived: a kind of compare's --allow, or clusters, columns, errors, prompt-change, scorer-change or unpaired; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    allow: Vec<String>,
}

impl BarFlags {
    pub(super) fn apply(self, options: &mut AnchorsOptions) -> Result<()> {
        options.margin = PerMetric::new("--margin", self.margin)?;
        options.direction = PerMetric::new("--direction", self.direction)?;
        options.allow = self.allow;
        Ok(())
    }
}

/// A value, with the name of its metric unless it is for all.
type ForMetric<T> = (Option<String>, T);

impl JudgingFlags {
    pub(super) fn apply(self, options: &mut CompareOptions) -> Result<()> {
        options.metrics = self.metric;
        options.allow = self.allow;
        options.margin = PerMetric::new("--margin", self.margin)?;
        options.direction = PerMetric::new("--direction", self.direction)?;
        options.scale = PerMetric::new("--scale", self.scale)?;
        Ok(())
    }
}

fn metric_help() -> String {
    format!(
        "{} [default: what the data calls for]; for results, a column or the tool's name for one [default: all]; may be repeated",
        Descriptor::names()
    )
}

fn margin_help() -> String {
    format!(
        "How much worse the subject may be: in points, in per cent of a loss, or outside 0 to 1 in the scores' own unit [default: {}]; NAME=VALUE is for one metric",
        Descriptor::usual_margins()
    )
}

fn margin(text: &str) -> Result<ForMetric<f64>, &'static str> {
    for_metric(text, |value| value.parse().ok()).ok_or("write a number, or NAME=NUMBER")
}

fn direction(text: &str) -> Result<ForMetric<Direction>, &'static str> {
    let way = |value: &str| match value {
        "higher" => Some(Direction::Higher),
        "lower" => Some(Direction::Lower),
        _ => None,
    };
    for_metric(text, way).ok_or("write higher or lower, or NAME=higher or NAME=lower")
}

fn scale(text: &str) -> Result<ForMetric<[f64; 2]>, &'static str> {
    let range = |value: &str| {
        let (low, high) = value.split_once("..").filter(|_| !value.contains("..."))?;
        Some([low.parse().ok()?, high.parse().ok()?])
    };
    for_metric(text, range).ok_or("write LOW..HIGH, such as 1..5, or NAME=LOW..HIGH")
}

fn for_metric<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<ForMetric<T>> {
    let (name, value) =
        text.rsplit_once('=').map_or((None, text), |(name, value)| (Some(name), value));
    Some((name.map(str::to_owned), parse(value)?))
}
