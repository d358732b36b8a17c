//! How much llama.cpp is given at once, and in which precision it keeps its cache.

use std::num::NonZeroU32;

use llama_cpp_2::context::params::{KvCacheType, LlamaContextParams};
use pairproof_abi::{Job, Mode, Settings};
use pairproof_scoring::{Limits, Result, size};
use serde_json::json;

use crate::hardware::Hardware;

const BATCH_TOKENS: usize = 512;
const SEQUENCES: usize = 16;
/// llama.cpp's own limit.
const MAX_SEQUENCES: usize = 256;
/// Every token attends over the whole cache, other sequences' cells too, so the cache is kept small.
const SPARE_CELLS: usize = 2048;

pub(crate) struct Tuning {
    threads: usize,
    batch: usize,
    microbatch: usize,
    sequences: usize,
    on_cpu: bool,
}

impl Tuning {
    pub(crate) fn of(job: &Job, context_length: usize, hardware: &Hardware) -> Result<Self> {
        let (on_cpu, threads) = (hardware.gpus.is_empty(), rayon::current_num_threads().min(256));
        let batch = size(job, "prompt_batch_size")?.unwrap_or(BATCH_TOKENS.min(context_length));
        Ok(Self {
            threads: size(job, "cpu_threads")?.unwrap_or(threads),
            batch,
            microbatch: size(job, "prompt_microbatch_size")?.unwrap_or(batch),
            sequences: match job.mode {
                // Alone in the cache, a token's cell is its position, so its sums have the same order
                // whatever else is scored. The CPU is as fast that way.
                Mode::Likelihood if on_cpu => 1,
                _ => size(job, "batch_size")?.unwrap_or(SEQUENCES).min(MAX_SEQUENCES).min(batch),
            },
            on_cpu,
        })
    }

    pub(crate) fn settings(&self) -> Settings {
        let settings = [
            ("batch_size", json!(self.sequences)),
            ("cpu_threads", json!(self.threads)),
            ("device", json!(if self.on_cpu { "cpu" } else { "cuda" })),
            ("kv_cache_dtype", json!(if self.on_cpu { "f32" } else { "f16" })),
            ("prompt_batch_size", json!(self.batch)),
            ("prompt_microbatch_size", json!(self.microbatch)),
        ];
        settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// The limits for a job whose longest sequence has this many tokens.
    pub(crate) fn limits(&self, longest: usize, sharing: bool) -> Limits {
        let slots = longest + (longest * (self.sequences - 1)).min(SPARE_CELLS);
        Limits { batch_tokens: self.batch, sequences: self.sequences, slots, sharing }
    }

    pub(crate) fn context(&self, limits: Limits) -> Result<LlamaContextParams> {
        // llama.cpp cuts the batch down to the cache.
        let cells = limits.slots.max(self.batch).try_into()?;
        let parameters = LlamaContextParams::default()
            .with_n_ctx(NonZeroU32::new(cells))
            .with_n_seq_max(self.sequences.try_into()?)
            .with_kv_unified(true)
            .with_swa_full(true)
            .with_n_batch(self.batch.try_into()?)
            .with_n_ubatch(self.microbatch.try_into()?)
            .with_n_threads(self.threads.try_into()?)
            .with_n_threads_batch(self.threads.try_into()?);
        // With the defaults, a result depends on the size of its batch.
        Ok(match self.on_cpu {
            true => parameters
                .with_type_k(KvCacheType::F32)
                .with_type_v(KvCacheType::F32)
                .with_flash_attention_policy(llama_cpp_sys_2::LLAMA_FLASH_ATTN_TYPE_DISABLED),
            false => parameters,
        })
    }
}
