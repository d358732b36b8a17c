//! The values of a flag that takes one for all metrics, or `NAME=VALUE` for one.

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Result, bail, ensure};

/// A flag's value for all metrics, and its values for single ones.
pub(crate) struct PerMetric<T> {
    flag: &'static str,
    pub(crate) for_all: Option<T>,
    by_name: Vec<(String, T)>,
}

impl<T: Copy> PerMetric<T> {
    pub(crate) fn new(
        flag: &'static str,
        for_all: Option<T>,
        by_name: &[(String, T)],
    ) -> Result<Self> {
        for (at, (name, _)) in by_name.iter().enumerate() {
            let is_new = by_name[..at].iter().all(|(other, _)| !other.eq_ignore_ascii_case(name));
            ensure!(is_new, "`{flag}` names {} twice", quoted(name));
        }
        Ok(Self { flag, for_all, by_name: by_name.to_vec() })
    }

    /// The same from values that each may have a name.
    pub(crate) fn of_list(flag: &'static str, given: &[(Option<String>, T)]) -> Result<Self> {
        let mut for_all = given.iter().filter(|(name, _)| name.is_none()).map(|(_, value)| *value);
        let by_name =
            Vec::from_iter(given.iter().filter_map(|(name, value)| Some((name.clone()?, *value))));
        let first = for_all.next();
        ensure!(
            for_all.next().is_none(), "`{flag}` is given twice for all metrics";
            hint: "name the metric of each, as in `{flag} NAME=VALUE`"
        );
        Self::new(flag, first, &by_name)
    }

    pub(crate) fn is_given(&self) -> bool {
        self.for_all.is_some() || !self.by_name.is_empty()
    }

    /// The value for a metric with these names, of which the first is its own.
    pub(crate) fn of(&self, names: &[&str]) -> Option<T> {
        self.named(names).or(self.for_all)
    }

    /// The same, if it was given for that metric by name.
    pub(crate) fn named(&self, names: &[&str]) -> Option<T> {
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
