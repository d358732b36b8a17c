//! How containers are run: flags, then a runtime profile, then variables.

use std::path::PathBuf;

use pairproof_canon::files::{self, KIB};
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Digest, Problems, Result, bail, constant, ensure, error, json};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::container::{Containers, Engine, SideContainer, overlap};
use serde::Deserialize;

/// Where container settings come from, strongest first.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RuntimeOptions {
    /// The settings from the caller's flags.
    pub flags: RuntimeLayer,
    /// An `invarlock/runtime-profile-v1` file.
    pub profile: Option<PathBuf>,
    /// The settings from environment variables.
    pub variables: RuntimeLayer,
    /// Further files that each side's worker may read, by name.
    pub support: Sides<Vec<(String, PathBuf)>>,
}

/// Container settings from one source. A side's own value beats the shared one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuntimeLayer {
    /// `docker` or `podman`. By default, whichever is installed.
    pub engine: Option<String>,
    /// Each worker's CPUs. By default, the worker's share of the machine's CPUs.
    pub cpus: Option<String>,
    /// Each worker's memory in MiB. By default, 65,536.
    pub memory_mib: Option<String>,
    /// The workers' `UID:GID`, neither of which may be 0. By default, `65532:65532`.
    pub user: Option<String>,
    /// The folder of a schedule's images, unless a side's support names a `content_store`.
    pub content_store: Option<PathBuf>,
    /// An engine's tokenizer contract, unless a side's support names a `tokenizer_contract`.
    pub tokenizer_contract: Option<PathBuf>,
    /// The settings for both sides.
    pub shared: SideRuntime,
    /// Each side's own settings.
    pub sides: Sides<SideRuntime>,
}

/// The container settings that may differ between the sides.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SideRuntime {
    /// A digest, `repository@digest`, or a tag if `image_digest` is given.
    pub image: Option<String>,
    /// The image's digest.
    pub image_digest: Option<String>,
    /// `cpu`, `cuda` or `cuda:N`. By default, `cpu`.
    pub device: Option<String>,
    /// `auto`, `python` (the worker by itself) or `nvidia` (through NVIDIA's entrypoint script).
    pub entrypoint: Option<String>,
}

impl RuntimeOptions {
    /// Whether the caller, rather than the environment alone, asked for containers.
    pub fn is_given(&self) -> bool {
        self.flags != RuntimeLayer::default()
            || self.profile.is_some()
            || self.support != Sides::default()
    }

    /// The digest that one side's image is pinned to, if any. No engine is asked.
    pub fn pinned_image(&self, side: Side) -> Result<Option<Digest>> {
        Ok(image(&self.layers()?, side)?.map(|(_, digest)| digest))
    }

    /// Finds the container engine.
    pub fn engine(&self) -> Result<Engine> {
        Engine::find(first(&self.layers()?, |layer| &layer.engine))
    }

    /// Checks every setting, and finds the images.
    pub fn resolve(&self) -> Result<Containers> {
        let (layers, mut problems) = (self.layers()?, Problems::default());
        let engine = problems.note(self.engine());
        let sides = Sides::new(|side| {
            problems.note(self.side(&layers, side, engine.as_ref()).within(side)).flatten()
        })
        .both();
        let cpus = first(&layers, |layer| &layer.cpus).map(|text| {
            let cpus = text.parse().ok().filter(|cpus: &f64| (0.01..=4096.0).contains(cpus));
            cpus.ok_or_else(|| error!("`--runtime-cpus`: {} is not a number of CPUs", quoted(text)))
        });
        let cpus = problems.note(cpus.transpose());
        let memory = first(&layers, |layer| &layer.memory_mib).unwrap_or("65536");
        let memory = problems.note(
            memory
                .parse()
                .map_err(|_| error!("`--runtime-memory-mib`: {} is not a size", quoted(memory))),
        );
        let user = first(&layers, |layer| &layer.user).unwrap_or("65532:65532");
        let ids = user
            .split_once(':')
            .and_then(|(user, group)| user.parse().ok().zip(group.parse().ok()));
        let user = problems.note(ids.ok_or_else(|| {
            error!("`--runtime-user`: {} is not `UID:GID` other than root", quoted(user))
        }));
        let containers = || {
            let sides = sides?;
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let share = if overlap(&sides) { cores.div_ceil(2) } else { cores };
            Some(Containers {
                engine: engine?,
                cpus: cpus?.unwrap_or(share as f64),
                memory_mib: memory?,
                user: user?,
                sides,
            })
        };
        problems.finish(containers())
    }

