//! Which of a data set's files hold a config's split. The Hub's own tools encode both in the paths.

use std::collections::BTreeMap;

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Result, bail, ensure};

/// The data formats, in order of preference for a split that is there in several.
const FORMATS: [&str; 7] = ["parquet", "jsonl", "json", "csv", "tsv", "xlsx", "txt"];
const SPLITS: [&str; 6] = ["test", "validation", "valid", "val", "dev", "train"];

pub(super) fn is_data(path: &str) -> bool {
    let is_other = path.starts_with('.')
        || path.ends_with("dataset_infos.json")
        || path.ends_with("dataset_info.json");
    !is_other && stem_and_format(path).is_some()
}

/// The sorted paths of a file, a `CONFIG/SPLIT`, a split or a config. Fails if `part` is ambiguous.
pub(super) fn choose(paths: &[String], part: &str) -> Result<Vec<String>> {
    if paths.iter().any(|path| path == part) {
        return Ok(vec![part.to_owned()]);
    }
    let mut splits: BTreeMap<(&str, &str), Vec<&String>> = BTreeMap::new();
    paths.iter().for_each(|path| splits.entry(config_and_split(path)).or_default().push(path));
    let name = |(config, split): &(&str, &str)| format!("{config}/{split}");
    let is_meant = |key: &&(&str, &str)| ["", key.0, key.1, &name(key)].contains(&part);
    let key = match splits.keys().filter(is_meant).collect::<Vec<_>>()[..] {
        [only] => only,
        [] if splits.is_empty() => bail!("it has no files of data"),
        [] => {
            bail!("there is no {}; there are {}", quoted(part), listed(splits.keys().map(name)); hint: "end the id in one of them")
        }
        ref several => {
            bail!("it has {}", listed(several.iter().copied().map(name)); hint: "end the id in one of them, as in `/{}`", name(several[0]))
        }
    };
    let format = |path: &str| stem_and_format(path).map(|(_, format)| format);
    let best = splits[key].iter().map(|path| format(path)).min().flatten();
    let mut chosen =
        Vec::from_iter(splits[key].iter().filter(|it| format(it) == best).map(|it| (*it).clone()));
    chosen.sort();
    let count = stem_and_format(&chosen[0]).and_then(|(stem, _)| Some(shard(stem)?.1));
    ensure!(
        count.is_none_or(|count| count == chosen.len()),
        "{} has {} files, and their names say otherwise", quoted(&name(key)), chosen.len();
        hint: "end the id in the path of one file"
    );
    Ok(chosen)
}

fn config_and_split(path: &str) -> (&str, &str) {
    let stem = stem_and_format(path).map_or("", |(stem, _)| stem);
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let (above, last) = folder.rsplit_once('/').unwrap_or(("", folder));
    let is_numbered = stem.bytes().all(|it| it.is_ascii_digit()) && !last.is_empty();
    let (config, split) = match shard(stem) {
        _ if is_numbered || SPLITS.contains(&last) => (above, last),
        Some((split, _)) => (folder, split),
        // Only a word at the end names a split, so `test_easy` and `test_hard` stay apart.
        None => (
            folder,
            stem.rsplit(['-', '_', '.']).next().filter(|it| SPLITS.contains(it)).unwrap_or(stem),
        ),
    };
    (
        if ["", "data"].contains(&config) { "default" } else { config.trim_start_matches("data/") },
        split,
    )
}

/// The split and the number of shards in a name such as `test-00000-of-00002`.
fn shard(stem: &str) -> Option<(&str, usize)> {
    let (start, end) = stem.split_once("-of-")?;
    Some((start.rsplit_once('-')?.0, end.split('-').next()?.parse().ok()?))
}

/// A file's name without its extensions, and its format's index in `FORMATS`.
fn stem_and_format(path: &str) -> Option<(&str, usize)> {
    let name = path.rsplit('/').next()?;
    let name = [".gz", ".zst"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    let (stem, extension) = name.rsplit_once('.')?;
    Some((stem, FORMATS.iter().position(|format| *format == extension)?))
}

#[cfg(test)]
mod tests {
    fn choose(paths: &str, part: &str) -> Result<String, String> {
        let paths = Vec::from_iter(paths.split(' ').map(str::to_owned));
        super::choose(&paths, part).map(|it| it.join(" ")).map_err(|it| it.message().to_owned())
    }

    #[test]
    fn a_split_is_found_in_each_usual_layout() {
        let two = "a/test-00000-of-00002.parquet a/test-00001-of-00002.parquet";
        for (others, part, chosen) in [
            ("b/test-00000-of-00001.parquet a/train-00000-of-00001.parquet", "a/test", two),
            (
                "all/auxiliary_train-00000-of-00001.parquet",
                "train",
                "all/train-00000-of-00001.parquet",
            ),
            (
                "data/train-00000-of-00001.parquet",
                "validation",
                "data/validation-00000-of-00001-9f.parquet",
            ),
            ("piqa_train.parquet", "default/validation", "piqa_validation.parquet"),
            (
                "main/train/0000.parquet",
                "main/test",
                "main/test/0000.parquet main/test/0001.parquet",
            ),
            ("rows.csv", "", "rows.jsonl.gz"),
            ("test_hard.csv", "test_easy", "test_easy.csv"),
            ("x/a.json", "x/b.json", "x/b.json"),
        ] {
            assert_eq!(choose(&format!("{others} {chosen}"), part).as_deref(), Ok(chosen));
        }
    }

    #[test]
    fn an_unclear_or_incomplete_split_is_refused() {
        let message = |paths, part| choose(paths, part).unwrap_err();
        assert_eq!(message("a/test.csv b/test.csv", "test"), "it has `a/test`, `b/test`");
        assert_eq!(message("train.csv", "test"), "there is no `test`; there are `default/train`");
        assert!(
            message("test-00000-of-00002.parquet", "test").contains("their names say otherwise")
        );
    }
}
