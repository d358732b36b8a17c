//! A suite of three small tasks.

use serde_json::json;

use super::World;

/// What follows `compare` or `jobs write` in a world [with a suite](World::with_suite).
pub(crate) const SUITE: &str = "old new --provider script --suite tasks/suite.yaml";

const TASKS: &str = "\
tasks:
  - name: quiz
    data: quiz.jsonl
    metrics: [acc]
    margin: 30
    slice_by: [topic]
  - name: sums
    data: sums.jsonl
    shots_data: worked.jsonl
    layout: {prompt: '{question} =', shots: 1}
    extract: last_number
    margin: 30
  - name: prose
    data: prose.jsonl
";

impl World {
    /// Both models are right on all 40 records of each task, but for the subject's choice.
    pub(crate) fn with_suite(subjects_pick: usize) -> Self {
        let world = Self::opinionated([0, subjects_pick], ["It is 4.", "4"]);
        world.write("tasks/suite.yaml", TASKS);
        let topic = |at| if at < 37 { "common" } else { "rare" };
        let question = |at| json!({"id": at, "question": format!("Q{at}"), "choices": ["a", "b"], "answer": 0, "topic": topic(at)});
        world.write_lines("tasks/quiz.jsonl", (0..40).map(question));
        world.write_lines(
            "tasks/sums.jsonl",
            (0..40).map(|at| json!({"question": format!("{at} - {at} + 4"), "answer": "4"})),
        );
        world.write_lines("tasks/worked.jsonl", [json!({"question": "1 + 1", "answer": "2"})]);
        world.write_lines(
            "tasks/prose.jsonl",
            (0..40).map(|at| json!({"text": format!("Line {at} ends here.")})),
        );
        world
    }
}
