//! From each side's answers to the files of a captured request.

use pairproof_abi::Prompt;
use pairproof_canon::{Context, Digest, Result, files, json};
use pairproof_evidence::captured::writing::{self, RequestFiles, RunModel, RunOrigin};
use pairproof_evidence::captured::{
    HostContext, PAYLOAD_LIMIT, Policy, Run, ServerContext, ServiceIdentity, Source,
};
use pairproof_evidence::derived::{self, Extract};
use pairproof_evidence::differences::probes::Part;
use pairproof_evidence::differences::{ComparisonFacts, Difference};
use pairproof_evidence::{Side, Sides};
use pairproof_import::without_private;
use pairproof_review::describe;
use pairproof_runner::Answer;

use crate::drive::Driver;
use crate::failures::{self, ByQuestion, Settled};
use crate::measure::Conditions;
use crate::session::{ModelName, SideDescription, TaskAnswers};
use crate::task::Task;
use crate::{room, server};

/// The bytes of a record's keys, apart from those of its case.
const RECORD_KEYS: usize = 80;
/// The bytes that a look's number adds to a record.
const LOOK_MARK: usize = 20;

const NO_TOOLS: &str =
    "the chat template leaves out tools or their calls, so a call is scored as plain JSON.";

/// The warnings that a task's runs will carry. Fails before scoring if the runs could not be published.
pub(crate) fn foresee(
    task: &Task,
    models: &Sides<ModelName>,
    described: Sides<&SideDescription>,
) -> Result<Vec<String>> {
    policy(task, described)?;
    let contexts = contexts(task, models, described);
    check_size(task, &contexts)?;
    let differences = Difference::between_models(&facts(task, described));
    let blocking = differences.iter().filter(|it| !it.allowed).map(Difference::warning);
    Ok(blocking.chain(describe::host::caveats(Sides::new(|side| &contexts[side]))).collect())
}

/// A task's runs and policy, on as many of its questions as have been answered.
pub(crate) struct Captured<'t> {
    pub(crate) task: &'t Task,
    pub(crate) runs: Sides<Run>,
    pub(crate) policy: Policy,
}

impl<'t> Captured<'t> {
    pub(crate) fn of_each(
        tasks: impl Iterator<Item = &'t Task>,
        models: &Sides<ModelName>,
        answers: &Sides<Vec<TaskAnswers>>,
    ) -> Result<Vec<Self>> {
        let capture = |(index, task): (usize, _)| {
            Self::new(task, models, Sides::new(|side| &answers[side][index]))
        };
        tasks.enumerate().map(capture).collect()
    }

    pub(crate) fn new(
        task: &'t Task,
        models: &Sides<ModelName>,
        answered: Sides<&TaskAnswers>,
    ) -> Result<Self> {
        let described = answered.map(|it| &it.described);
        let mut policy = policy(task, described)?;
        let contexts = contexts(task, models, described);
        let answers = answered.map(|it| Driver::of(task).by_question(0..task.questions.len(), it));
        let server = Side::BOTH.iter().find_map(|side| answered[*side].served.as_ref());
        let on_error = server.map(|(_, seen)| seen.failures.on_error).unwrap_or_default();
        let asked = task.cases().take(answers.baseline[0].len());
        let settled = failures::settle(asked, &answers, on_error)?;
        let is_whole = settled.kept.len() == task.questions.len();
        let retokenized = task.retokenized(described.map(|it| &*it.tokens)).into_iter().collect();
        let results = Results { task, policy: &policy, answered, answers, settled, retokenized };
        let mut runs =
            Sides::try_parallel(|side| results.run(side, &models[side], &contexts[side]))?;
        facts(task, described).record_in(&mut runs.baseline)?;
        if !is_whole && task.policy.is_own() {
            policy.expected_case_set_digest = Some(runs.baseline.case_set_digest()?);
        }
        Ok(Self { task, runs, policy })
    }

    /// Whether any request to a server still failed after its retries.
    pub(crate) fn lacks_answers(&self) -> bool {
        let mut servers =
            Side::BOTH.into_iter().filter_map(|side| ServerContext::of(&self.runs[side]));
        servers.any(|it| it.failures.errored.count > 0)
    }

