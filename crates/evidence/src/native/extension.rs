//! Scorer extensions. A scorer gives one value in [0, 1] for each record; the core does the rest.

use std::fmt;
use std::sync::Arc;

use pairproof_canon::files::{self, KIB};
use pairproof_canon::json::{self, Map, Number, Value};
use pairproof_canon::{
    BareDigest, Context, Digest, Result, checked_string, constant, ensure, error,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words::{Abi, is_slug};
use crate::rules::check_count;
use crate::scorer;

/// The built-in scorers, with the descriptors that the format gives them.
const BUILT_IN: [(&str, &str); 5] = [
    ("normalized_match", "bf5db1886082e8c5c87b096a8f93c127c701c15a037219f1a3b8c13b914ceeae"),
    ("token_f1", "b6094f4ffd3d2bac99096768771dc177412b5452cd44d65c419a280105879686"),
    ("numeric_tolerance", "3843f034b517f9fd14b44efaa0d40f5a9a730266c748bf022e3fbd04f5083eb6"),
    ("json_exact", "3b8c0bb006a41a9a1f1fa536a7c3aeec9fc28d6715c438f38235ddd85f96f0e3"),
    ("json_fields", "f3de13998e33cdc766f3e199e5bf5ffbe6f797eff493d43bb29102c5d143e26c"),
];
const BUILT_IN_PREFIX: &str = "invarlock.";
const BUILT_IN_VERSION: &str = "1.0.0";

constant!(BindingFormat = "invarlock/scorer-extension-binding-v1");
checked_string!(
    /// A scorer's name.
    ScorerId, "a scorer's id (two or more names joined by dots)", |text| {
    text.len() <= 256 && text.contains('.') && text.split('.').all(is_slug)
});
checked_string!(
    /// A scorer's version.
    Version, "a version such as `1.0.0`", |text| {
    let is_number = |part: &str| part.parse::<u64>().is_ok_and(|number| number.to_string() == part);
    text.split('.').count() == 3 && text.split('.').all(is_number)
});

/// A deterministic way to score answers.
pub trait Scorer: Send + Sync {
    /// The digest that requests and policies pin as `descriptor_sha256`. The digest must change
    /// whenever a score could.
    fn descriptor(&self) -> Digest;

    /// One value in [0, 1] for each answer. `configuration` is a JSON object.
    fn score(&self, configuration: &str, answers: &[Answer<'_>]) -> Result<Vec<f64>>;
}

/// One side's answer on one record. A scorer is not told which side.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Answer<'a> {
    /// The record's id.
    pub record_id: &'a str,
    /// The right answer.
    pub expected_output: &'a str,
    /// What the model answered.
    pub output_text: &'a str,
}

/// The scorers that a caller authorizes. The five built-in ones are always there.
#[derive(Clone, Default)]
pub struct Registry(Vec<Arc<dyn Scorer>>);

impl Registry {
    /// Authorizes a scorer for every binding that pins its descriptor.
    pub fn register(&mut self, scorer: impl Scorer + 'static) -> &mut Self {
        self.0.push(Arc::new(scorer));
        self
    }

    /// The scorer that a binding pins, if it is authorized and can run here.
    pub fn find(&self, binding: &Binding) -> Result<Arc<dyn Scorer>> {
        if let Some(built_in) = binding.built_in()? {
            return built_in.scorer.check_available().map(|()| Arc::new(built_in) as _);
        }
        let descriptor = binding.descriptor_sha256.0;
        self.0.iter().find(|scorer| scorer.descriptor() == descriptor).cloned().ok_or_else(|| {
            error!(
                "the scorer `{}` is not authorized", binding.scorer_id;
                hint: "if you trust it, pass `--allow-scorer FILE` with the file whose SHA-256 is {}", descriptor.hex()
            )
        })
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|scorer| scorer.descriptor())).finish()
    }
}

