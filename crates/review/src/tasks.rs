//! The folder that `compare` writes for several tasks: one request root for each.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pairproof_canon::{Context, Result, ensure};
use pairproof_evidence::captured::{DataContext, ImportContext, Run};

/// The file that marks a folder as an unfinished run's. The run keeps it locked while running.
pub const UNFINISHED: &str = ".pairproof-unfinished";
/// The file that marks a folder as holding a comparison for each of several subjects.
pub const SUBJECTS: &str = "subjects.json";
/// The maximum number of tasks in one comparison.
pub const MAX_TASKS: usize = 200;

/// The files or folders that a path argument resolves to: one, or one for each task.
pub enum Parts {
    /// The path itself, or the entry with the wanted name directly inside it.
    One(PathBuf),
    /// Each task's subfolder name, with the path of the wanted entry in that subfolder.
    Several(Vec<(String, PathBuf)>),
}

impl Parts {
    /// Resolves `path` to the files or folders called `name`, such as `evidence`.
    pub fn named(name: &str, path: &Path) -> Result<Self> {
        if !path.is_dir() || path.join("manifest.json").exists() {
            return Ok(Self::One(path.to_owned()));
        }
        if path.join(name).exists() {
            return Ok(Self::One(path.join(name)));
        }
        ensure!(
            !path.join(SUBJECTS).exists(), "{}: it holds several subjects", path.display();
            hint: "name the folder of one of them"
        );
        let mut parts = Vec::new();
        for entry in std::fs::read_dir(path).within(path.display())? {
            let entry = entry?;
            let part = entry.path().join(name);
            parts.extend(
                part.exists().then(|| (entry.file_name().to_string_lossy().into_owned(), part)),
            );
            ensure!(parts.len() <= MAX_TASKS, "{}: more than {MAX_TASKS} tasks", path.display());
        }
        ensure!(
            parts.is_empty() || !path.join(UNFINISHED).exists(),
            "{}: its comparison has not finished, so tasks may be missing", path.display();
            hint: "run it again"
        );
        parts.sort();
        Ok(if parts.is_empty() { Self::One(path.to_owned()) } else { Self::Several(parts) })
    }

    /// The path of each part.
    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::One(path) => vec![path],
            Self::Several(parts) => parts.iter().map(|(_, path)| &**path).collect(),
        }
    }
}

/// How many tasks a run's comparison had.
pub fn count(run: &Run) -> usize {
    ImportContext::of(run)
        .map(|it| it.tasks)
        .or_else(|| Some(DataContext::of(run)?.tasks))
        .unwrap_or(1)
}

/// Fails if a comparison `had` more tasks than a folder has different `parts`.
pub fn check_whole(had: usize, parts: impl IntoIterator<Item: Ord>) -> Result<()> {
    let found = BTreeSet::from_iter(parts).len();
    ensure!(
        had <= found, "its comparison had {had} tasks, and this folder has {found}";
        hint: "restore the others, or name one task's own folder"
    );
    Ok(())
}

/// Warns if a comparison `had` more tasks than are `judged` together.
pub(crate) fn warning_on_others(had: usize, judged: usize) -> Option<String> {
    (had > judged).then(|| {
        format!("The comparison had {had} tasks, and this verdict is on {judged} of them.")
    })
}

/// A distinct folder name for each task: the task's name made portable, avoiding the names in `taken`.
pub fn folder_names<'a>(tasks: impl Iterator<Item = &'a str>, taken: &[&str]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for task in tasks {
        let safe = |letter: char| {
            if letter.is_ascii_alphanumeric() || "_-.".contains(letter) { letter } else { '_' }
        };
        let stem: String =
            task.trim_start_matches(['.', '-']).chars().take(100).map(safe).collect();
        let is_free = |name: &String| {
            !name.is_empty()
                && names
                    .iter()
                    .map(String::as_str)
                    .chain(taken.iter().copied())
                    .all(|it| !it.eq_ignore_ascii_case(name))
        };
        let name = [stem.clone()]
            .into_iter()
            .chain((2_u32..).map(|number| format!("{stem}_{number}")))
            .find(is_free);
        names.extend(name);
    }
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_task_gets_a_safe_folder_of_its_own() {
        let tasks = ["gsm8k", "GSM8K", "../a/b", "evidence", ".."];
        assert_eq!(
            super::folder_names(tasks.into_iter(), &["evidence"]),
            ["gsm8k", "GSM8K_2", "_a_b", "evidence_2", "_2"]
        );
    }
}
