//! From records to tokens, and from generated tokens back to text.

mod chat;
mod tokenizer;

use std::collections::BTreeSet;

use pairproof_abi::{Completion, Job, Mode, Plan, Prompt, Record};
use rayon::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::{chat::ChatTemplate, tokenizer::Tokenizer};
use crate::{Result, config::Config, refuse, snapshot::Snapshot};

/// Several times what any tokenizer averages on real text.
const BYTES_PER_TOKEN: usize = 32;
const TOKENIZER_FILES: [&str; 4] =
    [tokenizer::FILE, chat::SETTINGS_FILE, chat::SPECIAL_TOKENS_FILE, chat::TEMPLATE_FILE];

/// Covers every file that decides how a record becomes tokens.
pub(crate) fn tokenizer_sha256(snapshot: Snapshot<'_>) -> Result<String> {
    let mut hasher = Sha256::new();
    for name in TOKENIZER_FILES.into_iter().filter(|name| snapshot.has(name)) {
        let text = snapshot.text(name)?;
        hasher.update(format!("{name}\0{}\0", text.len()));
        hasher.update(text);
    }
    Ok(hex::encode(hasher.finalize()))
}

/// A model's tokenizer, chat template and limits.
pub(crate) struct Codec {
    tokenizer: Tokenizer,
    chat: ChatTemplate,
    /// The end tokens of `generation_config.json`, or else of `config.json`.
    eos: BTreeSet<u32>,
    context_length: usize,
    vocabulary: usize,
}

/// A job in tokens.
pub(crate) struct Encoded<'a> {
    pub(crate) records: Vec<EncodedRecord<'a>>,
    pub(crate) end_tokens: BTreeSet<u32>,
    pub(crate) plan: Plan,
}

pub(crate) struct EncodedRecord<'a> {
    pub(crate) id: &'a str,
    /// The prompt, then the target if there is one.
    pub(crate) tokens: Vec<u32>,
    pub(crate) prompt_length: usize,
    /// Whether the prompt leaves a `<think>` block open.
    pub(crate) thinking: bool,
    is_chat: bool,
    /// Whether the target's tokens spell something other than the target.
    altered: bool,
}

impl Codec {
    pub(crate) fn load(snapshot: Snapshot<'_>, config: &Config) -> Result<Self> {
        let generation: Value = snapshot.json_or_default("generation_config.json")?;
        let eos =
            generation.get("eos_token_id").filter(|eos| !eos.is_null()).unwrap_or(&config.eos);
        let eos = eos.as_array().map_or(std::slice::from_ref(eos), Vec::as_slice);
        Ok(Self {
            tokenizer: Tokenizer::load(snapshot)?,
            chat: ChatTemplate::load(snapshot)?,
            eos: eos.iter().filter_map(|id| id.as_u64()?.try_into().ok()).collect(),
            context_length: config.context_length,
            vocabulary: config.vocabulary,
        })
    }