/// A scorer and its configuration, as a request pins them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub(super) configuration: Map,
    pub(super) configuration_sha256: BareDigest,
    pub(super) descriptor_sha256: BareDigest,
    format_version: BindingFormat,
    scorer_abi: Abi,
    /// The scorer's name.
    pub scorer_id: ScorerId,
    pub(super) scorer_version: Version,
}

impl Binding {
    /// The binding of a built-in scorer, named without its prefix.
    pub fn of_built_in(name: &str, configuration: Map) -> Result<Self> {
        Ok(Self {
            configuration_sha256: BareDigest::of_json(&configuration)?,
            configuration,
            descriptor_sha256: built_in_descriptor(name)?,
            format_version: BindingFormat::Tag,
            scorer_abi: Abi::Tag,
            scorer_id: format!("{BUILT_IN_PREFIX}{name}").try_into()?,
            scorer_version: BUILT_IN_VERSION.parse()?,
        })
    }

    /// The name without its prefix, and the configuration, if the scorer is a built-in one.
    pub fn as_built_in(&self) -> Result<Option<(&str, &Map)>> {
        let name = self.built_in()?.and(self.scorer_id.strip_prefix(BUILT_IN_PREFIX));
        Ok(name.map(|name| (name, &self.configuration)))
    }

    /// The format reads `-0.0` in a configuration as `0.0`.
    pub(super) fn normalize(&mut self) {
        fn unsigned(value: &Value) -> Value {
            match value {
                Value::Number(Number::Float(float)) => Value::Number((float + 0.0).into()),
                Value::Array(items) => Value::Array(items.iter().map(unsigned).collect()),
                Value::Object(map) => {
                    Value::object(map.iter().map(|(key, value)| (key, unsigned(value))))
                }
                other => other.clone(),
            }
        }
        self.configuration =
            self.configuration.iter().map(|(key, value)| (key, unsigned(value))).collect();
    }

    pub(super) fn check(&self) -> Result<()> {
        let bytes = json::to_vec(&self.configuration)?;
        check_count("keys in `configuration`", self.configuration.len(), 0..=256)?;
        files::check_size(bytes.len() as u64, 64 * KIB).within("`configuration`")?;
        BareDigest::of(bytes).demand("`configuration_sha256`", self.configuration_sha256)?;
        self.built_in().map(drop)
    }

    /// The built-in scorer that the binding names, if any. Fails if another scorer takes a built-in name.
    pub(super) fn built_in(&self) -> Result<Option<BuiltIn>> {
        let Some(name) = self.scorer_id.strip_prefix(BUILT_IN_PREFIX) else { return Ok(None) };
        built_in_descriptor(name)?.demand("`descriptor_sha256`", self.descriptor_sha256)?;
        ensure!(
            *self.scorer_version == *BUILT_IN_VERSION,
            "`scorer_version` must be {BUILT_IN_VERSION}"
        );
        let scorer =
            scorer::Scorer::configure(name, &self.configuration).within("`configuration`")?;
        Ok(Some(BuiltIn { scorer, descriptor: self.descriptor_sha256.0 }))
    }
}

fn built_in_descriptor(name: &str) -> Result<BareDigest> {
    let found = BUILT_IN.iter().find(|(known, _)| *known == name);
    found.ok_or_else(|| error!("there is no built-in scorer `{name}`"))?.1.parse()
}

pub(super) struct BuiltIn {
    scorer: scorer::Scorer,
    descriptor: Digest,
}

impl Scorer for BuiltIn {
    fn descriptor(&self) -> Digest {
        self.descriptor
    }

    fn score(&self, _: &str, answers: &[Answer<'_>]) -> Result<Vec<f64>> {
        let score = |answer: &Answer<'_>| {
            let score =
                self.scorer.score(&answer.expected_output.into(), &answer.output_text.into());
            score.within(format_args!("record `{}`", answer.record_id))
        };
        answers.iter().map(score).collect()
    }
}
