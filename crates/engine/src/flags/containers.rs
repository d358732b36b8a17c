//! The flags of containers. `crate::runtime` resolves them.

use std::path::PathBuf;

use serde::Serialize;

/// The images of a container run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, clap::Args)]
pub(crate) struct ImageFlags {
    /// The image's digest, or repository@digest
    #[arg(long, value_name = "IMAGE")]
    pub(crate) runtime_image: Option<String>,
    /// --runtime-image for the baseline alone
    #[arg(long, value_name = "IMAGE", hide_short_help = true)]
    pub(crate) baseline_runtime_image: Option<String>,
    /// --runtime-image for the subject alone
    #[arg(long, value_name = "IMAGE", hide_short_help = true)]
    pub(crate) subject_runtime_image: Option<String>,
    /// The digest of an image that is named by its tag
    #[arg(long, value_name = "DIGEST")]
    pub(crate) runtime_image_digest: Option<String>,
    /// --runtime-image-digest for the baseline alone
    #[arg(long, value_name = "DIGEST", hide_short_help = true)]
    pub(crate) baseline_runtime_image_digest: Option<String>,
    /// --runtime-image-digest for the subject alone
    #[arg(long, value_name = "DIGEST", hide_short_help = true)]
    pub(crate) subject_runtime_image_digest: Option<String>,
}

/// How containers are run. If any of it is given, models run in containers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, clap::Args)]
#[command(
    next_help_heading = "Containers (each also as a variable, such as PAIRPROOF_RUNTIME_IMAGE)"
)]
pub struct ContainerFlags {
    /// docker or podman [default: whichever is installed]
    #[arg(long, value_name = "ENGINE")]
    pub(crate) container_engine: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub(crate) images: ImageFlags,
    /// cpu, cuda for all GPUs, or some such as cuda:0,1 [default: cpu]
    #[arg(long, value_name = "DEVICE")]
    pub(crate) runtime_device: Option<String>,
    /// --runtime-device for the baseline alone
    #[arg(long, value_name = "DEVICE", hide_short_help = true)]
    pub(crate) baseline_runtime_device: Option<String>,
    /// --runtime-device for the subject alone
    #[arg(long, value_name = "DEVICE", hide_short_help = true)]
    pub(crate) subject_runtime_device: Option<String>,
    /// auto, python or nvidia [default: auto]
    #[arg(long, value_name = "PROFILE")]
    pub(crate) runtime_entrypoint: Option<String>,
    /// --runtime-entrypoint for the baseline alone
    #[arg(long, value_name = "PROFILE", hide_short_help = true)]
    pub(crate) baseline_runtime_entrypoint: Option<String>,
    /// --runtime-entrypoint for the subject alone
    #[arg(long, value_name = "PROFILE", hide_short_help = true)]
    pub(crate) subject_runtime_entrypoint: Option<String>,
    /// Each worker's CPUs [default: its share of all]
    #[arg(long, value_name = "N")]
    pub(crate) runtime_cpus: Option<String>,
    /// Each worker's memory [default: 65536]
    #[arg(long, value_name = "MIB")]
    pub(crate) runtime_memory_mib: Option<String>,
    /// The user that workers run as [default: 65532:65532]
    #[arg(long, value_name = "UID:GID")]
    pub(crate) runtime_user: Option<String>,
    /// A further file or folder that workers may read; may be repeated (no variable)
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path)]
    #[serde(skip)]
    pub(crate) runtime_support: Vec<(String, PathBuf)>,
    /// --runtime-support for the baseline alone
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path, hide_short_help = true)]
    #[serde(skip)]
    pub(crate) baseline_runtime_support: Vec<(String, PathBuf)>,
    /// --runtime-support for the subject alone
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path, hide_short_help = true)]
    #[serde(skip)]
    pub(crate) subject_runtime_support: Vec<(String, PathBuf)>,
    /// A file of these settings; flags beat it, and it beats variables (no variable)
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub(crate) runtime_profile: Option<PathBuf>,
}

fn named_path(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, path)| (name.to_owned(), path.into())).ok_or("write NAME=PATH")
}