    pub(crate) fn encode<'a>(&self, job: &'a Job) -> Result<Encoded<'a>> {
        let encode = |record: &'a Record| {
            let encoded = self.encode_record(record, &job.mode);
            encoded.map_err(|failure| failure.within(format_args!("record `{}`", record.id)))
        };
        // Collected whole first, so that the error is always that of the first bad record.
        let records: Vec<_> = job.records.par_iter().map(encode).collect();
        let records: Vec<_> = records.into_iter().collect::<Result<_>>()?;
        let is_chat = records.iter().any(|record| record.is_chat);

        let mut plan = Plan::default();
        let mut set = |key: &str, value| plan.settings.insert(key.to_owned(), value);
        let bos = match records.first().filter(|_| is_chat) {
            Some(first) => self.bos().filter(|bos| first.tokens[0] == *bos).into_iter().collect(),
            None => self.tokenizer.prefix.clone(),
        };
        set("bos", json!(self.tokenizer.spell(&bos)));
        set("chat_template", json!(self.chat.digest().filter(|_| is_chat)));
        let mut end_tokens = BTreeSet::new();
        if let Mode::Generation { stop, .. } = &job.mode {
            end_tokens = self.end_tokens(is_chat, stop);
            set("end_tokens", json!(end_tokens));
        }
        let mut altered = records.iter().filter(|record| record.altered);
        plan.warnings.extend(altered.next().map(|first| {
            format!(
                "the tokenizer drops or changes part of the expected text in {} of the records, \
                 first in `{}`.",
                altered.count() + 1,
                first.id
            )
        }));
        Ok(Encoded { records, end_tokens, plan })
    }

    /// The text of generated tokens. It continues a plain prompt, but starts a reply afresh.
    pub(crate) fn decode(&self, record: &EncodedRecord<'_>, generated: &[u32]) -> Result<String> {
        self.tokenizer.decode(generated, !record.is_chat)
    }

    fn encode_record<'a>(&self, record: &'a Record, mode: &Mode) -> Result<EncodedRecord<'a>> {
        // Tokenizing takes a hundred times a text's size in memory, so the hopeless is refused first.
        let prompt_bytes = match &record.prompt {
            Prompt::Text(text) => text.len(),
            Prompt::Chat(messages) => messages.iter().map(|message| message.content.len()).sum(),
        };
        let bytes = prompt_bytes + record.target.as_ref().map_or(0, String::len);
        if bytes > (self.context_length * BYTES_PER_TOKEN).max(1 << 20) {
            refuse!(
                "too long: {bytes} bytes cannot fit the model's context of {} tokens",
                self.context_length
            );
        }
        let is_chat = matches!(record.prompt, Prompt::Chat(_));
        let (mut tokens, thinking) = match &record.prompt {
            Prompt::Text(text) => (self.tokenizer.prompt(text)?, Completion::opens_thinking(text)),
            // A template writes its own special tokens, BOS among them, so none is added.
            Prompt::Chat(messages) => {
                let text = self.chat.render(messages)?;
                (self.tokenizer.verbatim(&text)?, Completion::opens_thinking(&text))
            }
        };
        let (prompt_length, mut altered) = (tokens.len(), false);
        if prompt_length == 0 {
            refuse!("the prompt has no tokens, and this model adds no BOS to predict from");
        }
        let (after, what) = match mode {
            Mode::Generation { max_tokens, .. } => (*max_tokens, "`--max-tokens`"),
            // Tokenized apart from the prompt: together, a target could merge into it and vanish.
            Mode::Likelihood => {
                let text = record.target.as_deref().unwrap_or_default();
                let target = self.tokenizer.continuation(text)?;
                if target.is_empty() {
                    refuse!("the expected text has no tokens");
                }
                altered = !self.tokenizer.spells(&target, text)?;
                tokens.extend(&target);
                (target.len(), "the expected text")
            }
        };
        if prompt_length.saturating_add(after) > self.context_length {
            refuse!(
                "too long: the prompt ({prompt_length} tokens) and {what} ({after}) exceed the \
                 model's context of {}", self.context_length;
                hint: "nothing is ever truncated: shorten or remove the record, or use fewer `--shots`"
            );
        }
        if let Some(token) = tokens.iter().find(|token| **token as usize >= self.vocabulary) {
            refuse!(
                "the tokenizer gives token {token}, but the model has only {}",
                self.vocabulary
            );
        }
        Ok(EncodedRecord { id: &record.id, tokens, prompt_length, thinking, is_chat, altered })
    }

    fn bos(&self) -> Option<u32> {
        let named = self.chat.special_token("bos_token").and_then(|text| self.tokenizer.id(text));
        self.tokenizer.prefix.first().copied().or(named)
    }

    /// Special tokens never reach the text, so a stop string that is one ends the answer here.
    fn end_tokens(&self, is_chat: bool, stop: &[String]) -> BTreeSet<u32> {
        let named = self.chat.special_token("eos_token").filter(|_| is_chat || self.eos.is_empty());
        let stops = stop.iter().filter_map(|stop| self.tokenizer.id(stop));
        let stops = stops.filter(|token| self.tokenizer.is_hidden(*token));
        self.eos
            .iter()
            .copied()
            .chain(named.and_then(|it| self.tokenizer.id(it)))
            .chain(stops)
            .collect()
    }
}
