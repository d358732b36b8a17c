//! Two files of scores, for verdicts without a model.

use serde_json::Value;

use super::World;

/// So many records with this score for the baseline and that for the subject, and with this group.
pub(crate) type Block = (usize, &'static str, &'static str, &'static str);

impl World {
    /// A world with `old.csv` and `new.csv`, whose columns are `id`, `score` and `group`.
    pub(crate) fn with_scores(blocks: &[Block]) -> Self {
        let (world, header) = (Self::new(), "id,score,group\n".to_owned());
        let (mut old, mut new) = (header.clone(), header);
        let records = blocks.iter().flat_map(|block| std::iter::repeat_n(block, block.0));
        for (id, (_, baseline, subject, group)) in records.enumerate() {
            old += &format!("{id},{baseline},{group}\n");
            new += &format!("{id},{subject},{group}\n");
        }
        world.write("old.csv", old);
        world.write("new.csv", new);
        world
    }

    /// A world with `old.csv` and `new.csv`. Each has an id, and then the cells that `row` gives for a
    /// record's number and for whether the side is the subject.
    pub(crate) fn with_tables(
        header: &str,
        count: usize,
        row: impl Fn(usize, bool) -> String,
    ) -> Self {
        let world = Self::new();
        for (file, is_subject) in [("old.csv", false), ("new.csv", true)] {
            let rows: String =
                (0..count).map(|id| format!("{id},{}\n", row(id, is_subject))).collect();
            world.write(file, format!("id,{header}\n{rows}"));
        }
        world
    }

    /// Compares any two sides into a fresh `out`, and returns what the terminal shows.
    #[track_caller]
    pub(crate) fn shows(&self, arguments: &str, status: i32) -> String {
        let _ = std::fs::remove_dir_all(self.path("out"));
        self.run(&format!("compare {arguments} --out out")).exits(status).stdout
    }

    /// Compares them into `out`, and returns what `--json` prints.
    #[track_caller]
    pub(crate) fn compare_scores(&self, flags: &str, status: i32) -> Value {
        let _ = std::fs::remove_dir_all(self.path("out"));
        self.run(&format!("compare old.csv new.csv --out out --json {flags}")).exits(status).json()
    }
}
