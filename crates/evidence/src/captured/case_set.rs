//! The questions of a comparison, without anybody's answers.

use pairproof_canon::json::{self, Value};
use pairproof_canon::{Digest, Result, constant};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_RECORDS, Name, Record, Run, Tags, check_count, check_unique};

constant!(CaseSetFormat = "invarlock/evaluation-case-set-v1");

/// What both sides of a pair have in common.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// The right answer.
    pub expected: Value,
    /// The record's id.
    pub id: Name,
    /// What the model is given.
    pub input: Value,
    /// What slices select by.
    pub metadata: Tags,
}

/// A [`Case`] that is borrowed.
#[derive(Serialize)]
pub(crate) struct CaseOf<'a> {
    expected: &'a Value,
    id: &'a Name,
    input: &'a Value,
    metadata: &'a Tags,
}

impl<'a> From<&'a Record> for CaseOf<'a> {
    fn from(Record { expected, id, input, metadata, .. }: &'a Record) -> Self {
        Self { expected, id, input, metadata }
    }
}

impl<'a> From<&'a Case> for CaseOf<'a> {
    fn from(Case { expected, id, input, metadata }: &'a Case) -> Self {
        Self { expected, id, input, metadata }
    }
}

/// Cases sorted by id. A policy can pin their digest, so that nobody drops the hard ones.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaseSet<C = Case> {
    cases: Vec<C>,
    format: CaseSetFormat,
}

impl CaseSet {
    /// Sorts and checks these cases.
    pub fn new(mut cases: Vec<Case>) -> Result<Self> {
        check_count("cases", cases.len(), 1..=MAX_RECORDS)?;
        check_unique("case id", cases.iter().map(|case| &case.id))?;
        cases.sort_by(|left, right| left.id.cmp(&right.id));
        Ok(Self { cases, format: CaseSetFormat::Tag })
    }

    /// Reads a case set in any order and layout.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::new(json::from_authored::<Self>(bytes)?.cases)
    }

    /// The cases, sorted by id.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// The digest that a policy pins.
    pub fn digest(&self) -> Result<Digest> {
        Digest::of_json(self)
    }
}

impl Run {
    /// The digest of the case set that this run answers.
    pub fn case_set_digest(&self) -> Result<Digest> {
        digest_of_cases(self.records.iter())
    }
}

impl Record {
    /// The case that this record answers.
    pub fn case(&self) -> Case {
        let CaseOf { expected, id, input, metadata } = self.into();
        Case {
            expected: expected.clone(),
            id: id.clone(),
            input: input.clone(),
            metadata: metadata.clone(),
        }
    }
}

/// The digest of a case set, from cases or records in any order.
pub(crate) fn digest_of_cases<'a>(
    cases: impl Iterator<Item = impl Into<CaseOf<'a>>>,
) -> Result<Digest> {
    let mut cases: Vec<CaseOf<'_>> = cases.map(Into::into).collect();
    cases.sort_by_key(|case| case.id);
    Digest::of_json(&CaseSet { cases, format: CaseSetFormat::Tag })
}
