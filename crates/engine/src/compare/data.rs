//! From recipes to the tasks that both models get: their metrics, measures and policies.

use std::num::NonZeroUsize;

use pairproof_canon::text::{counted, grouped};
use pairproof_canon::{Context, Digest, Event, Observer, Result, bail, ensure};
use pairproof_evidence::captured::{Case, Kind, OnError, Policy};
use pairproof_evidence::derived::has_unspaced;
use pairproof_evidence::differences::ComparisonFacts;
use pairproof_evidence::metrics::{Descriptor, agreement, kl};
use pairproof_evidence::{Sides, assessment};
use pairproof_import::DataSet;
use pairproof_measure::measure::{
    Agreement, Choice, Divergence, Generation, Likelihood, Measurement, Sampling,
};
use pairproof_measure::task::{self, Task, TaskPolicy, case_set_digest};
use pairproof_measure::{Purpose, looks};
use pairproof_results::judging::Judging;
use pairproof_tasks::{Reading, Recipe};

const UNANSWERED: &str = "The data has no answers, so the baseline wrote them. If a column holds them, `--expected-field` names it.";
const DEFAULT_MAX_TOKENS: usize = 256;
const DEFAULT_AGREEMENT_TOKENS: usize = 64;

/// The tasks, and how their records are put to a model.
pub(super) struct DataInput {
    /// At least one recipe. A recipe with images is always the only one.
    pub(super) recipes: Vec<Recipe>,
    /// The metric of answers about images, if the caller chooses none.
    pub(super) image_metric: &'static str,
    pub(super) stops_early: bool,
    /// For the check-up, the length of its long document, if the caller gave one.
    pub(super) context: Option<u64>,
    /// Whether the data's further columns may slice and cluster its records.
    pub(super) finds_groups: bool,
    pub(super) has_template_options: bool,
    pub(super) serving: Serving,
}

/// Which sides are servers and how they are asked, which limits the choice of metrics.
#[derive(Clone, Copy, Default)]
pub(super) struct Serving {
    pub(super) is_server: Sides<bool>,
    pub(super) sampling: Sampling,
    pub(super) on_error: OnError,
}

impl Serving {
    pub(super) fn has_server(self) -> bool {
        self.is_server.baseline || self.is_server.subject
    }
}

impl DataInput {
    pub(super) fn has_images(&self) -> bool {
        self.recipes.iter().any(Recipe::has_images)
    }

    pub(super) fn checkup(&self) -> Option<&Recipe> {
        self.recipes.iter().find(|it| it.is_checkup())
    }

    /// Builds every task but the check-up, which needs the models.
    pub(super) fn load(&self, judging: &Judging, observer: &dyn Observer) -> Result<Vec<Task>> {
        let (mut tasks, mut metrics) = (Vec::new(), Vec::new());
        for recipe in self.recipes.iter().filter(|it| !it.is_checkup()) {
            let task =
                judging.with_found_groups(|finds| self.task(recipe, judging, finds, observer));
            let task = match &recipe.name {
                Some(name) => task.within(format_args!("task `{name}`"))?,
                None => task?,
            };
            metrics.extend(task.policy.unbound.metrics.iter().map(|it| it.name.to_string()));
            tasks.push(task);
            observer.proceed()?;
        }
        metrics.extend(judging.metrics.iter().cloned());
        metrics.sort();
        metrics.dedup();
        let of_checkup = self.checkup().map(|_| [kl::NAME, "nll"].map(str::to_owned));
        judging.check_names(&Vec::from_iter(
            metrics.iter().cloned().chain(of_checkup.into_iter().flatten()),
        ))?;
        if tasks.is_empty() {
            return Ok(tasks);
        }
        // A margin for all metrics must also suit those of the other tasks.
        for descriptor in metrics.iter().filter_map(|name| Descriptor::named(name)) {
            let named = judging.margin.named(&[descriptor.name]);
            descriptor.margin(named, judging.margin.for_all, metrics.len())?;
        }
        ensure!(
            !self.has_template_options || self.has_images() || self.checkup().is_some() || tasks.iter().any(Task::is_chat),
            "`--template-option` is for the chat template, and no prompt goes through it"; hint: "pass `--chat`"
        );
        let repeats = tasks.iter().flat_map(|task| &task.measures).map(|it| it.repeats()).max();
        ensure!(
            repeats == Some(self.serving.sampling.repeats), "`--repeats` is for metrics that score generated answers";
            hint: "choose one such as `--metric exact_match`, or leave it out"
        );
        join(&mut tasks)?;
        if self.stops_early {
            looks::plan(&mut tasks)?;
        }
        Ok(tasks)
    }

