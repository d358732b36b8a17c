//! How much llama.cpp is given at once, and in which precision it keeps its cache.

use std::num::NonZeroU32;

use llama_cpp_2::context::params::{KvCacheType, LlamaContextParams};
use pairproof_abi::{Job, Mode, Settings};
use pairproof_scoring::{Limits, Result, refuse, size};
use serde_json::json;

use crate::{hardware::Hardware, lanes::FILLERS};

const BATCH_TOKENS: usize = 512;
const SEQUENCES: usize = 16;
/// llama.cpp's own limit on sequences.
const MAX_SEQUENCES: usize = 256;
/// Every token attends over the whole cache, other sequences' cells too, so the cache is kept small.
const SPARE_CELLS: usize = 2048;
/// Every row of a batch attends as far as its last one, rounded up to this many cells.
const ATTENDED_CELLS: usize = 256;
/// Contexts run side by side only while their longest records together have no more tokens than this.
const SIDE_BY_SIDE_TOKENS: usize = 256;
const MOST_CONTEXTS: usize = 4;
/// The cache's types, by the names of llama.cpp's own tools.
const CACHE_TYPES: [(&str, KvCacheType); 8] = [
    ("f32", KvCacheType::F32),
    ("f16", KvCacheType::F16),
    ("bf16", KvCacheType::BF16),
    ("q8_0", KvCacheType::Q8_0),
    ("q5_1", KvCacheType::Q5_1),
    ("q5_0", KvCacheType::Q5_0),
    ("q4_1", KvCacheType::Q4_1),
    ("q4_0", KvCacheType::Q4_0),
];

#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    threads: usize,
    batch: usize,
    microbatch: usize,
    sequences: usize,
    on_cpu: bool,
    cache: (&'static str, KvCacheType),
    /// Whether a result is kept from depending on its batch.
    is_exact: bool,
}

impl Tuning {
    pub(crate) fn of(job: &Job, context_length: usize, hardware: &Hardware) -> Result<Self> {
        let (on_cpu, threads) = (hardware.gpus.is_empty(), rayon::current_num_threads().min(256));
        let batch = size(job, "prompt_batch_size")?.unwrap_or(BATCH_TOKENS.min(context_length));
        let is_exact = on_cpu && job.mode == Mode::Likelihood;
        let usual = if on_cpu { "f32" } else { "f16" };
        let name = job.settings.kv_cache_dtype.as_deref().unwrap_or(usual);
        let Some(cache) = CACHE_TYPES.into_iter().find(|it| it.0 == name) else {
            refuse!("llama.cpp has no cache of the type `{name}`");
        };
        Ok(Self {
            cache,
            threads: size(job, "cpu_threads")?.unwrap_or(threads),
            batch,
            microbatch: size(job, "prompt_microbatch_size")?.unwrap_or(batch),
            sequences: match is_exact {
                // Alone in the cache, a token's cell is its position, so its sums have the same order
                // whatever else is scored. The CPU is as fast that way.
                true => 1,
                false => {
                    size(job, "batch_size")?.unwrap_or(SEQUENCES).min(MAX_SEQUENCES).min(batch)
                }
            },
            on_cpu,
            is_exact,
        })
    }

    pub(crate) fn settings(&self) -> Settings {
        let settings = [
            ("batch_size", json!(self.sequences)),
            ("cpu_threads", json!(self.threads)),
            ("device", json!(if self.on_cpu { "cpu" } else { "cuda" })),
            ("kv_cache_dtype", json!(self.cache.0)),
            ("prompt_batch_size", json!(self.batch)),
            ("prompt_microbatch_size", json!(self.microbatch)),
        ];
        settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// How many contexts share a job whose longest sequence has this many tokens, and the tuning of
    /// each. Threads that work on one short record spend much of their time waiting for each other.
    pub(crate) fn split(&self, longest: usize) -> (usize, Self) {
        let most = if self.is_exact { MOST_CONTEXTS.min(SIDE_BY_SIDE_TOKENS / longest) } else { 1 };
        let count = (1..=most).rfind(|count| self.threads.is_multiple_of(*count)).unwrap_or(1);
        (count, Self { threads: self.threads / count, ..*self })
    }

    /// The limits for a job whose longest sequence has this many tokens.
    pub(crate) fn limits(&self, longest: usize, sharing: bool) -> Limits {
        let slots = longest + (longest * (self.sequences - 1)).min(SPARE_CELLS);
        // llama.cpp must not split a batch that has been filled up.
        let batch_tokens = if self.fills(sharing) {
            self.batch.min(self.microbatch).min(ATTENDED_CELLS)
        } else {
            self.batch
        };
        Limits { batch_tokens, sequences: self.sequences, slots, sharing }
    }

    /// Whether batches get filler rows. Without `sharing`, a record's batches depend on it alone.
    pub(crate) fn fills(&self, sharing: bool) -> bool {
        self.is_exact && sharing
    }

    pub(crate) fn context(&self, limits: Limits) -> Result<LlamaContextParams> {
        let lanes = usize::from(self.fills(limits.sharing));
        let [slots, batch, microbatch] =
            [limits.slots, self.batch, self.microbatch].map(|size| size + lanes * FILLERS);
        // llama.cpp cuts the batch down to the cache.
        let cells = slots.max(batch).try_into()?;
        let parameters = LlamaContextParams::default()
            .with_n_ctx(NonZeroU32::new(cells))
            .with_n_seq_max((self.sequences + lanes).try_into()?)
            .with_kv_unified(true)
            .with_swa_full(true)
            .with_n_batch(batch.try_into()?)
            .with_n_ubatch(microbatch.try_into()?)
            .with_n_threads(self.threads.try_into()?)
            .with_n_threads_batch(self.threads.try_into()?)
            .with_type_k(self.cache.1)
            .with_type_v(self.cache.1);
        // With flash attention, a result depends on the size of its batch. Only a quantized cache needs it.
        Ok(match self.on_cpu && !self.cache.0.starts_with('q') {
            true => parameters
                .with_flash_attention_policy(llama_cpp_sys_2::LLAMA_FLASH_ATTN_TYPE_DISABLED),
            false => parameters,
        })
    }
}
