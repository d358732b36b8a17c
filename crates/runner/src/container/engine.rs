//! Docker or Podman, through its command line.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Digest, Result, ensure, error};
use serde::Deserialize;

/// A container engine that is installed.
#[derive(Clone, Debug)]
pub struct Engine {
    /// `docker` or `podman`.
    pub name: &'static str,
    pub(super) program: PathBuf,
}

/// An image that the engine has.
#[derive(Clone, Debug)]
pub struct Image {
    /// The digest that evidence pins the image by.
    pub digest: Digest,
    /// The pinned digest, alone or as `repository@digest`.
    pub(super) reference: String,
    /// The engine's id for the image. Unlike a tag, an id cannot come to mean another image.
    pub(super) id: Digest,
}

impl Engine {
    /// Finds the engine named `wanted`, or else whichever is installed.
    pub fn find(wanted: Option<&str>) -> Result<Self> {
        let mut names = ["podman", "docker"]
            .into_iter()
            .filter(|name| wanted.is_none_or(|it| it == *name))
            .peekable();
        ensure!(
            names.peek().is_some(),
            "the engine {} is not `docker` or `podman`",
            quoted(wanted.unwrap_or_default())
        );
        let found = names.find_map(|name| Some(Self { name, program: crate::on_path(name)? }));
        found.ok_or_else(|| error!("{} is not installed", wanted.unwrap_or("a container engine"); hint: "install Podman or Docker"))
    }

    pub(super) fn is_podman(&self) -> bool {
        self.name == "podman"
    }

    pub(super) fn command(&self) -> Command {
        // Use a separate process group, so that Ctrl-C cannot stop the engine while it makes a container.
        let mut command = Command::new(&self.program);
        command.process_group(0).stdin(Stdio::null());
        command
    }

    /// Runs the engine to its end, and returns what it printed.
    pub(super) fn run(&self, command: &mut Command) -> Result<Vec<u8>> {
        let output = command.output().within(self.name)?;
        if !output.status.success() {
            let action = command.get_args().next().unwrap_or_default().to_string_lossy();
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(error!("`{} {action}` failed", self.name).with_excerpt(said.trim_end()));
        }
        Ok(output.stdout)
    }

    /// The id of a local image, and the repository digests that it goes by. Nothing is pulled.
    pub(super) fn inspect(&self, name: &str) -> Result<(Digest, Vec<String>)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Inspected {
            id: String,
            repo_digests: Option<Vec<String>>,
        }
        let printed = self.run(self.command().args(["image", "inspect", name]));
        let printed = printed
            .within(format_args!("the image {name}"))
            .hint("images are never pulled: load or pull it first")?;
        let [image]: [Inspected; 1] = serde_json::from_slice(&printed)
            .map_err(|cause| error!("the image {name}: {cause}"))?;
        let id = format!("sha256:{}", image.id.trim_start_matches("sha256:")).parse()?;
        Ok((id, image.repo_digests.unwrap_or_default()))
    }

    /// The local image of this name, which must have this digest.
    pub fn image(&self, name: &str, digest: Digest) -> Result<Image> {
        let (id, names) = self.inspect(name)?;
        let named = names.into_iter().find(|it| it.ends_with(&format!("@{digest}")));
        let reference = if id == digest { Some(digest.to_string()) } else { named };
        let reference =
            reference.ok_or_else(|| error!("the image {name}: expected {digest}, found {id}"))?;
        Ok(Image { digest, reference, id })
    }
}