    /// Builds a recipe's task.
    pub(super) fn task(
        &self,
        recipe: &Recipe,
        judging: &Judging,
        finds_groups: bool,
        observer: &dyn Observer,
    ) -> Result<Task> {
        let own = judging.policy.as_deref().map(Policy::load_unbound).transpose()?;
        let chosen = self.chosen_metrics(recipe)?;
        let provisional = chosen.as_ref().map(|names| policy(names, recipe, judging, |_| false));
        let provisional = provisional.transpose()?;
        let finds_groups = finds_groups && self.finds_groups && !recipe.is_of_suite;
        let mut reading =
            Reading::new(recipe, own.as_ref().or(provisional.as_ref()), finds_groups, observer)?;
        let policy = match own {
            Some(own) => own,
            None => {
                let names = chosen.unwrap_or_else(|| usual_metrics(&reading, self.serving));
                let is_unspaced = reading.data.records.iter().any(|it| has_unspaced(&it.expected));
                let is_derived = |name: &str| {
                    reading.has_lists()
                        || self.serving.sampling.repeats > 1
                        || (is_unspaced && name == "token_f1")
                };
                policy(&names, recipe, judging, is_derived)?
            }
        };
        let purposes = Purpose::of_all(&policy)?;
        check_servers(self.serving, &policy, &purposes)?;
        let measures = measures(recipe, &purposes, &reading.data, self.serving)?;
        if reading.data.is_unanswered && purposes.iter().any(|it| matches!(it, Purpose::Divergence))
        {
            reading.data.notes.insert(0, UNANSWERED.to_owned());
        }
        let questions = reading.questions(&purposes)?;

        let with_tools = questions.iter().find(|it| it.record.prompt.uses_tools());
        if let Some(question) = with_tools.filter(|_| self.serving.has_server()) {
            bail!(
                "record `{}` has tools, which Pairproof cannot send to a server yet", question.record.id;
                hint: "compare the model's files, or remove the rows that have tools"
            );
        }
        let cases: Vec<&Case> = questions.iter().map(|question| &question.case).collect();
        check_zero(self.serving, &purposes, &cases)?;
        let digest = case_set_digest(&questions)?;
        reading.groups.check(&policy, &cases)?;
        judging.check_cases(&policy, &cases, digest)?;
        warn_if_too_few(&policy, &cases, recipe.name.as_deref(), observer)?;
        let policy = match &judging.policy {
            Some(path) => TaskPolicy { unbound: policy, origin: path.display().to_string() },
            None => TaskPolicy::pinned(policy, &questions)?,
        };
        let is_chat = reading.data.is_chat || recipe.has_images();
        Ok(Task {
            configuration: task::configuration(is_chat, recipe.layout.shots, &measures)?,
            data: Some(reading.context()?),
            raw_expected: reading.raw_expected(),
            shape: reading.data.shape.to_owned(),
            looks: None,
            facts: ComparisonFacts::default(),
            name: reading.name,
            doubts: reading.data.doubts,
            questions,
            measures,
            policy,
        })
    }

    /// The metrics that the recipe determines before its data is read, if any.
    fn chosen_metrics<'a>(&self, recipe: &'a Recipe) -> Result<Option<Vec<&'a str>>> {
        Ok(match recipe.rule()? {
            _ if !recipe.metrics.is_empty() => {
                Some(recipe.metrics.iter().map(String::as_str).collect())
            }
            Some(rule) if rule.is_numeric() => Some(vec!["numeric_tolerance"]),
            Some(_) => Some(vec!["normalized_match"]),
            None => recipe.has_images().then(|| vec![self.image_metric]),
        })
    }
}

/// Marks the tasks as those of one comparison.
pub(super) fn join(tasks: &mut [Task]) -> Result<()> {
    let count = tasks.len();
    let digests =
        || tasks.iter().map(|task| case_set_digest(&task.questions)).collect::<Result<Vec<_>>>();
    let suite = (count > 1).then(|| Digest::of_json(&digests()?)).transpose()?;
    for context in tasks.iter_mut().filter_map(|task| task.data.as_mut()) {
        (context.tasks, context.suite) = (count, suite);
    }
    Ok(())
}

