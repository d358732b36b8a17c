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

    /// Compares them into `out`, and returns what `--json` prints.
    #[track_caller]
    pub(crate) fn compare_scores(&self, flags: &str, status: i32) -> Value {
        let _ = std::fs::remove_dir_all(self.path("out"));
        self.run(&format!("compare old.csv new.csv --out out --json {flags}")).exits(status).json()
    }
}
