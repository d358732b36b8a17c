//! Cutting a schedule into shards, so that each shard computes its records' shared prefixes only once.

use pairproof_abi::{Prompt, Record};

/// The indexes of each shard's records. There are `count` shards, or one per record if there are fewer
/// records. The split depends only on the records and `count`.
///
/// The prompts are sorted, and cut into runs of about equal work. A cut may move by a quarter of a
/// shard, to where neighbours share least.
pub(super) fn split(records: &[Record], count: usize) -> Vec<Vec<usize>> {
    let text = |record: &Record| match &record.prompt {
        Prompt::Text(text) => text.clone(),
        Prompt::Chat(turns) => turns.iter().flat_map(|turn| [&turn.content, "\n"]).collect(),
    };
    let mut sorted: Vec<(String, usize)> = records.iter().map(text).zip(0..).collect();
    sorted.sort();
    let common = |one: usize, other: usize| {
        sorted[one].0.bytes().zip(sorted[other].0.bytes()).take_while(|(a, b)| a == b).count()
    };
    // The prefix that all records share costs every shard the same, so the first record is not charged for it.
    let last = sorted.len().saturating_sub(1);
    let shared =
        Vec::from_iter((0..sorted.len()).map(|at| common(at, at.checked_sub(1).unwrap_or(last))));
    let mut before = vec![0];
    for (at, (text, index)) in sorted.iter().enumerate() {
        let target = records[*index].target.as_ref().map_or(0, String::len);
        before.push(before[at] + text.len() - shared[at] + target + 1);
    }

    let (count, total) = (count.min(sorted.len()), before[sorted.len()]);
    let mut cuts = vec![0];
    for shard in 1..count {
        let (even, reach) = (total * shard / count, total / count / 4);
        let allowed = |work: usize| {
            before
                .partition_point(|it| *it < work)
                .clamp(cuts[shard - 1] + 1, sorted.len() - (count - shard))
        };
        let near = allowed(even - reach)..=allowed(even + reach);
        let best = near.min_by_key(|at| (shared[*at], before[*at].abs_diff(even)));
        cuts.extend(best);
    }
    cuts.push(sorted.len());
    cuts.windows(2)
        .map(|cut| sorted[cut[0]..cut[1]].iter().map(|(_, index)| *index).collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(prompts: impl Iterator<Item = String>) -> Vec<Record> {
        let record = |text| Record {
            id: String::new(),
            prompt: Prompt::Text(text),
            target: None,
            image: None,
        };
        prompts.map(record).collect()
    }

    #[test]
    fn the_questions_on_one_passage_stay_together() {
        let passage = |at: usize| format!("{} {}", at % 40, "text ".repeat(20 + at % 40));
        let records = records((0..400).map(|at| format!("Shots. {} Question {at}?", passage(at))));
        let shards = split(&records, 7);
        assert_eq!(shards.len(), 7);
        for shard in shards {
            let passages = std::collections::BTreeSet::from_iter(shard.iter().map(|at| at % 40));
            assert!(
                shard.len() == 10 * passages.len() && (4..=8).contains(&passages.len()),
                "{passages:?}"
            );
        }
    }

    #[test]
    fn every_record_is_in_one_shard_and_no_shard_is_empty() {
        for (size, count) in [(1, 1), (1, 9), (5, 5), (6, 5), (100, 1), (100, 99), (3000, 1000)] {
            for length in [|_| 0, |at| at % 7, |at| if at == 3 { 9999 } else { 1 }] {
                let shards = split(&records((0..size).map(|at| "é".repeat(length(at)))), count);
                assert!(shards.len() == count.min(size) && shards.iter().all(|it| !it.is_empty()));
                let mut all = shards.concat();
                all.sort_unstable();
                assert!(all.into_iter().eq(0..size));
            }
        }
    }
}
