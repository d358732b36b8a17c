//! Matching the sides' tasks, and pooling the tasks of a group.

use std::collections::BTreeMap;
use std::path::Path;

use pairproof_canon::json::Map;
use pairproof_canon::text::{counted, listed, quoted};
use pairproof_canon::{Result, bail, ensure};
use pairproof_evidence::assessment::MAX_MEMBERS;
use pairproof_evidence::captured::{MAX_RECORDS, Waiver};
use pairproof_evidence::{Side, Sides};
use pairproof_import::{Column, Group, Results};

use crate::columns::{self, is_table};
use crate::terms::{CommonNotes, Terms};
use crate::unseen;

/// Pairs the sides' tasks. A pooled group counts as one task.
pub(crate) fn pair(
    read: Sides<Vec<Results>>,
    terms: &Terms<'_>,
    shared: &mut CommonNotes,
) -> Result<Vec<Sides<Results>>> {
    let omissions = read.baseline.iter().chain(&read.subject).flat_map(|it| it.omissions.clone());
    shared.omissions.extend(omissions);
    shared.omissions.sort();
    shared.omissions.dedup();
    let counts = Sides::new(|side| read[side].len());
    let mut tasks = match_tasks(read, terms, &mut shared.omissions)?;
    let has_left_out = tasks.len() < counts.baseline.max(counts.subject);
    shared.waived.extend(has_left_out.then_some(Waiver::Unpaired));
    let is_wanted = |total: &&Column| {
        let is_chosen = |name: &String| total.aliases.contains(name);
        !terms.has_chosen_metrics() || terms.judging.metrics.iter().any(is_chosen)
    };
    let totals: Sides<Vec<Column>> = Sides::new(|side| {
        let all = tasks.iter().flat_map(|task| &task[side].totals_of_other_tasks).filter(is_wanted);
        let by_name: BTreeMap<_, _> = all.map(|total| (&total.name, total)).collect();
        by_name.into_values().cloned().collect()
    });
    let advice = "A pass needs its samples file, or other tasks chosen with `--task`.";
    shared.obstacles.extend(unseen::in_totals(
        Sides::new(|side| &*totals[side]),
        terms.judging,
        advice,
    ));
    keep_those_with_a_metric(&mut tasks, terms, &mut shared.omissions)?;
    pool_groups(tasks, terms, &mut shared.omissions)
}

/// If the results are a group, each of its subgroups with the names of everything beneath that subgroup.
pub(crate) fn subgroups(results: &Results) -> Map<Vec<String>> {
    let groups = &results.groups;
    let own = groups.iter().find(|group| Some(&group.name) == results.task.as_ref());
    let within = own.map(|group| group.beneath(groups)).unwrap_or_default();
    let subgroups = groups.iter().filter(|group| within.contains(&&*group.name));
    let beneath = |group: &Group| group.beneath(groups).into_iter().map(str::to_owned).collect();
    subgroups.map(|group| (&*group.name, beneath(group))).collect()
}

fn match_tasks(
    mut all: Sides<Vec<Results>>,
    terms: &Terms<'_>,
    omissions: &mut Vec<String>,
) -> Result<Vec<Sides<Results>>> {
    let found = &terms.input.found;
    // Two single tasks always match, since a renamed file loses its task name. Pairing checks the records.
    let is_one = all.baseline.len() == 1 && all.subject.len() == 1;
    let is_same = |one: &Results, other: &Results| is_one || one.task == other.task;
    for side in Side::BOTH {
        let is_alone = |own: &&Results| !all[side.other()].iter().any(|other| is_same(own, other));
        // Use only file names, because the evidence must hold no local path.
        let file = |it: &Results| {
            Path::new(&it.origin).file_name().unwrap_or_default().display().to_string()
        };
        let alone = Vec::from_iter(
            all[side].iter().filter(is_alone).map(|it| it.task.clone().unwrap_or_else(|| file(it))),
        );
        let count = counted(alone.len(), "task");
        ensure!(
            alone.is_empty() || terms.input.intersect,
            "{} has {count} that {} lacks: {}", found[side].origin, found[side.other()].origin, listed(&alone);
            hint: "choose with `--task`, or compare those that both have with `--intersect`"
        );
        omissions.extend((!alone.is_empty()).then(|| {
            format!("`--intersect` left out {count} that only the {side} has: {}.", listed(&alone))
        }));
    }
    let mut tasks = Vec::new();
    for baseline in all.baseline {
        let at = all.subject.iter().position(|subject| is_same(&baseline, subject));
        tasks.extend(at.map(|at| Sides { baseline, subject: all.subject.remove(at) }));
    }
    ensure!(!tasks.is_empty(), "the sides have no task in common");
    Ok(tasks)
}

