//! Groups of flags that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use pairproof_canon::{Result, ensure};
use pairproof_engine::{
    CacheOptions, RuntimeLayer, RuntimeOptions, Scorers, Side, Sides, SlurmOptions,
};

use super::{or_text_variable, or_variable};
use crate::progress::Progress;

#[derive(Debug, clap::Args)]
pub(super) struct HostFlags {
    /// cpu, cuda for all GPUs, or some such as cuda:0,1 [default: cpu; for an engine, cuda]
    #[arg(long, value_name = "DEVICE", help_heading = "Workers")]
    pub(super) device: Option<String>,
    /// The interpreter for the Python providers [default: python3 on PATH] [env: PAIRPROOF_PYTHON]
    #[arg(long, value_name = "FILE", help_heading = "Workers")]
    pub(super) python: Option<PathBuf>,
    /// A TensorRT-LLM engine's tokenizer: the model folder that it was built from, or a contract
    #[arg(long, value_name = "PATH", help_heading = "Workers")]
    pub(super) engine_tokenizer: Option<PathBuf>,
    /// A further folder that workers may read, such as a provider's interpreter; may be repeated
    #[arg(long, value_name = "DIR", help_heading = "Workers")]
    pub(super) allow_read: Vec<PathBuf>,
}

#[derive(Clone, Debug, clap::Args)]
pub(super) struct CacheFlag {
    /// Where finished records are kept [default: pairproof/records in your cache folder] [env: PAIRPROOF_CACHE]
    #[arg(long, value_name = "DIR", global = true)]
    cache: Option<PathBuf>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Long runs")]
pub(super) struct LongRunFlags {
    /// Score every record anew, and keep none for a later run
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    store: CacheFlag,
    /// Where the models run: on this machine, or as Slurm jobs [default: local]
    #[arg(long, value_parser = ["local", "slurm"])]
    executor: Option<String>,
    /// How many jobs each side is cut into [default: 8]
    #[arg(long, value_name = "N")]
    pub(super) shards: Option<NonZeroUsize>,
    /// Slurm's partition
    #[arg(long, value_name = "NAME")]
    slurm_partition: Option<String>,
    /// Each shard's GPUs, such as 1 or a100:2; the device is then cuda
    #[arg(long, value_name = "GPUS")]
    slurm_gpus: Option<String>,
    /// Each shard's time limit, such as 2:00:00
    #[arg(long, value_name = "TIME")]
    slurm_time: Option<String>,
    /// A further option of sbatch, such as --mem=32G; may be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    slurm_option: Vec<String>,
    /// How often a failed or preempted shard is submitted again [default: 2]
    #[arg(long, value_name = "N")]
    retries: Option<usize>,
}

#[derive(Clone, Debug, clap::Args)]
pub(super) struct ImageFlags {
    /// The image's digest, or repository@digest
    #[arg(long, value_name = "IMAGE")]
    runtime_image: Option<String>,
    /// --runtime-image for the baseline alone
    #[arg(long, value_name = "IMAGE", hide_short_help = true)]
    baseline_runtime_image: Option<String>,
    /// --runtime-image for the subject alone
    #[arg(long, value_name = "IMAGE", hide_short_help = true)]
    subject_runtime_image: Option<String>,
    /// The digest of an image that is named by its tag
    #[arg(long, value_name = "DIGEST")]
    runtime_image_digest: Option<String>,
    /// --runtime-image-digest for the baseline alone
    #[arg(long, value_name = "DIGEST", hide_short_help = true)]
    baseline_runtime_image_digest: Option<String>,
    /// --runtime-image-digest for the subject alone
    #[arg(long, value_name = "DIGEST", hide_short_help = true)]
    subject_runtime_image_digest: Option<String>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(
    next_help_heading = "Containers (each also as a variable, such as PAIRPROOF_RUNTIME_IMAGE)"
)]
pub(super) struct ContainerFlags {
    /// docker or podman [default: whichever is installed]
    #[arg(long, value_name = "ENGINE")]
    container_engine: Option<String>,
    #[command(flatten)]
    images: ImageFlags,
    /// cpu, cuda for all GPUs, or some such as cuda:0,1 [default: cpu]
    #[arg(long, value_name = "DEVICE")]
    runtime_device: Option<String>,
    /// --runtime-device for the baseline alone
    #[arg(long, value_name = "DEVICE", hide_short_help = true)]
    baseline_runtime_device: Option<String>,
    /// --runtime-device for the subject alone
    #[arg(long, value_name = "DEVICE", hide_short_help = true)]
    subject_runtime_device: Option<String>,
    /// auto, python or nvidia [default: auto]
    #[arg(long, value_name = "PROFILE")]
    runtime_entrypoint: Option<String>,
    /// --runtime-entrypoint for the baseline alone
    #[arg(long, value_name = "PROFILE", hide_short_help = true)]
    baseline_runtime_entrypoint: Option<String>,
    /// --runtime-entrypoint for the subject alone
    #[arg(long, value_name = "PROFILE", hide_short_help = true)]
    subject_runtime_entrypoint: Option<String>,
    /// Each worker's CPUs [default: its share of all]
    #[arg(long, value_name = "N")]
    runtime_cpus: Option<String>,
    /// Each worker's memory [default: 65536]
    #[arg(long, value_name = "MIB")]
    runtime_memory_mib: Option<String>,
    /// The user that workers run as [default: 65532:65532]
    #[arg(long, value_name = "UID:GID")]
    runtime_user: Option<String>,
    /// A further file or folder that workers may read; may be repeated (no variable)
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path)]
    runtime_support: Vec<(String, PathBuf)>,
    /// --runtime-support for the baseline alone
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path, hide_short_help = true)]
    baseline_runtime_support: Vec<(String, PathBuf)>,
    /// --runtime-support for the subject alone
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path, hide_short_help = true)]
    subject_runtime_support: Vec<(String, PathBuf)>,
    /// A file of these settings; flags beat it, and it beats variables (no variable)
    #[arg(long, value_name = "FILE")]
    runtime_profile: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Scorers")]
