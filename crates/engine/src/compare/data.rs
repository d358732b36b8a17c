//! From a data file to the task that both models get.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use pairproof_abi::{Message, Prompt, Record};
use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{counted, grouped};
use pairproof_canon::{Context, Result, bail, ensure, files};
use pairproof_evidence::assessment;
use pairproof_evidence::captured::{Case, Kind, MAX_RECORDS, PAYLOAD_LIMIT, Policy, ScoreSource};
use pairproof_import::{DataOptions, DataSet, Example, Table};
use pairproof_runner::{Event, Observer};

use super::{groups::Groups, judging::Judging};
use crate::margins::built_in_metric;
use crate::scoring::measure::{Generation, Likelihood, Measurement, Question};
use crate::scoring::task::{self, Task, TaskPolicy, case_set_digest, image_input};

const EXAMPLE_DATA: &[u8] = include_bytes!("../../../../examples/everyday.jsonl");
const DEFAULT_MAX_TOKENS: usize = 256;
const SHOT_SEPARATOR: &str = "\n\n";

/// The records, and how they are put to a model.
pub(super) struct DataInput {
    /// By default, the example that is built in.
    pub(super) file: Option<PathBuf>,
    pub(super) layout: DataOptions,
    pub(super) chat: bool,
    pub(super) stop: Vec<String>,
    pub(super) max_tokens: Option<NonZeroUsize>,
    /// The metric if the caller chooses none.
    pub(super) usual_metric: &'static str,
}

impl DataInput {
    pub(super) fn has_images(&self) -> bool {
        self.layout.image_field.is_some()
    }

    pub(super) fn load(&self, judging: &Judging, observer: &dyn Observer) -> Result<Task> {
        let policy = match &judging.policy {
            Some(path) => Policy::load_unbound(path)?,
            None => self.policy_of_flags(judging)?,
        };
        let measures = self.measures(&policy)?;
        let groups = Groups::new(judging, Some(&policy))?;
        let (name, data, doubts) = self.read(&policy, &groups, observer)?;
        let beside = self.file.as_deref().map_or(Path::new("."), files::parent);
        // A record with an image always goes through its processor's chat template, as plain text.
        let questions =
            questions(&data, beside, self.chat && !self.has_images(), &policy, &groups)?;

        let cases: Vec<&Case> = questions.iter().map(|question| &question.case).collect();
        groups.check(&policy, &cases)?;
        judging.check_cases(&policy, &cases, case_set_digest(&questions)?)?;
        warn_if_too_few(&policy, &cases, observer)?;
        let policy = match &judging.policy {
            Some(path) => TaskPolicy { unbound: policy, origin: path.display().to_string() },
            None => TaskPolicy::pinned(policy, &questions)?,
        };
        let configuration =
            task::configuration(self.chat || self.has_images(), data.shots.len(), &measures)?;
        Ok(Task { name, questions, measures, configuration, policy, doubts })
    }

    fn policy_of_flags(&self, judging: &Judging) -> Result<Policy> {
        let usual = [self.usual_metric.to_owned()];
        let names = if judging.metrics.is_empty() { &usual[..] } else { &judging.metrics };
        judging.check_names(names)?;
        let metrics = names.iter().map(|name| built_in_metric(name, judging.margin_of(name)));
        Policy::new(metrics.collect::<Result<_>>()?).within("the policy")
    }

    /// What must be measured for the policy's metrics.
    fn measures(&self, policy: &Policy) -> Result<Vec<Measurement>> {
        if let Some(metric) = policy.metrics.iter().find(|metric| metric.kind == Kind::Recorded) {
            bail!("{metric} reads scores that another tool recorded, and models give none");
        }
        let mut measures = Vec::new();
        if policy.metrics.iter().any(|metric| metric.kind == Kind::Nll) {
            measures.push(Measurement::Likelihood(Likelihood {}));
        }
        if policy.metrics.iter().any(|metric| metric.kind != Kind::Nll) {
            let max_tokens = self.max_tokens.map_or(DEFAULT_MAX_TOKENS, NonZeroUsize::get);
            measures
                .push(Measurement::Generation(Generation { max_tokens, stop: self.stop.clone() }));
        } else {
            ensure!(
                self.stop.is_empty() && self.max_tokens.is_none(),
                "`--stop` and `--max-tokens` are for generated answers, but NLL generates nothing";
                hint: "choose a metric such as `--metric exact_match`"
            );
        }
        Ok(measures)
    }

