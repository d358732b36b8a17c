//! A tool's group of tasks, as one task.

use std::collections::BTreeMap;

/// Tasks that a tool reports together.
#[derive(Clone, Debug)]
pub struct Group {
    /// The group's name.
    pub name: String,
    /// The tasks and groups directly within the group.
    pub members: Vec<String>,
    /// Whether the tool only lists the members together, and gives no figure for all.
    pub is_only_a_list: bool,
    /// The tool's figures, by metric.
    pub(crate) totals: BTreeMap<String, f64>,
    /// The metrics in whose figure each task counts the same, whatever its size.
    pub(crate) by_task: Vec<String>,
}

impl Group {
    /// The names of all groups and tasks beneath this group, looking up subgroups in `groups`.
    pub fn beneath<'a>(&'a self, groups: &'a [Self]) -> Vec<&'a str> {
        let mut found: Vec<&str> = vec![&self.name];
        let mut next = 0;
        while let Some(&name) = found.get(next) {
            for member in groups.iter().filter(|it| it.name == name).flat_map(|it| &it.members) {
                found.extend((!found.contains(&&**member)).then_some(&**member));
            }
            next += 1;
        }
        found.split_off(1)
    }

    /// A copy of the group without its figures, for a run that gives none.
    #[must_use]
    pub fn without_totals(&self) -> Self {
        Self { totals: BTreeMap::new(), ..self.clone() }
    }
}
