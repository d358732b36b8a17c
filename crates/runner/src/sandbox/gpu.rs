//! What the libraries of a GPU worker need beyond the driver: compilers, settings and cached kernels.

use std::path::PathBuf;
use std::process::Command;

use pairproof_canon::environment::variable;

use crate::{Confinement, hub};

/// Variables that a GPU worker keeps. Each is named in full, since a prefix would match `NVIDIA_API_KEY`.
const SETTINGS: [&str; 10] = [
    "CUBLAS_WORKSPACE_CONFIG",
    "CUDA_DEVICE_ORDER",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "NCCL_P2P_DISABLE",
    "NVIDIA_TF32_OVERRIDE",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "TORCH_CUDA_ARCH_LIST",
    "USE_HUB_KERNELS",
];
/// Variables that a GPU worker keeps, and whose paths it may read.
const PATHS: [&str; 9] = [
    "CC",
    "CPATH",
    "CUDA_HOME",
    "CUDA_PATH",
    "CXX",
    "LIBRARY_PATH",
    "TRITON_LIBCUDA_PATH",
    "TRITON_PTXAS_BLACKWELL_PATH",
    "TRITON_PTXAS_PATH",
];
/// How the folders of kernels begin in the Hub's cache, where models and data sets lie too.
const KERNEL_FOLDERS: [&str; 2] = ["kernels--", "models--kernels-community--"];

pub(crate) fn provide(command: &mut Command, confinement: &mut Confinement) {
    command.envs(SETTINGS.into_iter().chain(PATHS).filter_map(|it| Some((it, variable(it)?))));
    for value in PATHS.into_iter().filter_map(variable) {
        confinement.support.extend(std::env::split_paths(&value).filter(|it| it.is_absolute()));
    }
    let cache = variable("KERNELS_CACHE").map(PathBuf::from).or(hub::cache_folder().ok());
    if let Some(cache) = cache.and_then(|cache| std::path::absolute(cache).ok()) {
        let entries = std::fs::read_dir(&cache).into_iter().flatten().flatten();
        let kernels = entries.filter(|entry| {
            KERNEL_FOLDERS
                .iter()
                .any(|start| entry.file_name().to_string_lossy().starts_with(start))
        });
        confinement.support.extend(kernels.map(|entry| entry.path()));
        command.env("KERNELS_CACHE", cache);
    }
}
