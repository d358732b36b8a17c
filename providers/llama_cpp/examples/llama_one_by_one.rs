//! The benchmark's peer: llama.cpp with its own defaults, scoring one record at a time from an empty
//! cache. Usage: `llama_one_by_one MODEL RECORDS THREADS`.

use std::io::Write;
use std::time::Instant;

use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::{LlamaModel, params::LlamaModelParams};
use serde_json::{Value, json};

const CONTEXT: u32 = 2048;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, model, records, threads] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: llama_one_by_one MODEL RECORDS THREADS".into());
    };
    let backend = LlamaBackend::init()?;
    let model = LlamaModel::load_from_file(&backend, model, &LlamaModelParams::default())?;
    let parameters = LlamaContextParams::default().with_n_ctx(CONTEXT.try_into().ok());
    let parameters =
        parameters.with_n_threads(threads.parse()?).with_n_threads_batch(threads.parse()?);
    let mut context = model.new_context(&backend, parameters)?;

    let (started, mut results) = (Instant::now(), Vec::new());
    for line in std::fs::read_to_string(records)?.lines() {
        let record: Value = serde_json::from_str(line)?;
        let [prompt, target] = ["prompt", "expected"].map(|key| {
            model.vocab().tokenize(record[key].as_str().unwrap_or_default().as_bytes(), false, true)
        });
        let (mut batch, first) = (LlamaBatch::new(CONTEXT as usize, 1), prompt.len() as i32 - 1);
        for (position, token) in (0..).zip(prompt.iter().chain(&target[..target.len() - 1])) {
            batch.add(*token, position, &[0], position >= first)?;
        }
        context.clear_kv_cache();
        context.decode(&mut batch)?;
        let terms = (first..).zip(&target).map(|(position, token)| {
            let logits = context.get_logits_ith(position);
            let highest = logits.iter().copied().fold(f32::MIN, f32::max);
            let total: f32 = logits.iter().map(|logit| (logit - highest).exp()).sum();
            f64::from(logits[token.0 as usize] - highest - total.ln())
        });
        results.push(terms.sum::<f64>());
    }
    let answer = json!({"seconds": started.elapsed().as_secs_f64(), "result": results});
    Ok(writeln!(std::io::stdout(), "{answer}")?)
}