    /// The data's name, its records, and what is doubtful about them.
    fn read(
        &self,
        policy: &Policy,
        groups: &Groups,
        observer: &dyn Observer,
    ) -> Result<(String, DataSet, Vec<String>)> {
        let layout = &self.layout;
        let rows =
            layout.shots.saturating_add(layout.limit.unwrap_or(usize::MAX).min(MAX_RECORDS + 1));
        let reading = DataSet::table_options(layout, rows);
        let (task, table) = match &self.file {
            Some(path) => {
                let stem = path.file_stem().filter(|_| path != "-").unwrap_or("stdin".as_ref());
                (stem.to_string_lossy().into(), Table::load(path, &reading)?)
            }
            None => {
                observer.event(Event::Note(
                    "Using the built-in example records. `--data FILE` takes your own.",
                ));
                (
                    "everyday".to_owned(),
                    Table::parse(EXAMPLE_DATA, "the example records", &reading)?,
                )
            }
        };
        let doubts = Vec::from_iter(table.legacy_encoding.map(|name| {
            format!("The data was read as {name}. If that is wrong, `--encoding` names another.")
        }));
        let structured = policy.metrics.iter().all(|it| {
            matches!(it.kind, Kind::JsonExact | Kind::JsonFields | Kind::NumericTolerance)
        });
        let data = DataSet::new(&table, layout, &groups.columns(), structured)?;
        ensure!(
            data.records.len() <= MAX_RECORDS, "{task}: more than {MAX_RECORDS} records, which is all that a pack holds";
            hint: "pass `--limit {MAX_RECORDS}`"
        );
        Ok((task, data, doubts))
    }
}

/// Says now, rather than after the run, that these records could never pass.
fn warn_if_too_few(policy: &Policy, cases: &[&Case], observer: &dyn Observer) -> Result<()> {
    let slices = policy.slices.iter().map(Some);
    for metric in &policy.metrics {
        let fewest = assessment::fewest_to_pass(metric)?;
        let warning = [None].into_iter().chain(slices.clone()).find_map(|slice| {
            let members = || cases.iter().copied().filter(|it| slice.is_none_or(|slice| slice.holds(&it.metadata)));
            let (records, units) = (members().count(), assessment::units(members()));
            let Some(fewest) = fewest else {
                return Some(format!("`{}` cannot pass at its margin unless the subject is shown to be better.", metric.name));
            };
            let (have, needed, noun) = match metric.minimum_count.to_f64() as usize {
                minimum if records < minimum && units >= fewest => (records, minimum, "record"),
                _ if units < records => (units, fewest, "cluster"),
                minimum => (records, fewest.max(minimum), "record"),
            };
            let place = slice.map_or(String::new(), |slice| format!(" in `{}`", slice.name));
            (have < needed).then(|| format!(
                "With {}{place}, `{}` will not pass even if no score changes: that takes about {}. The run can still show a regression.",
                counted(have, noun), metric.name, grouped(needed)
            ))
        });
        warning.iter().for_each(|warning| observer.event(Event::Warning(warning)));
    }
    Ok(())
}

/// An image's path counts from the folder that the data lies `beside`.
fn questions(
    data: &DataSet,
    beside: &Path,
    chat: bool,
    policy: &Policy,
    groups: &Groups,
) -> Result<Vec<Question>> {
    // Every prompt repeats the shots, so their size is checked before they are multiplied.
    let shots: usize = data.shots.iter().map(|shot| shot.prompt.len() + shot.expected.len()).sum();
    let repeated = files::check_size((shots * data.records.len()) as u64, PAYLOAD_LIMIT);
    repeated.within("the prompts would be").hint("use `--limit`, or fewer `--shots`")?;

    let sources =
        policy.metrics.iter().map(|metric| metric.score_source()).collect::<Result<Vec<_>>>()?;
    let case = |example: &Example| -> Result<_> {
        let expected = Value::from(&*example.expected);
        for source in &sources {
            match source {
                // An expected value that cannot be scored would abort the comparison after the run.
                ScoreSource::Scored(scorer) => drop(scorer.score(&expected, &Value::Null)?),
                _ => ensure!(!example.expected.is_empty(), "the expected text is empty"),
            }
        }
        let prompt = prompt(&data.shots, example, chat);
        let image = example
            .image
            .as_ref()
            .map(|path| pairproof_runner::bind_image(&beside.join(path)))
            .transpose()?;
        let input = match &image {
            Some(image) => image_input(image, &example.prompt)?,
            None if data.shots.is_empty() => Value::from(&*example.prompt),
            None => json::convert(&prompt)?,
        };
        let id = example.id.parse().within("its id")?;
        let metadata = groups.metadata(&example.tags)?;
        Ok(Question {
            case: Case { expected, id, input, metadata },
            record: Record { id: example.id.clone(), prompt, target: None, image },
        })
    };
    data.records.iter().map(|example| case(example).within(&example.place)).collect()
}

fn prompt(shots: &[Example], example: &Example, chat: bool) -> Prompt {
    if !chat {
        let worked = shots.iter().flat_map(|shot| [&shot.prompt, &shot.expected, SHOT_SEPARATOR]);
        return Prompt::Text(worked.chain([&*example.prompt]).collect());
    }
    let worked =
        shots.iter().flat_map(|shot| [("user", &shot.prompt), ("assistant", &shot.expected)]);
    let turns = worked.chain([("user", &example.prompt)]);
    Prompt::Chat(
        turns
            .map(|(role, content)| Message { role: role.into(), content: content.clone() })
            .collect(),
    )
}
