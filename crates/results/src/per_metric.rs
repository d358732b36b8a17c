//! The values of a flag that takes one for all metrics, or `NAME=VALUE` for one.

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Result, bail, ensure};

/// A flag's value for all metrics, and its values for single ones.
#[derive(Clone, Debug)]
pub struct PerMetric<T> {
    flag: &'static str,
    /// The value that was given without a name.
    pub for_all: Option<T>,
    by_name: Vec<(String, T)>,
}

impl<T> Default for PerMetric<T> {
    fn default() -> Self {
        Self { flag: "", for_all: None, by_name: Vec::new() }
    }
}

impl<T: Copy> PerMetric<T> {
    /// Collects a flag's values, each of which may name a metric. Fails if a metric gets two values.
    pub fn new(flag: &'static str, given: &[(Option<String>, T)]) -> Result<Self> {
        let mut all = Self { flag, ..Self::default() };
        for (name, value) in given.iter().cloned() {
            match name {
                Some(name) => {
                    ensure!(
                        all.named(&[&name]).is_none(),
                        "`{flag}` names {} twice",
                        quoted(&name)
                    );
                    all.by_name.push((name, value));
                }
                None => ensure!(
                    all.for_all.replace(value).is_none(), "`{flag}` is given twice for all metrics";
                    hint: "name the metric of each, as in `{flag} NAME=VALUE`"
                ),
            }
        }
        Ok(all)
    }

    /// Every value that was given.
    pub fn values(&self) -> impl Iterator<Item = T> {
        self.for_all.into_iter().chain(self.by_name.iter().map(|(_, value)| *value))
    }

    /// Whether the flag was given at all.
    pub fn is_given(&self) -> bool {
        self.for_all.is_some() || !self.by_name.is_empty()
    }

    /// The value for a metric, by its own name (first in `names`) or an alias, or else the value for all.
    pub fn of(&self, names: &[&str]) -> Option<T> {
        self.named(names).or(self.for_all)
    }

    /// The value that was given for a metric by one of its names.
    pub fn named(&self, names: &[&str]) -> Option<T> {
        let find = |name: &&str| self.by_name.iter().find(|(it, _)| it.eq_ignore_ascii_case(name));
        names.iter().find_map(find).map(|(_, value)| *value)
    }

    pub(crate) fn check_names(&self, known: &[String]) -> Result<()> {
        let is_known = |name: &str| known.iter().any(|it| it.eq_ignore_ascii_case(name));
        if let Some((name, _)) = self.by_name.iter().find(|(name, _)| !is_known(name)) {
            bail!("`{}` names {}, but the metrics are {}", self.flag, quoted(name), listed(known); hint: "check the name");
        }
        Ok(())
    }
}