/// Leaves out the tasks that have none of the chosen metrics.
fn keep_those_with_a_metric(
    tasks: &mut Vec<Sides<Results>>,
    terms: &Terms<'_>,
    omissions: &mut Vec<String>,
) -> Result<()> {
    let chosen = &terms.judging.metrics;
    if chosen.is_empty() || is_table(&tasks[0].baseline) {
        return Ok(());
    }
    let has = |task: &Sides<Results>, name: &str| {
        terms.judging.is_judged(name)
            || task.baseline.columns.iter().any(|column| columns::names(column).contains(&name))
    };
    let has_any = |task: &Sides<Results>| chosen.iter().any(|name| has(task, name));
    let without = tasks.iter().filter(|task| !has_any(task));
    let without: Vec<String> = without.filter_map(|task| task.baseline.task.clone()).collect();
    let named: Vec<_> = without.iter().filter(|task| terms.input.tasks.contains(task)).collect();
    ensure!(
        named.is_empty() || tasks.len() == 1, "there is no metric {} in {}", listed(chosen), listed(&named);
        hint: "check `--task` and `--metric`"
    );
    if let Some(name) = chosen.iter().find(|name| !tasks.iter().any(|task| has(task, name))) {
        if let [only] = &tasks[..] {
            return Err(columns::no_such_metric(&only.baseline, name).with_hint("check `--metric`"));
        }
        let columns = tasks.iter().flat_map(|task| &task.baseline.columns);
        let known: std::collections::BTreeSet<_> = columns.map(|column| &column.name).collect();
        bail!("no task has a metric {}; the metrics are {}", quoted(name), listed(known); hint: "check `--metric`");
    }
    omissions.extend((!without.is_empty()).then(|| {
        format!(
            "`--metric` left out {} without it: {}.",
            counted(without.len(), "task"),
            listed(&without)
        )
    }));
    tasks.retain(has_any);
    Ok(())
}

/// Pools each outermost group that can be pooled. A task that `--task` names also stays by itself.
fn pool_groups(
    tasks: Vec<Sides<Results>>,
    terms: &Terms<'_>,
    omissions: &mut Vec<String>,
) -> Result<Vec<Sides<Results>>> {
    let mut groups: Vec<Group> = Vec::new();
    for group in tasks.iter().flat_map(|task| task.baseline.groups.iter()) {
        groups.extend(groups.iter().all(|it| it.name != group.name).then(|| group.clone()));
    }
    let named = &terms.input.tasks;
    let is_outermost = |group: &&Group| match named.is_empty() {
        true => groups.iter().all(|other| !other.members.contains(&group.name)),
        false => named.contains(&group.name),
    };
    let name_of = |task: &Sides<Results>| task.baseline.task.clone().unwrap_or_default();
    let mut open: Vec<&Group> = groups.iter().filter(is_outermost).collect();
    let (mut pooled, mut is_pooled, mut next) = (Vec::new(), vec![false; tasks.len()], 0);
    while let Some(&group) = open.get(next) {
        next += 1;
        let beneath = group.beneath(&groups);
        let places = (0..tasks.len()).filter(|at| beneath.contains(&&*name_of(&tasks[*at])));
        let places: Vec<usize> = places.collect();
        let members: Vec<&Results> = places.iter().map(|at| &tasks[*at].baseline).collect();
        // A samples file that was named alone is its own task.
        if members.len() < 2 && !named.contains(&group.name) {
            continue;
        }
        if let Some(reason) = why_not_pooled(group, &members) {
            omissions.push(format!(
                "The tasks of {} are not pooled, since {reason}.",
                quoted(&group.name)
            ));
            let is_new = |it: &&Group| open.iter().all(|other| other.name != it.name);
            let within = groups.iter().filter(|it| group.members.contains(&it.name));
            open.extend(within.filter(is_new).collect::<Vec<_>>());
            continue;
        }
        let theirs = tasks[places[0]].subject.groups.iter().find(|it| it.name == group.name);
        let own = Sides { baseline: group, subject: theirs.unwrap_or(&group.without_totals()) }
            .map(Group::clone);
        pooled.push(Sides::try_new(|side| {
            own[side].pool(&own[side.other()], places.iter().map(|at| &tasks[*at][side]).collect())
        })?);
        places.iter().for_each(|at| is_pooled[*at] = true);
    }
    let alone = tasks.into_iter().zip(is_pooled);
    let alone = alone.filter(|(task, is_pooled)| !is_pooled || named.contains(&name_of(task)));
    Ok(pooled.into_iter().chain(alone.map(|(task, _)| task)).collect())
}

fn why_not_pooled(group: &Group, members: &[&Results]) -> Option<&'static str> {
    let columns = || members.iter().flat_map(|task| &task.columns);
    let lower: Vec<&Column> = columns().filter(|it| it.higher_is_better == Some(false)).collect();
    let is_disputed = |column: &Column| {
        column.higher_is_better == Some(true) && lower.iter().any(|it| it.name == column.name)
    };
    let records: usize = members.iter().map(|task| task.items.len()).sum();
    if members.is_empty() {
        Some("none of them is compared")
    } else if group.is_only_a_list {
        Some("the tool gives no figure for them together")
    } else if records > MAX_RECORDS || members.len() > MAX_MEMBERS {
        Some("they are more than a pack holds")
    } else if columns().any(is_disputed) {
        Some("they differ in which way a metric is better")
    } else {
        None
    }
}
