//! The provider `llama_cpp`: GGUF files, on the CPU or on CUDA.

mod hardware;
mod header;
mod lanes;
mod log;
mod simd;
mod tuning;
mod vocabulary;
mod weights;

use std::process::ExitCode;

use llama_cpp_2::{llama_backend::LlamaBackend, model::LlamaModel};
use pairproof_abi::{
    ABI, Artifact, Backend, Capabilities, Description, Identity, Job, Plan, Provider,
};
use pairproof_scoring::{Codec, Kept, Report, Result};
use serde_json::json;

use crate::{hardware::Hardware, header::Header, lanes::Lanes, tuning::Tuning, weights::Factors};

fn main() -> ExitCode {
    if let Some(obstacle) = simd::obstacle() {
        eprintln!("{obstacle}");
        return ExitCode::FAILURE;
    }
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
            caveat: simd::slowness(),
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
        let (hardware, (header, codec)) = (Hardware::of(job)?, self.open(job)?);
        weights::check(&self.backend, &header)?;
        let mut plan = codec.encode(job)?.into_plan(job, || Ok(header.workload()))?;
        plan.settings.recorded.extend(Tuning::of(job, codec.context_length, &hardware)?.settings());
        plan.device = Some(hardware.device);
        Ok(plan)
    }

    fn score(&mut self, job: &Job, report: Report<'_>) -> Result<()> {
        let (hardware, (header, codec)) = (Hardware::of(job)?, self.open(job)?);
        let (mut encoded, tuning) =
            (codec.encode(job)?, Tuning::of(job, codec.context_length, &hardware)?);
        let groups = match weights::short_length(&header) {
            Some(length) => {
                vec![
                    (encoded.split_off_longer(length), Factors::ByCache),
                    (encoded, Factors::Short),
                ]
            }
            None => vec![(encoded, Factors::ByCache)],
        };
        for (encoded, factors) in groups.into_iter().filter(|(it, _)| it.longest() > 0) {
            let load = || weights::load(&self.backend, &header, &hardware, factors);
            let model = self.model.variant_for_job(job, factors as usize, load)?;
            // A recurrent state cannot be wound back to the end of a prefix.
            let sharing = !model.is_recurrent() && !model.is_hybrid();
            let (count, tuning) = tuning.split(encoded.longest());
            let types = header.gguf.tensors.iter().map(|it| it.type_name());
            let fewest_rows = tuning.fills(sharing).then(|| lanes::fewest_rows(types));
            let backend = &self.backend;
            encoded.side_by_side(count, report, |part, report| {
                let limits = tuning.limits(part.longest(), sharing);
                let context =
                    model.new_context(backend, tuning.context(limits)?).map_err(log::explain)?;
                part.score(Lanes::new(context, limits, fewest_rows)?, limits, report)
            })?;
        }
        Ok(())
    }

    fn capabilities(&self) -> Capabilities {
        self.model.capabilities()
    }
}

impl LlamaCpp {
    /// The job's headers and its tokenizer, without the weights.
    fn open(&self, job: &Job) -> Result<(Header, Codec)> {
        let header = Header::read(&job.artifact)?;
        let allowed = job.settings.context_length.unwrap_or(usize::MAX);
        let codec =
            vocabulary::codec(&self.backend, &header.path, header.context_length.min(allowed))?;
        Ok((header, codec))
    }
}

/// A field of the lock file's entry for the crate that holds llama.cpp's source. Its `checksum` is
/// the SHA-256 of that crate's archive.
fn locked(field: &str) -> &'static str {
    let entry = include_str!("../Cargo.lock").split("name = \"llama-cpp-sys-2\"\n").nth(1);
    let value = entry.unwrap_or_default().lines().find_map(|line| line.strip_prefix(field));
    value.unwrap_or_default().trim_matches([' ', '=', '"'])
}
