//! Which metrics the caller chose, and what they said of each.

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Result, bail, ensure};

use super::CompareOptions;
use crate::Direction;

/// In accuracy points, or per cent of a loss.
pub(super) const DEFAULT_MARGIN: f64 = 2.0;

pub(super) struct Judging {
    /// Empty if the caller chose none.
    pub(super) metrics: Vec<String>,
    pub(super) margin: PerMetric<f64>,
    pub(super) direction: PerMetric<Direction>,
    pub(super) scale: PerMetric<[f64; 2]>,
}

/// A flag's value for all metrics, and its values for single ones.
pub(super) struct PerMetric<T> {
    flag: &'static str,
    pub(super) for_all: Option<T>,
    by_name: Vec<(String, T)>,
}

impl Judging {
    pub(super) fn of(options: &CompareOptions) -> Result<Self> {
        let mut metrics: Vec<String> = Vec::new();
        for name in options.metric.iter().chain(&options.metrics) {
            metrics.extend((!metrics.contains(name)).then(|| name.clone()));
        }
        let scale = PerMetric::new("--scale", options.scale, &options.scales)?;
        for [low, high] in scale.for_all.iter().chain(scale.by_name.iter().map(|(_, it)| it)) {
            ensure!(
                low < high && (high - low).is_finite(), "`--scale` must rise, and not go from {low} to {high}";
                hint: "write it as `--scale 1..5`, and say which way is better with `--direction`"
            );
        }
        Ok(Self {
            metrics,
            margin: PerMetric::new("--margin", options.margin, &options.margins)?,
            direction: PerMetric::new("--direction", options.direction, &options.directions)?,
            scale,
        })
    }

    /// The margin of a metric whose margin has a default.
    pub(super) fn margin_of(&self, metric: &str) -> f64 {
        self.margin.of(&[metric]).unwrap_or(DEFAULT_MARGIN)
    }

    /// Fails if a flag names none of these metrics, since it would then be ignored.
    pub(super) fn check_names(&self, known: &[String]) -> Result<()> {
        self.margin.check_names(known)?;
        self.direction.check_names(known)?;
        self.scale.check_names(known)
    }
}

impl<T: Copy> PerMetric<T> {
    fn new(flag: &'static str, for_all: Option<T>, by_name: &[(String, T)]) -> Result<Self> {
        for (at, (name, _)) in by_name.iter().enumerate() {
            let is_new = by_name[..at].iter().all(|(other, _)| !other.eq_ignore_ascii_case(name));
            ensure!(is_new, "`{flag}` names {} twice", quoted(name));
        }
        Ok(Self { flag, for_all, by_name: by_name.to_vec() })
    }

    pub(super) fn is_given(&self) -> bool {
        self.for_all.is_some() || !self.by_name.is_empty()
    }

    /// The value for a metric with these names, of which the first is its own.
    pub(super) fn of(&self, names: &[&str]) -> Option<T> {
        self.named(names).or(self.for_all)
    }

    /// The same, if it was given for that metric by name.
    pub(super) fn named(&self, names: &[&str]) -> Option<T> {
        let find = |name: &&str| self.by_name.iter().find(|(it, _)| it.eq_ignore_ascii_case(name));
        names.iter().find_map(find).map(|(_, value)| *value)
    }

    fn check_names(&self, known: &[String]) -> Result<()> {
        let is_known = |name: &str| known.iter().any(|it| it.eq_ignore_ascii_case(name));
        if let Some((name, _)) = self.by_name.iter().find(|(name, _)| !is_known(name)) {
            bail!("`{}` names {}, but the metrics are {}", self.flag, quoted(name), listed(known); hint: "check the name");
        }
        Ok(())
    }
}