fn usual_metrics(reading: &Reading<'_>, serving: Serving) -> Vec<&'static str> {
    match reading.data.records[0].choices.is_empty() {
        _ if reading.data.is_unanswered => {
            vec![if serving.has_server() { agreement::NAME } else { kl::NAME }]
        }
        false => vec!["acc", "acc_norm"],
        true if reading.has_lists() => vec!["normalized_match"],
        true => vec!["nll"],
    }
}

fn policy(
    names: &[&str],
    recipe: &Recipe,
    judging: &Judging,
    is_derived: impl Fn(&str) -> bool,
) -> Result<Policy> {
    let metric = |name: &&str| {
        let descriptor = Descriptor::demand(name)?;
        let margin =
            descriptor.margin(judging.margin.named(&[name]), recipe.margin, names.len())?;
        descriptor.entry(margin, is_derived(name))
    };
    let metrics = names.iter().map(metric);
    Policy::new(metrics.collect::<Result<_>>()?).within("the policy")
}

/// Refuses metrics that a server cannot give, or that conflict with the sampling or `--on-error`.
fn check_servers(serving: Serving, policy: &Policy, purposes: &[Purpose]) -> Result<()> {
    for (metric, purpose) in policy.metrics.iter().zip(purposes).filter(|_| serving.has_server()) {
        match purpose {
            Purpose::Divergence => bail!(
                "`kl` needs each side's whole prediction, and a server gives at most its likeliest tokens";
                hint: "`--metric agreement` needs only text from the subject"
            ),
            Purpose::Agreement => {
                ensure!(
                    !serving.is_server.baseline,
                    "for `agreement` the baseline reads the subject's answers, which a server cannot do";
                    hint: "name the original model's files as the baseline, or give data with answers and a metric such as `--metric contains`"
                );
                ensure!(serving.sampling.is_greedy, "`agreement` needs greedy answers"; hint: "leave out `--request-option temperature=…`");
            }
            Purpose::Likelihood | Purpose::Choice => ensure!(
                serving.on_error != OnError::Zero, "`--on-error zero` is for answers, and {metric} scores likelihoods";
                hint: "use `--on-error drop`"
            ),
            Purpose::Answer(_) => ensure!(
                serving.sampling.repeats == 1 || metric.kind == Kind::Recorded,
                "{metric} of this policy scores one answer, and `--repeats` gives several"; hint: "use `--metric` in place of `--policy`"
            ),
        }
    }
    Ok(())
}

/// Under `--on-error zero` an error counts as an empty answer, so fail if an empty answer would score.
fn check_zero(serving: Serving, purposes: &[Purpose], cases: &[&Case]) -> Result<()> {
    for purpose in purposes.iter().filter(|_| serving.on_error == OnError::Zero) {
        let Purpose::Answer(scorer) = purpose else { continue };
        for case in cases {
            ensure!(
                scorer.score_output(&case.expected, &"".into())? == 0.0,
                "`--on-error zero` takes an error for an empty answer, which is right for record `{}`", case.id;
                hint: "use `--on-error drop`"
            );
        }
    }
    Ok(())
}

fn measures(
    recipe: &Recipe,
    purposes: &[Purpose],
    &DataSet { is_unanswered, is_chat, .. }: &DataSet,
    serving: Serving,
) -> Result<Vec<Measurement>> {
    let has = |is: fn(&Purpose) -> bool| purposes.iter().any(is);
    let (has_nll, generates) =
        (has(|it| matches!(it, Purpose::Likelihood)), has(|it| matches!(it, Purpose::Answer(_))));
    let has_kl = has(|it| matches!(it, Purpose::Divergence));
    let agrees = has(|it| matches!(it, Purpose::Agreement));
    ensure!(
        !agrees || generates || recipe.stop.is_empty() || (recipe.is_of_suite && !is_unanswered),
        "`agreement` also judges where an answer ends, so it takes no `--stop`"; hint: "shorten the answers with `--max-tokens`"
    );
    // With a suite, `--stop` and `--max-tokens` apply only to the tasks that generate.
    ensure!(
        generates || agrees || is_unanswered || recipe.is_of_suite || (recipe.stop.is_empty() && recipe.max_tokens.is_none()),
        "`--stop` and `--max-tokens` are for generated answers, but {} nothing",
        if has_nll { "NLL generates" } else if has_kl { "`kl` on data with answers generates" } else { "choices generate" };
        hint: "choose a metric such as `--metric exact_match`"
    );
    ensure!(
        recipe.extract.is_none() || (generates && !has_nll && !has_kl),
        "`--extract` is for generated answers, and not for likelihoods";
        hint: "choose only metrics such as `--metric exact_match`"
    );
    let max_tokens = recipe.max_tokens.map_or(DEFAULT_MAX_TOKENS, NonZeroUsize::get);
    let generation =
        Generation { max_tokens, stop: recipe.stop.clone(), sampling: serving.sampling };
    let agreement = Agreement {
        max_tokens: recipe.max_tokens.map_or(DEFAULT_AGREEMENT_TOKENS, NonZeroUsize::get),
    };
    let divergence = Divergence {
        answers: is_unanswered.then(|| generation.clone()),
        has_likelihood: has_nll,
        ends_turn: is_chat && !is_unanswered,
    };
    let all = [
        has(|it| matches!(it, Purpose::Choice)).then_some(Measurement::Choice(Choice {})),
        has_kl.then_some(Measurement::Divergence(divergence)),
        (has_nll && !has_kl).then_some(Measurement::Likelihood(Likelihood { ends_turn: is_chat })),
        agrees.then_some(Measurement::Agreement(agreement)),
        generates.then_some(Measurement::Generation(generation)),
    ];
    Ok(all.into_iter().flatten().collect())
}

/// Warns before the run if there are too few records for a metric to pass.
fn warn_if_too_few(
    policy: &Policy,
    cases: &[&Case],
    task: Option<&str>,
    observer: &dyn Observer,
) -> Result<()> {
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
            let place = slice.map(|slice| &*slice.name).or(task).map_or(String::new(), |name| format!(" in `{name}`"));
            (have < needed).then(|| format!(
                "With {}{place}, `{}` will not pass even if no score changes: that takes about {}. The run can still show a regression.",
                counted(have, noun), metric.name, grouped(needed)
            ))
        });
        if let Some(warning) = warning {
            observer.event(Event::Warning(&warning));
            break;
        }
    }
    Ok(())
}
