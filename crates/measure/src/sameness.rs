//! Whether two sides are one model under two names.

use pairproof_canon::{Observer, Result, files};
use pairproof_evidence::Sides;
use pairproof_evidence::differences::ComparisonFacts;
use pairproof_runner::Model;

use crate::answerer::Answerer;
use crate::task::Task;

/// Records in each task's facts whether the two sides look like one model.
pub(crate) fn note(
    tasks: &mut [Task],
    answerers: &Sides<Answerer>,
    observer: &dyn Observer,
) -> Result<()> {
    let mut found = ComparisonFacts::default();
    match (&answerers.baseline, &answerers.subject) {
        (Answerer::Files(baseline), Answerer::Files(subject)) => {
            found.is_one_source = is_one_path(Sides { baseline, subject })?;
        }
        (Answerer::Server(baseline), Answerer::Server(subject)) if baseline.is_at(subject) => {
            found.is_one_source = baseline.is_asked_like(subject);
            found.is_one_server = !baseline.has_name_of(subject);
            if found.is_one_server {
                let is_chat =
                    tasks.iter().any(|task| task.is_chat() || task.images().next().is_some());
                found.equal_probes = baseline.equal_probes(subject, is_chat, observer)?;
            }
        }
        _ => {}
    }
    for task in tasks {
        task.facts.is_one_source = found.is_one_source && task.facts.settings.is_empty();
        task.facts.is_one_server = found.is_one_server;
        task.facts.equal_probes = found.equal_probes;
    }
    Ok(())
}

/// Whether both models have the same digest and path. A copy elsewhere counts as a model of its own.
pub fn is_one_path(models: Sides<&Model>) -> Result<bool> {
    let paths = Sides::try_new(|side| files::resolve(&models[side].path()))?;
    Ok(models.baseline.digest == models.subject.digest && paths.baseline == paths.subject)
}
