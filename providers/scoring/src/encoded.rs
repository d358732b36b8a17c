//! A job in tokens.

use std::collections::BTreeSet;

use pairproof_abi::divergence::{Position, Role};
use pairproof_abi::workload::{self, Workload};
use pairproof_abi::{Job, Mode, Plan};
use sha2::{Digest, Sha256};

use crate::{Codec, Result, dialect::Dialect};

/// A job in tokens.
#[expect(missing_debug_implementations, reason = "it holds a codec")]
pub struct Encoded<'a> {
    /// How it would run.
    pub plan: Plan,
    pub(crate) codec: &'a Codec,
    pub(crate) mode: &'a Mode,
    pub(crate) records: Vec<EncodedRecord<'a>>,
    pub(crate) end_tokens: BTreeSet<u32>,
    /// For a divergence, the job's role, and how many tokens are no padding.
    pub(crate) role: Option<(Role, usize)>,
    /// Whether its targets are another side's answers.
    pub(crate) is_reading: bool,
}

pub(crate) struct EncodedRecord<'a> {
    pub(crate) id: &'a str,
    /// The prompt, then the target if there is one.
    pub(crate) tokens: Vec<u32>,
    pub(crate) prompt_length: usize,
    pub(crate) dialect: &'static Dialect,
    /// Whether the prompt leaves the model reasoning.
    pub(crate) thinking: bool,
    /// If it follows another model, what that predicted.
    pub(crate) led: Vec<Position>,
    pub(crate) is_chat: bool,
    /// Whether the target's tokens spell something other than the target.
    pub(crate) altered: bool,
}

impl Encoded<'_> {
    /// The most tokens that one of its sequences can reach.
    pub fn longest(&self) -> usize {
        self.records.iter().map(|record| record.reach(self.mode)).max().unwrap_or(0)
    }

    /// Takes out the records that can put more than so many tokens through the model.
    pub fn split_off_longer(&mut self, length: usize) -> Self {
        // A sequence's last token is only predicted.
        let is_longer = |record: &mut EncodedRecord<'_>| record.reach(self.mode) - 1 > length;
        let records = self.records.extract_if(.., is_longer).collect();
        Self { plan: Plan::default(), records, end_tokens: self.end_tokens.clone(), ..*self }
    }

    /// The plan, with the job's size if the host asks for it. `model` gives all of that but the tokens.
    pub fn into_plan(self, job: &Job, model: impl FnOnce() -> Result<Workload>) -> Result<Plan> {
        let mut plan = self.plan;
        if job.settings.contains_key(workload::SETTING) {
            let mut sequences = Vec::from_iter(self.records.iter().map(|it| &it.tokens[..]));
            sequences.sort_unstable();
            let (mut workload, mut previous) = (model()?, &[][..]);
            for tokens in sequences {
                let shared = tokens.iter().zip(previous).take_while(|(own, other)| own == other);
                workload.tokens += (tokens.len() - shared.count()) as u64;
                previous = tokens;
            }
            plan.settings.insert(workload::SETTING.to_owned(), serde_json::to_value(workload)?);
        }
        Ok(plan)
    }
}

impl EncodedRecord<'_> {
    /// The start of its tokens' digest.
    pub(crate) fn fingerprint(&self) -> u64 {
        let bytes: Vec<u8> = self.tokens.iter().flat_map(|token| token.to_le_bytes()).collect();
        u64::from_be_bytes(Sha256::digest(bytes).as_chunks().0[0])
    }

    fn reach(&self, mode: &Mode) -> usize {
        self.tokens.len()
            + if let Mode::Generation { max_tokens, .. } = mode { *max_tokens } else { 0 }
    }
}