    fn side(
        &self,
        layers: &[RuntimeLayer],
        side: Side,
        engine: Option<&Engine>,
    ) -> Result<Option<SideContainer>> {
        let device = of_side(layers, side, |it| &it.device).unwrap_or("cpu").parse()?;
        let nvidia = match of_side(layers, side, |it| &it.entrypoint).unwrap_or("auto") {
            "auto" => None,
            profile @ ("python" | "nvidia") => Some(profile == "nvidia"),
            other => bail!("the entrypoint {} is not `auto`, `python` or `nvidia`", quoted(other)),
        };
        let support = self.support[side]
            .iter()
            .map(|(name, path)| Ok((name.parse()?, path.canonicalize().within(path.display())?)));
        let support = support.collect::<Result<_>>().within("`--runtime-support`")?;
        let (name, digest) = image(layers, side)?.ok_or_else(|| {
            error!("run mode needs `--runtime-image`"; hint: "`pairproof image build` makes an image, and prints its digest")
        })?;
        engine
            .map(|engine| {
                Ok(SideContainer { image: engine.image(name, digest)?, support, device, nvidia })
            })
            .transpose()
    }

    fn layers(&self) -> Result<[RuntimeLayer; 3]> {
        let read = |path: &PathBuf| {
            json::from_authored::<Profile>(&files::read(path, 16 * KIB)?).within(path.display())
        };
        let profile = self.profile.as_ref().map(read).transpose()?.map(RuntimeLayer::from);
        Ok([self.flags.clone(), profile.unwrap_or_default(), self.variables.clone()])
    }
}

fn first(layers: &[RuntimeLayer], pick: fn(&RuntimeLayer) -> &Option<String>) -> Option<&str> {
    layers.iter().find_map(|layer| pick(layer).as_deref())
}

fn of_side(
    layers: &[RuntimeLayer],
    side: Side,
    pick: fn(&SideRuntime) -> &Option<String>,
) -> Option<&str> {
    layers
        .iter()
        .flat_map(|layer| [&layer.sides[side], &layer.shared])
        .find_map(|it| pick(it).as_deref())
}

/// The image's name and digest.
fn image(layers: &[RuntimeLayer], side: Side) -> Result<Option<(&str, Digest)>> {
    let given = of_side(layers, side, |it| &it.image_digest);
    let Some(name) = of_side(layers, side, |it| &it.image).or(given) else { return Ok(None) };
    let borne = name.rsplit('@').next().and_then(|digest| digest.parse::<Digest>().ok());
    let given = given.map(str::parse::<Digest>).transpose().within("`--runtime-image-digest`")?;
    let digest = borne.or(given).ok_or_else(|| {
        error!("the image {} is not pinned", quoted(name); hint: "give its digest, or add `--runtime-image-digest`")
    })?;
    ensure!(
        given.is_none_or(|given| given == digest),
        "`--runtime-image` and `--runtime-image-digest` disagree"
    );
    ensure!(!name.starts_with('-'), "{} is not an image", quoted(name));
    Ok(Some((name, digest)))
}

constant!(ProfileFormat = "invarlock/runtime-profile-v1");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Profile {
    #[serde(rename = "format")]
    _format: ProfileFormat,
    runtime: Shared,
    #[serde(default)]
    baseline: SideRuntime,
    #[serde(default)]
    subject: SideRuntime,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Shared {
    engine: Option<String>,
    cpus: Option<json::Value>,
    memory_mib: Option<json::Value>,
    user: Option<String>,
    image: Option<String>,
    image_digest: Option<String>,
    device: Option<String>,
    entrypoint: Option<String>,
}

impl From<Profile> for RuntimeLayer {
    fn from(Profile { runtime, baseline, subject, .. }: Profile) -> Self {
        let Shared { engine, cpus, memory_mib, user, image, image_digest, device, entrypoint } =
            runtime;
        let text = |value: json::Value| {
            value.as_str().map(str::to_owned).or_else(|| json::to_string(&value).ok())
        };
        let shared = SideRuntime { image, image_digest, device, entrypoint };
        Self {
            engine,
            cpus: cpus.and_then(text),
            memory_mib: memory_mib.and_then(text),
            user,
            shared,
            sides: Sides { baseline, subject },
            ..Self::default()
        }
    }
}
