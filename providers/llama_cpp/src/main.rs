//! The provider `llama_cpp`: GGUF files, on the CPU or on CUDA.

mod hardware;
mod lanes;
mod log;
mod tuning;
mod vocabulary;

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::process::ExitCode;

use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::model::{LlamaModel, params::LlamaModelParams};
use pairproof_abi::{
    ABI, Artifact, Backend, Capabilities, Description, Failure, Identity, Job, Plan, Provider,
};
use pairproof_scoring::{Codec, Kept, Report, Result, refuse, size};
use pairproof_weights::gguf::Gguf;
use serde_json::json;

use crate::{hardware::Hardware, lanes::Lanes, tuning::Tuning};

fn main() -> ExitCode {
    log::capture();
    let serve = |backend| {
        pairproof_abi::serve(
            &mut LlamaCpp { model: Kept::default(), backend },
            std::io::stdin().lock(),
            std::io::stdout().lock(),
        )
    };
    match LlamaBackend::init().map(serve) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

struct LlamaCpp {
    /// Fields are dropped in order, and a model must be freed before its backend.
    model: Kept<LlamaModel>,
    backend: LlamaBackend,
}

impl Provider for LlamaCpp {
    fn describe(&self) -> Description {
        let (version, source) = (locked("version"), locked("checksum"));
        Description {
            abi: ABI,
            name: "llama_cpp".to_owned(),
            version: format!("{} (llama-cpp-sys-2 {version})", env!("CARGO_PKG_VERSION")),
            formats: vec!["gguf".to_owned()],
            backend: Some(Backend {
                name: "llama.cpp".to_owned(),
                version: format!("llama-cpp-sys-2 {version}"),
                source_sha256: Some(source.to_owned()),
                build_sha256: None,
            }),
            devices: hardware::all(),
            caveat: hardware::slowness(),
            ..Description::default()
        }
    }

    fn identify(&mut self, artifact: &Artifact) -> Result<Identity> {
        let header = Header::read(artifact)?;
        let mut types: Vec<_> = header.gguf.tensors.iter().map(|it| it.type_name()).collect();
        types.sort_unstable();
        types.dedup();
        let settings = [
            ("architecture", json!(header.gguf.architecture)),
            ("context_length", json!(header.context_length)),
            ("weight_dtypes", json!(types)),
        ];
        Ok(Identity {
            tokenizer_sha256: header.gguf.tokenizer_sha256()?.0.hex(),
            settings: settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        })
    }

    fn check(&mut self, job: &Job) -> Result<Plan> {
        let (hardware, (_, codec)) = (Hardware::of(job)?, self.open(job)?);
        let mut plan = codec.encode(job)?.plan;
        plan.settings.extend(Tuning::of(job, codec.context_length, &hardware)?.settings());
        plan.device = Some(hardware.device);
        Ok(plan)
    }

    fn score(&mut self, job: &Job, report: Report<'_>) -> Result<()> {
        let (hardware, (path, codec)) = (Hardware::of(job)?, self.open(job)?);
        let (encoded, tuning) =
            (codec.encode(job)?, Tuning::of(job, codec.context_length, &hardware)?);
        let layers = if hardware.gpus.is_empty() { 0 } else { u32::MAX };
        let parameters =
            LlamaModelParams::default().with_n_gpu_layers(layers).with_devices(&hardware.gpus)?;
        let load =
            || LlamaModel::load_from_file(&self.backend, path, &parameters).map_err(log::explain);
        let model = self.model.for_job(job, load)?;
        // A recurrent state cannot be wound back to the end of a prefix.
        let sharing = !model.is_recurrent() && !model.is_hybrid();
        let limits = tuning.limits(encoded.longest(), sharing);
        let context =
            model.new_context(&self.backend, tuning.context(limits)?).map_err(log::explain)?;
        encoded.score(Lanes::new(context, limits, tuning.fills(sharing))?, limits, report)
    }

    fn capabilities(&self) -> Capabilities {
        self.model.capabilities()
    }
}

impl LlamaCpp {
    /// The job's file and its tokenizer, without the weights.
    fn open(&self, job: &Job) -> Result<(PathBuf, Codec)> {
        let Header { path, context_length, .. } = Header::read(&job.artifact)?;
        let context_length = context_length.min(size(job, "context_length")?.unwrap_or(usize::MAX));
        vocabulary::codec(&self.backend, &path, context_length).map(|codec| (path, codec))
    }
}

/// A file's header, read before llama.cpp sees it: that aborts on some damage.
struct Header {
    path: PathBuf,
    gguf: Gguf,
    context_length: usize,
}

impl Header {
    fn read(artifact: &Artifact) -> Result<Self> {
        let [name] = &artifact.files[..] else { refuse!("a GGUF model is one file") };
        let path = artifact.folder.join(name);
        let file = File::open(&path).map_err(|cause| Failure::new(cause).within(name))?;
        let size = file.metadata()?.len();
        let gguf = Gguf::read(BufReader::new(file), size)?;
        if gguf.integer("split.count") > Some(1) {
            refuse!("this is one part of a split model"; hint: "join the parts with `llama-gguf-split --merge`");
        }
        let key = format!("{}.context_length", gguf.architecture.as_deref().unwrap_or_default());
        let Some(context_length) = gguf.integer(&key) else {
            refuse!("this is not a language model: it has no `{key}`");
        };
        Ok(Self { path, context_length: context_length.try_into()?, gguf })
    }
}

/// A field of the lock file's entry for the crate that holds llama.cpp's source. Its `checksum` is
/// the SHA-256 of that crate's archive.
fn locked(field: &str) -> &'static str {
    let entry = include_str!("../Cargo.lock").split("name = \"llama-cpp-sys-2\"\n").nth(1);
    let value = entry.unwrap_or_default().lines().find_map(|line| line.strip_prefix(field));
    value.unwrap_or_default().trim_matches([' ', '=', '"'])
}
