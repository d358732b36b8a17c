//! Loading a model's weights.

use std::ffi::CString;
use std::pin::pin;

use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::{LlamaModelParams, kv_overrides::ParamOverrideValue};
use pairproof_scoring::Result;

use crate::{hardware::Hardware, header::Header, log};

const ORIGINAL_LENGTH: &str = "rope.scaling.original_context_length";

/// LongRoPE has factors for short sequences, and others for long ones. llama.cpp would choose by the
/// size of its cache, and so by the job's longest record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Factors {
    Short,
    ByCache,
}

/// If a model has LongRoPE, the most tokens that its short factors are for.
pub(crate) fn short_length(header: &Header) -> Option<usize> {
    let length = header.integer(ORIGINAL_LENGTH).filter(|_| header.has("rope_factors_long.weight"));
    length?.try_into().ok()
}

/// Fails as loading would on a tensor that is missing, unknown or misshapen. Reads no tensor's data.
pub(crate) fn check(backend: &LlamaBackend, header: &Header) -> Result<()> {
    let parameters = LlamaModelParams::default().with_n_gpu_layers(0).with_no_alloc(true);
    LlamaModel::load_from_file(backend, &header.path, &parameters).map(drop).map_err(log::explain)
}

pub(crate) fn load(
    backend: &LlamaBackend,
    header: &Header,
    hardware: &Hardware,
    factors: Factors,
) -> Result<LlamaModel> {
    let layers = if hardware.gpus.is_empty() { 0 } else { u32::MAX };
    let mut parameters =
        pin!(LlamaModelParams::default().with_n_gpu_layers(layers).with_devices(&hardware.gpus)?);
    if factors == Factors::Short {
        let endless = ParamOverrideValue::Int(i32::MAX.into());
        parameters
            .as_mut()
            .append_kv_override(&CString::new(header.key(ORIGINAL_LENGTH))?, endless);
    }
    LlamaModel::load_from_file(backend, &header.path, &parameters).map_err(log::explain)
}