    /// The task's name, and the files of its request.
    pub(crate) fn into_request(self) -> Result<(String, RequestFiles)> {
        Ok((self.task.name.clone(), writing::files(&self.runs, &self.policy)?))
    }
}

/// The task's policy, bound to the sides' tokenizers. Fails if the sides cannot be compared.
fn policy(task: &Task, described: Sides<&SideDescription>) -> Result<Policy> {
    let has_same_tokens = described.baseline.tokens == described.subject.tokens;
    let applied = Sides::try_new(|side| json::convert(&described[side].settings))?;
    for measure in &task.measures {
        measure.check_sides(&applied, has_same_tokens)?;
    }
    task.bound_policy(described.map(|it| it.tokenizer))
}

fn facts(task: &Task, described: Sides<&SideDescription>) -> ComparisonFacts {
    let runtimes = described.map(|it| (&it.provider, &it.settings));
    // Servers' settings were already compared in `sameness::note`, secrets included.
    let is_run_alike = runtimes.baseline == runtimes.subject
        || described.baseline.provider == ServerContext::PROVIDER;
    ComparisonFacts {
        models: described.map(|it| it.facts.clone()),
        is_one_source: task.facts.is_one_source && is_run_alike,
        ..task.facts.clone()
    }
}

fn contexts(
    task: &Task,
    models: &Sides<ModelName>,
    described: Sides<&SideDescription>,
) -> Sides<HostContext> {
    let mut contexts = Sides::new(|side| HostContext {
        task: task.name.clone(),
        model: models[side].label.clone(),
        provider: described[side].provider.clone(),
        provider_version: described[side].provider_version.clone(),
        configuration: task.configuration.clone(),
        settings: described[side].settings.clone(),
        isolation: described[side].isolation,
        warnings: described[side].warnings.iter().map(|it| without_private(it)).collect(),
        doubts: described[side].doubts.clone(),
    });
    for side in Side::BOTH {
        let traits = described[side].facts.as_ref().and_then(|it| it.traits.as_ref());
        let leaves_out = |part: Part| traits.is_some_and(|it| !part.is_rendered(it));
        if [Part::Tools, Part::Call].into_iter().any(leaves_out)
            && task.questions.iter().any(|it| it.record.prompt.uses_tools())
        {
            contexts.get_mut(side).warnings.push(NO_TOOLS.to_owned());
        }
    }
    contexts.baseline.doubts.extend(task.doubts.iter().cloned());
    contexts.subject.warnings.extend(task.tokenization_warning(described.map(|it| &*it.tokens)));
    contexts
}

/// Fails now if the results, even without any output, could not be stored after the run.
fn check_size(task: &Task, contexts: &Sides<HostContext>) -> Result<()> {
    let context = Sides::try_new(|side| json::to_vec(&contexts[side]).map(|bytes| bytes.len()))?;
    let measured: usize = task.measures.iter().map(|measure| measure.fixed_size()).sum();
    let each = context.baseline.max(context.subject)
        + RECORD_KEYS
        + measured
        + task.looks.as_ref().map_or(0, |_| LOOK_MARK);
    let mut size = task.questions.len() * each;
    size += json::to_vec(&task.raw_expected)?.len();
    for case in task.cases() {
        size += json::to_vec(case)?.len();
    }
    let fits = files::check_size(size as u64, PAYLOAD_LIMIT).within("each side's results would be");
    fits.hint("use `--limit`, or fewer `--shots`")
}

/// A prompt's letters and digits. The assistant's turns do not count, since a template may drop their reasoning.
fn letters(prompt: &Prompt) -> usize {
    let count = |text: &str| text.chars().filter(|it| it.is_alphanumeric()).count();
    match prompt {
        Prompt::Text(text) => count(text),
        Prompt::Chat(turns) => {
            turns.iter().filter(|it| it.role != "assistant").map(|it| count(&it.content)).sum()
        }
    }
}

/// Both sides' answers in one task, ready to become records.
struct Results<'a> {
    task: &'a Task,
    policy: &'a Policy,
    answered: Sides<&'a TaskAnswers>,
    answers: Sides<ByQuestion<'a>>,
    settled: Settled,
    retokenized: std::collections::BTreeSet<String>,
}

