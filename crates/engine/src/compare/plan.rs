//! What both models will be asked: the cases, the measurements and the shared settings.

use std::num::NonZeroUsize;
use std::path::Path;

use pairproof_abi::{Artifact, Image, Job, Message, Mode, Prompt, Record};
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::text::{counted, grouped, quoted};
use pairproof_canon::{Context, Digest, Result, bail, ensure, files};
use pairproof_evidence::assessment;
use pairproof_evidence::captured::{
    Case, CaseSet, HostContext, Kind, MAX_RECORDS, Measure, NllBinding, PAYLOAD_LIMIT, Policy,
};
use pairproof_import::{DataSet, Example, Table};
use pairproof_runner::{Event, Observer};
use serde::{Deserialize, Serialize};

use super::policy::{PolicyDraft, built_in_metric};
use super::{CompareOptions, groups::Groups, judging::Judging};
use crate::{Json, Sides};

const EXAMPLE_DATA: &[u8] = include_bytes!("../../../../examples/everyday.jsonl");
const DEFAULT_MAX_TOKENS: usize = 256;
const SHOT_SEPARATOR: &str = "\n\n";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    /// The data set's name.
    pub(super) task: String,
    /// In the order of the file, each with what a provider is given, but for the target.
    pub(super) cases: Vec<(Case, Record)>,
    pub(super) modes: Vec<Mode>,
    /// The settings that both sides share.
    pub(super) configuration: Map,
    pub(super) policy: PolicyDraft,
    /// What is doubtful about the data, each as a sentence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) doubts: Vec<String>,
}

impl Plan {
    pub(super) fn new(options: &CompareOptions, observer: &dyn Observer) -> Result<Self> {
        let judging = Judging::of(options)?;
        ensure!(!judging.scale.is_given(), "`--scale` is for tables of scores: a model's metric has its own"; hint: "leave it out");
        ensure!(!judging.direction.is_given(), "`--direction` is for tables of scores: a model's metric has its own"; hint: "leave it out");
        let has_images = options.layout.image_field.is_some();
        ensure!(
            !has_images || options.layout.shots == 0,
            "a record with an image cannot have `--shots`"
        );
        // A record with an image always goes through its processor's chat template.
        let (usual, chat) = match (has_images, options.runtime.is_given()) {
            (true, true) => ("exact_match", false),
            (true, false) => ("normalized_match", false),
            (false, _) => ("nll", options.chat),
        };
        let names =
            if judging.metrics.is_empty() { &[usual.to_owned()][..] } else { &judging.metrics };
        let mut draft = match options.own_policy(&judging)? {
            Some(own) => own,
            None => {
                judging.check_names(names)?;
                let metrics =
                    names.iter().map(|name| built_in_metric(name, judging.margin_of(name)));
                PolicyDraft::of_metrics(metrics.collect::<Result<_>>()?)?
            }
        };
        let policy = draft.provisional()?;
        let (modes, groups) = (modes(options, &policy)?, Groups::new(options, Some(&policy))?);
        let (task, data, doubts) = read_data(options, &policy, &groups, observer)?;
        let beside = options.data.as_deref().map_or(Path::new("."), files::parent);
        let cases = cases(&data, beside, chat, &policy, &groups)?;

        let asked: Vec<&Case> = cases.iter().map(|(case, _)| case).collect();
        let digest = CaseSet::new(asked.iter().copied().cloned().collect())?.digest()?;
        super::check_cases(&policy, &groups, &asked, digest, options)?;
        warn_if_too_few(&policy, &asked, observer)?;
        if options.policy.is_none() {
            draft.pin_cases(digest);
        }
        let configuration = configuration(chat || has_images, data.shots.len(), &modes);
        Ok(Self {
            task,
            cases,
            modes,
            configuration: json::convert(&configuration)?,
            policy: draft,
            doubts,
        })
    }

    pub(super) fn job(&self, mode: &Mode, artifact: &Artifact) -> Job {
        let record = |(case, record): &(Case, Record)| Record {
            target: case.expected.as_str().filter(|_| *mode == Mode::Likelihood).map(str::to_owned),
            ..record.clone()
        };
        Job {
            artifact: artifact.clone(),
            mode: mode.clone(),
            records: self.cases.iter().map(record).collect(),
            settings: Default::default(),
        }
    }

    pub(super) fn images(&self) -> impl Iterator<Item = &Image> {
        self.cases.iter().filter_map(|(_, record)| record.image.as_ref())
    }

    /// Says so, in words that follow "For the subject,", if the sides' providers give other tokens.
    pub(super) fn tokenization_warning(&self, tokens: Sides<&[String]>) -> Option<String> {
        let records = tokens.baseline.iter().zip(tokens.subject).zip(&self.cases);
        let mut differing =
            records.filter(|((old, new), _)| old != new).map(|(_, (case, _))| &case.id);
        let first = differing.next()?;
        Some(format!(
            "the tokenization differs from the baseline's in {} of {}, first in {}. That alone can move scores.",
            grouped(differing.count() + 1),
            counted(self.cases.len(), "record"),
            quoted(first)
        ))
    }

    pub(super) fn configuration_digest(&self) -> Result<Digest> {
        Digest::of_json(&self.configuration)
    }

    pub(super) fn binding(&self, tokenizers: Sides<Digest>) -> Result<NllBinding> {
        Ok(NllBinding {
            baseline_tokenizer_digest: tokenizers.baseline,
            configuration_digest: self.configuration_digest()?,
            subject_tokenizer_digest: tokenizers.subject,
        })
    }

