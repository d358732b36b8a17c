//! The native request, as it is written and as a pack holds it.

use pairproof_canon::files::{Root, RootedPath};
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::yaml::Document;
use pairproof_canon::{Context, Error, Problems, Result, bail, constant, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::dataset::{Dataset, Preparation};
use super::layout::{PAIRED, POLICY, SCHEDULE};
use super::observation::{AuthoredObservation, BoundObservation};
use super::words::{Label, Slug, check_length, is_local_path};
use super::{Binding, SideFiles};
use crate::rules::{check_count, check_unique};
use crate::{Side, Sides};

constant!(RequestFormat = "invarlock/evaluation-request-v1");

/// A request file, and the folder that its paths are resolved beneath.
#[derive(Debug)]
pub struct Request {
    /// The request's folder.
    pub root: Root,
    /// What the request says.
    pub authored: AuthoredRequest,
}

/// A request as it is written.
pub type AuthoredRequest = RequestOf<Dataset, AuthoredObservation>;
/// A request as a pack holds it: nothing in it depends on where it was evaluated.
pub type NormalizedRequest = RequestOf<Preparation, BoundObservation>;

/// What the two forms of a request have in common.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, bound(deserialize = "D: DeserializeOwned, O: Deserialize<'de>"))]
pub struct RequestOf<D, O> {
    /// What is compared.
    pub comparison: Comparison<D>,
    pub(super) execution: Execution,
    format_version: RequestFormat,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) observations: Vec<O>,
    /// Where the evidence goes.
    pub output: Output,
}

/// Two models, one data set, one policy and one way to score.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, bound(deserialize = "D: DeserializeOwned"))]
pub struct Comparison<D> {
    baseline: SideRequest,
    /// The records.
    pub dataset: Source<D>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) metric: Option<Metric>,
    /// The policy's file.
    pub policy: RootedPath,
    /// The scorer, if there is no built-in metric.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scorer_extension: Option<Binding>,
    subject: SideRequest,
    pub(super) task: Slug,
}

/// Where the records come from.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, try_from = "Value", bound(deserialize = "D: DeserializeOwned"))]
pub enum Source<D> {
    /// In import mode, a schedule.
    Schedule(RootedPath),
    /// In run mode, a JSONL file.
    Jsonl(D),
}

impl<D: DeserializeOwned> TryFrom<Value> for Source<D> {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        match value {
            Value::String(path) => path.try_into().map(Self::Schedule),
            dataset => json::convert(&dataset).map(Self::Jsonl),
        }
    }
}

/// Where the results of a new request come from.
#[derive(Clone, Debug)]
pub enum Provision {
    /// Workers score this data set.
    Run(Box<Dataset>),
    /// Workers have left these files.
    Import {
        /// The schedule.
        schedule: RootedPath,
        /// The paired records.
        records: RootedPath,
        /// Each side's sidecars.
        sidecars: Box<Sides<SideFiles<RootedPath>>>,
    },
}

/// How a new request scores its records.
#[derive(Clone, Debug)]
pub enum Scoring {
    /// By a built-in metric.
    Metric(Metric),
    /// By a scorer, which reads the generated text.
    Scorer(Box<Binding>),
}

/// The two built-in metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Metric {
    /// The generated text is the expected text.
    #[serde(rename = "exact_match")]
    ExactMatch,
    /// Negative log-likelihood of the expected text, per UTF-8 byte.
    #[serde(rename = "normalized_nll_per_utf8_byte")]
    Nll,
}

impl Metric {
    /// The metric's name in the format.
    pub fn name(self) -> &'static str {
        match self {
            Self::ExactMatch => "exact_match",
            Self::Nll => "normalized_nll_per_utf8_byte",
        }
    }
}

/// One model, and how it is run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SideRequest {
    /// The model.
    pub artifact: Artifact,
    /// How the model is run.
    pub runtime: Runtime,
}

/// A model as a request names it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    /// Where others can find it.
    pub locator: Label,
    /// The model's name.
    pub model_id: Label,
    /// The path of the model's files. A pack never includes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<RootedPath>,
}

/// A provider and its settings.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    /// The provider's name.
    pub provider: Slug,
    /// Scalars by name.
    pub settings: Map,
}