impl Results<'_> {
    fn origin(&self, side: Side, model: &ModelName) -> Result<RunOrigin> {
        let source =
            Source { name: "pairproof".parse()?, version: env!("CARGO_PKG_VERSION").parse()? };
        let model = match &self.answered[side].served {
            Some((observed, _)) => RunModel::Service(
                ServiceIdentity::new(observed, self.task.configuration.clone())?.into(),
            ),
            None => RunModel::Artifact(model.digest),
        };
        Ok(RunOrigin { name: side.name().parse()?, source, model, file: None })
    }

    fn run(&self, side: Side, model: &ModelName, context: &HostContext) -> Result<Run> {
        let Self { task, policy, answers, settled, .. } = self;
        let origin = self.origin(side, model)?;
        let conditions = Conditions {
            side,
            origin: &origin,
            configuration: Digest::of_json(&task.configuration)?,
            tokenizer: self.answered[side].described.tokenizer,
            service: origin.model.service().map(ServiceIdentity::check).transpose()?,
            on_error: settled.failures[side].on_error,
            retokenized: &self.retokenized,
        };
        let rule = task.data.as_ref().and_then(|data| {
            Some(Extract::new(data.extract.as_ref()?).map(|it| it.in_edition(data.extract_edition)))
        });
        let rule = rule.transpose()?;
        let prompt_tokens = self.prompt_tokens(side);
        let mut records = Vec::new();
        for (index, errors) in &settled.kept {
            let own = || answers[side].iter().flat_map(|of_measure| of_measure[*index]);
            let mut context = context.to_context(own().any(|it| it.reused))?;
            let question = &task.questions[*index];
            if let Some(count) = prompt_tokens.get(*index).and_then(Option::as_ref) {
                context.insert(ServerContext::PROMPT_TOKENS, json::convert(count)?);
                if task.facts.has_own_prompts() {
                    let asked = question.of_sides.as_ref().map_or(question, |it| &it[side]);
                    let letters = letters(&asked.record.prompt);
                    context.insert(ServerContext::PROMPT_LETTERS, json::convert(&letters)?);
                }
            }
            let mut record = writing::record(&question.case, context);
            question.unjudged.iter().for_each(|figures| record.leave_unjudged(figures));
            let both =
                Sides::new(|side| Vec::from_iter(answers[side].iter().flat_map(|it| it[*index])));
            server::record_replies(&both[side], &question.record.prompt, &mut record)?;
            server::leave_untimed(&both, policy, &mut record);
            record.error.clone_from(&errors[side]);
            for (at, measure) in task.measures.iter().enumerate().filter(|_| errors[side].is_none())
            {
                measure.record(
                    Sides::new(|side| answers[side][at][*index]),
                    &conditions,
                    &mut record,
                )?;
            }
            if let Some(rule) = &rule {
                derived::extract_into(&mut record, rule, task.raw_expected.get(*index));
            }
            derived::score_into(&mut record, &policy.metrics)?;
            records.push(record);
        }
        for (measure, answers) in task.measures.iter().zip(&answers[side]) {
            let kept = Vec::from_iter(settled.kept.iter().map(|(index, _)| answers[*index]));
            measure.conclude(&kept, side, &mut records)?;
        }
        let mut run = writing::run(origin, records, policy)?;
        if let Some((_, seen)) = &self.answered[side].served {
            ServerContext { failures: settled.failures[side].clone(), ..seen.clone() }
                .record_in(&mut run)?;
        }
        task.looks.iter().try_for_each(|plan| plan.record_in(&mut run))?;
        task.data.iter().try_for_each(|data| data.record_in(&mut run))?;
        room::fit(&mut run, rule.as_ref(), policy).map(|()| run)
    }

    /// If either side is a server, `side`'s token count for each question's first prompt.
    fn prompt_tokens(&self, side: Side) -> Vec<Option<u64>> {
        let has_no_server = Side::BOTH.iter().all(|side| self.answered[*side].served.is_none());
        if has_no_server {
            return Vec::new();
        }
        let mut planned = &self.answered[side].described.prompt_tokens[..];
        let count = |scored: &&[Answer]| {
            let planned = planned.split_off(..scored.len()).and_then(|own| own.first().copied());
            planned.or_else(|| scored.first()?.attempts.iter().flatten().next()?.prompt_tokens)
        };
        self.answers[side][0].iter().map(count).collect()
    }
}