pub(super) struct ScorerFlags {
    /// Authorize this executable, if the request pins its SHA-256; may be repeated
    #[arg(long, value_name = "FILE")]
    allow_scorer: Vec<PathBuf>,
    /// A further folder that it may read, such as its interpreter's; so may the workers of jobs; may be repeated
    #[arg(long, value_name = "DIR")]
    allow_read: Vec<PathBuf>,
}

impl CacheFlag {
    pub(super) fn to_options(&self) -> CacheOptions {
        let mut options = CacheOptions::default();
        options.folder = or_variable(self.cache.clone(), "CACHE");
        options
    }
}

impl LongRunFlags {
    pub(super) fn cache(&self) -> CacheOptions {
        let mut options = self.store.to_options();
        options.fresh = self.fresh;
        options
    }

    pub(super) fn slurm(&self) -> Result<Option<SlurmOptions>> {
        let mut slurm = SlurmOptions::new(std::env::current_exe().unwrap_or("pairproof".into()));
        [slurm.partition, slurm.gpus, slurm.time] =
            [&self.slurm_partition, &self.slurm_gpus, &self.slurm_time].map(Clone::clone);
        (slurm.options, slurm.retries) =
            (self.slurm_option.clone(), self.retries.unwrap_or(slurm.retries));
        let is_wanted = self.executor.as_deref() == Some("slurm");
        let is_unset = [&slurm.partition, &slurm.gpus, &slurm.time] == [&None; 3];
        ensure!(
            is_wanted || (is_unset && slurm.options.is_empty() && self.retries.is_none()),
            "the flags of Slurm need `--executor slurm`"
        );
        Ok(is_wanted.then_some(slurm))
    }
}

impl ImageFlags {
    pub(super) fn into_options(self) -> RuntimeOptions {
        let mut options = RuntimeOptions::default();
        let RuntimeLayer { shared, sides: Sides { baseline, subject }, .. } = &mut options.flags;
        (shared.image, shared.image_digest) = (self.runtime_image, self.runtime_image_digest);
        (baseline.image, baseline.image_digest) =
            (self.baseline_runtime_image, self.baseline_runtime_image_digest);
        (subject.image, subject.image_digest) =
            (self.subject_runtime_image, self.subject_runtime_image_digest);
        options.variables = variables();
        options
    }
}

impl ContainerFlags {
    pub(super) fn into_options(self) -> RuntimeOptions {
        let mut options = self.images.into_options();
        let RuntimeLayer {
            engine,
            cpus,
            memory_mib,
            user,
            shared,
            sides: Sides { baseline, subject },
            ..
        } = &mut options.flags;
        (*engine, *user) = (self.container_engine, self.runtime_user);
        (*cpus, *memory_mib) = (self.runtime_cpus, self.runtime_memory_mib);
        (shared.device, shared.entrypoint) = (self.runtime_device, self.runtime_entrypoint);
        (baseline.device, baseline.entrypoint) =
            (self.baseline_runtime_device, self.baseline_runtime_entrypoint);
        (subject.device, subject.entrypoint) =
            (self.subject_runtime_device, self.subject_runtime_entrypoint);
        let own = Sides {
            baseline: self.baseline_runtime_support,
            subject: self.subject_runtime_support,
        };
        options.support = own.map(|own| [self.runtime_support.clone(), own].concat());
        options.profile = self.runtime_profile;
        options
    }
}

impl ScorerFlags {
    pub(super) fn to_scorers(&self, progress: &Progress) -> Scorers {
        let stop = progress.stop.clone();
        pairproof_engine::executable_scorers(
            self.allow_scorer.clone(),
            self.allow_read.clone(),
            stop,
        )
    }
}

fn variables() -> RuntimeLayer {
    let (mut layer, variable) =
        (RuntimeLayer::default(), |name: &str| or_text_variable(None, name));
    (layer.engine, layer.user) = (variable("CONTAINER_ENGINE"), variable("RUNTIME_USER"));
    (layer.cpus, layer.memory_mib) = (variable("RUNTIME_CPUS"), variable("RUNTIME_MEMORY_MIB"));
    let resource = |provider: &str, name: &str| {
        let root = variable(&format!("{provider}_RESOURCE_ROOT")).unwrap_or_default();
        variable(&format!("{provider}_{name}")).map(|path| PathBuf::from(root).join(path))
    };
    layer.content_store = resource("HF_VISION_TEXT", "CONTENT_STORE");
    layer.tokenizer_contract = resource("TENSORRT_LLM", "TOKENIZER_CONTRACT");
    for (prefix, side) in
        [("", None), ("BASELINE_", Some(Side::Baseline)), ("SUBJECT_", Some(Side::Subject))]
    {
        let runtime = side.map_or(&mut layer.shared, |side| layer.sides.get_mut(side));
        [runtime.image, runtime.image_digest, runtime.device, runtime.entrypoint] =
            ["IMAGE", "IMAGE_DIGEST", "DEVICE", "ENTRYPOINT"]
                .map(|name| variable(&format!("{prefix}RUNTIME_{name}")));
    }
    layer
}

fn named_path(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, path)| (name.to_owned(), path.into())).ok_or("write NAME=PATH")
}