/// Where the evidence goes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Output {
    /// A folder that does not exist yet.
    pub evidence: RootedPath,
}

/// Run mode has only `mode`; import mode has every key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Execution {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) baseline: Option<SideFiles<RootedPath>>,
    mode: Mode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) records: Option<RootedPath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) schedule: Option<RootedPath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) subject: Option<SideFiles<RootedPath>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Run,
    Import,
}

impl Request {
    pub(crate) fn decode(document: &Document, root: Root) -> Result<Self> {
        let mut authored: AuthoredRequest = document.decode()?;
        authored.comparison.scorer_extension.iter_mut().for_each(Binding::normalize);
        authored.check(&|key, error| document.locate(key, error))?;
        check_unique("observation", authored.observations.iter().map(|it| &it.id))?;
        for side in Side::BOTH.into_iter().filter(|_| authored.is_run()) {
            if authored.side(side).artifact.path.is_none() {
                let key = format!("comparison.{side}.artifact");
                return Err(
                    document.locate(&key, Error::new(format!("`{key}`: run mode needs a `path`")))
                );
            }
        }
        Ok(Self { root, authored })
    }
}

impl<D, O> RequestOf<D, O> {
    /// One side.
    pub fn side(&self, side: Side) -> &SideRequest {
        match side {
            Side::Baseline => &self.comparison.baseline,
            Side::Subject => &self.comparison.subject,
        }
    }

    /// Whether workers are started, rather than their files imported.
    pub fn is_run(&self) -> bool {
        self.execution.mode == Mode::Run
    }

    /// What providers measure. A scorer reads the text that exact match needs.
    pub fn collected(&self) -> Metric {
        self.comparison.metric.unwrap_or(Metric::ExactMatch)
    }

    /// Checks the request's rules. `locate` points an error at a key.
    fn check(&self, locate: &dyn Fn(&str, Error) -> Error) -> Result<()> {
        let at = |key: &str, checked: Result<()>| {
            checked.within(format_args!("`{key}`")).map_err(|it| locate(key, it))
        };
        let (comparison, Execution { baseline, records, schedule, subject, .. }) =
            (&self.comparison, &self.execution);
        let imports =
            [baseline.is_some(), records.is_some(), schedule.is_some(), subject.is_some()];
        let shape = || {
            ensure!(
                imports.iter().all(|given| *given != self.is_run()),
                "`records`, `schedule`, `baseline` and `subject` are for import mode, which needs them all"
            );
            ensure!(
                matches!(comparison.dataset, Source::Jsonl(_)) == self.is_run(),
                "`dataset` is an object in run mode, and a schedule's path in import mode"
            );
            check_count("observations", self.observations.len(), 0..=64)
        };
        at("execution", shape())?;
        match (&comparison.metric, &comparison.scorer_extension) {
            (Some(_), None) => {}
            (None, Some(binding)) => at("comparison.scorer_extension", binding.check())?,
            _ => at(
                "comparison",
                Err(Error::new("it needs exactly one of `metric` and `scorer_extension`")),
            )?,
        }
        let mut problems = Problems::default();
        let sides = Sides::new(|side| {
            problems.note(at(&format!("comparison.{side}"), self.side(side).check()))
        });
        problems.finish(sides.both().map(drop))
    }
}

impl AuthoredRequest {
    /// A request without observations. Its rules are checked when it is read.
    pub fn new(
        Sides { baseline, subject }: Sides<SideRequest>,
        task: Slug,
        provision: Provision,
        scoring: Scoring,
        policy: RootedPath,
        evidence: RootedPath,
    ) -> Self {
        let (dataset, execution) = match provision {
            Provision::Run(dataset) => (Source::Jsonl(*dataset), Execution::RUN),
            Provision::Import { schedule, records, sidecars } => {
                let execution = Execution {
                    baseline: Some(sidecars.baseline),
                    mode: Mode::Import,
                    records: Some(records),
                    schedule: Some(schedule.clone()),
                    subject: Some(sidecars.subject),
                };
                (Source::Schedule(schedule), execution)
            }
        };
        let (metric, scorer_extension) = match scoring {
            Scoring::Metric(metric) => (Some(metric), None),
            Scoring::Scorer(binding) => (None, Some(*binding)),
        };
        Self {
            comparison: Comparison {
                baseline,
                dataset,
                metric,
                policy,
                scorer_extension,
                subject,
                task,
            },
            execution,
            format_version: RequestFormat::Tag,
            observations: Vec::new(),
            output: Output { evidence },
        }
    }