    /// Fails now if the results, even without any output, could not be stored after the run.
    pub(super) fn check_size(&self, contexts: Sides<&HostContext>) -> Result<()> {
        const RECORD_KEYS: usize = 80;
        const LIKELIHOOD: usize = 640;
        let context = contexts.map(|context| json::to_vec(context).map_or(0, |bytes| bytes.len()));
        let likelihood = if self.modes.contains(&Mode::Likelihood) { LIKELIHOOD } else { 0 };
        let mut size =
            self.cases.len() * (context.baseline.max(context.subject) + RECORD_KEYS + likelihood);
        for (case, _) in &self.cases {
            size += json::to_vec(case)?.len();
        }
        let fits =
            files::check_size(size as u64, PAYLOAD_LIMIT).within("each side's results would be");
        fits.hint("use `--limit`, or fewer `--shots`")
    }
}

/// The settings that both sides share.
pub(super) fn configuration(chat: bool, shots: usize, modes: &[Mode]) -> Json {
    let configuration = Json::default().with("chat", chat).with("shots", shots);
    let Some(Mode::Generation { max_tokens, stop }) = modes.last() else { return configuration };
    configuration.with("decoding", "greedy").with("max_tokens", max_tokens).with("stop", stop)
}

/// The input of a case that has an image.
pub(super) fn image_input(image: &Image, prompt: &str) -> Result<Value> {
    let Image { path, sha256, byte_length, media_type } = image;
    let image = (Json::default().with_path("name", path.file_name().unwrap_or_default().as_ref()))
        .with("sha256", sha256)
        .with("byte_length", byte_length)
        .with("media_type", media_type);
    json::convert(&Json::default().with("image", image).with("prompt", prompt))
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

fn modes(options: &CompareOptions, policy: &Policy) -> Result<Vec<Mode>> {
    if let Some(metric) = policy.metrics.iter().find(|metric| metric.kind == Kind::Recorded) {
        bail!("{metric} reads scores that another tool recorded, and models give none");
    }
    let any = |nll: bool| policy.metrics.iter().any(|metric| (metric.kind == Kind::Nll) == nll);
    ensure!(
        any(false) || (options.stop.is_empty() && options.max_tokens.is_none()),
        "`--stop` and `--max-tokens` are for generated answers, but NLL generates nothing";
        hint: "choose a metric such as `--metric exact_match`"
    );
    ensure!(!options.stop.contains(&String::new()), "`--stop` is empty"; hint: r"a line break is `--stop '\n'`");
    let max_tokens = options.max_tokens.map_or(DEFAULT_MAX_TOKENS, NonZeroUsize::get);
    let generation =
        any(false).then(|| Mode::Generation { max_tokens, stop: options.stop.clone() });
    Ok(any(true).then_some(Mode::Likelihood).into_iter().chain(generation).collect())
}

/// The data's name, its records, and what is doubtful about them.
fn read_data(
    options: &CompareOptions,
    policy: &Policy,
    groups: &Groups,
    observer: &dyn Observer,
) -> Result<(String, DataSet, Vec<String>)> {
    let layout = &options.layout;
    let rows = layout.shots.saturating_add(layout.limit.unwrap_or(usize::MAX).min(MAX_RECORDS + 1));
    let reading = DataSet::table_options(layout, rows);
    let (task, table) = match &options.data {
        Some(path) => {
            let stem = path.file_stem().filter(|_| path != "-").unwrap_or("stdin".as_ref());
            (stem.to_string_lossy().into(), Table::load(path, &reading)?)
        }
        None => {
            observer.event(Event::Note(
                "Using the built-in example records. `--data FILE` takes your own.",
            ));
            ("everyday".to_owned(), Table::parse(EXAMPLE_DATA, "the example records", &reading)?)
        }
    };
    let doubts = Vec::from_iter(table.legacy_encoding.map(|name| {
        format!("The data was read as {name}. If that is wrong, `--encoding` names another.")
    }));
    let structured = policy
        .metrics
        .iter()
        .all(|it| matches!(it.kind, Kind::JsonExact | Kind::JsonFields | Kind::NumericTolerance));
    let data = DataSet::new(&table, layout, &groups.columns(), structured)?;
    ensure!(
        data.records.len() <= MAX_RECORDS, "{task}: more than {MAX_RECORDS} records, which is all that a pack holds";
        hint: "pass `--limit {MAX_RECORDS}`"
    );
    Ok((task, data, doubts))
}

/// An image's path counts from the folder that the data lies `beside`.
fn cases(
    data: &DataSet,
    beside: &Path,
    chat: bool,
    policy: &Policy,
    groups: &Groups,
) -> Result<Vec<(Case, Record)>> {
    // Every prompt repeats the shots, so their size is checked before they are multiplied.
    let shots: usize = data.shots.iter().map(|shot| shot.prompt.len() + shot.expected.len()).sum();
    let repeated = files::check_size((shots * data.records.len()) as u64, PAYLOAD_LIMIT);
    repeated.within("the prompts would be").hint("use `--limit`, or fewer `--shots`")?;

    let measures =
        policy.metrics.iter().map(|metric| metric.measure()).collect::<Result<Vec<_>>>()?;
    let case = |example: &Example| -> Result<_> {
        let expected = Value::from(&*example.expected);
        for measure in &measures {
            match measure {
                // An expected value that cannot be scored would abort the comparison after the run.
                Measure::Scored(scorer) => drop(scorer.score(&expected, &Value::Null)?),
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
        let (id, metadata) =
            (example.id.parse().within("its id")?, groups.metadata(&example.tags)?);
        Ok((
            Case { expected, id, input, metadata },
            Record { id: example.id.clone(), prompt, target: None, image },
        ))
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
