//! What llama.cpp can run on here.

use llama_cpp_2::{LlamaBackendDevice, list_llama_ggml_backend_devices};
use pairproof_abi::{Device, Job};
use pairproof_scoring::{Result, refuse};

/// Where one job runs.
pub(crate) struct Hardware {
    /// llama.cpp's indexes of the GPUs. There are none for a job on the CPU.
    pub(crate) gpus: Vec<usize>,
    pub(crate) device: Device,
}

impl Hardware {
    pub(crate) fn of(job: &Job) -> Result<Self> {
        let wanted = job.settings.device.as_deref().unwrap_or("cpu");
        let mut devices = list_llama_ggml_backend_devices();
        devices.retain(|device| kind(device) == wanted);
        let Some(first) = devices.first() else {
            match wanted {
                "cuda" if !cfg!(feature = "cuda") => {
                    refuse!("this `llama_cpp` was built without CUDA"; hint: "install it with `--features cuda`")
                }
                _ => refuse!("llama.cpp finds no device `{wanted}`"),
            }
        };
        Ok(Self {
            device: Device { name: first.description.trim().to_owned(), ..Device::default() },
            gpus: devices.iter().filter(|_| wanted != "cpu").map(|device| device.index).collect(),
        })
    }
}

pub(crate) fn all() -> Vec<String> {
    let show =
        |device: &LlamaBackendDevice| format!("{} ({})", kind(device), device.description.trim());
    list_llama_ggml_backend_devices().iter().map(show).collect()
}

fn kind(device: &LlamaBackendDevice) -> String {
    device.backend.to_lowercase()
}
