//! How containers are run: flags, then a runtime profile, then variables.

use std::path::PathBuf;

use pairproof_canon::environment::{or_text_variable, or_variable};
use pairproof_canon::files::{self, KIB};
use pairproof_canon::text::quoted;
use pairproof_canon::{
    Context, Digest, Error, Problems, Result, bail, constant, ensure, error, json,
};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::container::{Containers, Engine, SideContainer, overlap};
use serde::Deserialize;

use crate::flags::ContainerFlags;

/// Container settings from one source. A side's own value beats the shared one.
#[derive(Default)]
struct RuntimeLayer {
    engine: Option<String>,
    cpus: Option<String>,
    memory_mib: Option<String>,
    user: Option<String>,
    shared: SideRuntime,
    sides: Sides<SideRuntime>,
}

/// The container settings that may differ between the sides.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct SideRuntime {
    image: Option<String>,
    image_digest: Option<String>,
    device: Option<String>,
    entrypoint: Option<String>,
}

impl RuntimeLayer {
    /// The layer in which `named` gives each flag's value, by a name such as `runtime_image`.
    fn new(named: impl Fn(&str) -> Option<String>) -> Self {
        let of_side = |prefix: &str| {
            let [image, image_digest, device, entrypoint] =
                ["image", "image_digest", "device", "entrypoint"]
                    .map(|name| named(&format!("{prefix}runtime_{name}")));
            SideRuntime { image, image_digest, device, entrypoint }
        };
        Self {
            engine: named("container_engine"),
            cpus: named("runtime_cpus"),
            memory_mib: named("runtime_memory_mib"),
            user: named("runtime_user"),
            shared: of_side(""),
            sides: Sides::new(|side| of_side(&format!("{side}_"))),
        }
    }
}

/// The file or folder that the reference's variables name for a provider, such as `TENSORRT_LLM`.
pub(crate) fn resource(provider: &str, name: &str) -> Option<PathBuf> {
    let root: PathBuf = or_variable(None, &format!("{provider}_RESOURCE_ROOT")).unwrap_or_default();
    or_variable::<PathBuf>(None, &format!("{provider}_{name}")).map(|path| root.join(path))
}

impl ContainerFlags {
    /// Whether the caller, rather than the environment alone, asked for containers.
    pub(crate) fn is_given(&self) -> bool {
        *self != Self::default()
    }

    /// The further files that a side's worker may read, by name.
    pub(crate) fn support(&self, side: Side) -> impl Iterator<Item = &(String, PathBuf)> {
        let own = Sides {
            baseline: &self.baseline_runtime_support,
            subject: &self.subject_runtime_support,
        };
        self.runtime_support.iter().chain(own[side])
    }

    /// Lets a side's worker read further files.
    pub(crate) fn add_support(
        &mut self,
        side: Side,
        files: impl IntoIterator<Item = (String, PathBuf)>,
    ) {
        match side {
            Side::Baseline => self.baseline_runtime_support.extend(files),
            Side::Subject => self.subject_runtime_support.extend(files),
        }
    }

    /// The digest that one side's image is pinned to, if any. No engine is asked.
    pub(crate) fn pinned_image(&self, side: Side) -> Result<Option<Digest>> {
        Ok(image(&self.layers()?, side)?.map(|(_, digest)| digest))
    }

    /// Finds the container engine.
    pub(crate) fn engine(&self) -> Result<Engine> {
        Engine::find(first(&self.layers()?, |layer| &layer.engine))
    }

    /// Checks every setting, and finds the images.
    pub(crate) fn resolve(&self) -> Result<Containers> {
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
        let support = self
            .support(side)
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
        let profile = self.runtime_profile.as_ref().map(read).transpose()?.map(RuntimeLayer::from);
        let given = serde_json::to_value(self).map_err(Error::new)?;
        let flags = RuntimeLayer::new(|name| given[name].as_str().map(str::to_owned));
        let variables = RuntimeLayer::new(|name| or_text_variable(None, &name.to_uppercase()));
        Ok([flags, profile.unwrap_or_default(), variables])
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
        }
    }
}