    /// Attaches a file that is about both sides.
    pub fn attach(&mut self, id: &str, kind: &str, path: RootedPath) -> Result<()> {
        let scope = super::observation::Scope::Comparison;
        self.observations.push(AuthoredObservation {
            id: id.parse()?,
            kind: kind.parse()?,
            path,
            scope,
        });
        Ok(())
    }

    /// The files that anchors are derived from.
    pub(crate) fn anchored_paths(&self) -> Vec<&RootedPath> {
        let (Source::Schedule(records) | Source::Jsonl(Dataset { path: records, .. })) =
            &self.comparison.dataset;
        let imported = self.execution.baseline.iter().chain(&self.execution.subject);
        imported
            .flat_map(|files| [&files.identity, &files.receipt])
            .chain([records, &self.comparison.policy])
            .collect()
    }

    /// `dataset` is what run mode made of its file, and `observations` are sorted by id.
    pub(super) fn normalize(
        &self,
        dataset: Option<Preparation>,
        observations: Vec<BoundObservation>,
    ) -> Result<NormalizedRequest> {
        let side = |side| {
            let SideRequest { artifact, runtime } = self.side(side).clone();
            SideRequest { artifact: Artifact { path: None, ..artifact }, runtime }
        };
        Ok(RequestOf {
            comparison: Comparison {
                baseline: side(Side::Baseline),
                dataset: dataset.map_or(Source::Schedule(SCHEDULE.parse()?), Source::Jsonl),
                metric: self.comparison.metric,
                policy: POLICY.parse()?,
                scorer_extension: self.comparison.scorer_extension.clone(),
                subject: side(Side::Subject),
                task: self.comparison.task.clone(),
            },
            execution: Execution::in_pack(self.execution.mode)?,
            format_version: RequestFormat::Tag,
            observations,
            output: Output { evidence: "evidence".parse()? },
        })
    }
}

impl NormalizedRequest {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let request: Self = json::from_canonical_line(bytes)?;
        request.check(&|_, error| error)?;
        json::demand_same(&Execution::in_pack(request.execution.mode)?, &request.execution)?;
        let Comparison { baseline, subject, dataset, policy, .. } = &request.comparison;
        let is_normal = (**policy == *POLICY && *request.output.evidence == *"evidence")
            && (baseline.artifact.path.is_none() && subject.artifact.path.is_none())
            && !matches!(dataset, Source::Schedule(path) if **path != *SCHEDULE)
            && request.observations.is_sorted_by(|left, right| left.id < right.id);
        ensure!(is_normal, "its paths or observations are not in their normal form");
        Ok(request)
    }
}

impl Execution {
    const RUN: Self =
        Self { baseline: None, mode: Mode::Run, records: None, schedule: None, subject: None };

    fn in_pack(mode: Mode) -> Result<Self> {
        let import = mode == Mode::Import;
        let files =
            |side| import.then(|| SideFiles::paths(side).try_map(RootedPath::try_from)).transpose();
        let path = |path: &str| import.then(|| path.parse()).transpose();
        let (baseline, subject) = (files(Side::Baseline)?, files(Side::Subject)?);
        Ok(Self { baseline, mode, records: path(PAIRED)?, schedule: path(SCHEDULE)?, subject })
    }
}

impl SideRequest {
    fn check(&self) -> Result<()> {
        let Artifact { locator, model_id, .. } = &self.artifact;
        check_length("`model_id`", model_id, 1024)?;
        check_length("`locator`", locator, 4096)?;
        ensure!(!model_id.contains("://"), "`model_id` is a URL"; hint: "that belongs in `locator`");
        ensure!(!is_local_path(locator), "`locator` is a path on this machine"; hint: "that belongs in `path`");
        for (name, value) in self.runtime.settings.iter() {
            name.parse::<Slug>().within("a setting")?;
            match value {
                Value::String(text) => check_length(name, text, 4096)?,
                Value::Array(_) | Value::Object(_) => {
                    bail!("the setting `{name}` is {}", value.kind())
                }
                _ => {}
            }
        }
        self.check_settings()
    }
}
