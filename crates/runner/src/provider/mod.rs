//! Which providers there are, and where each one's program is.

mod python;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use pairproof_canon::environment::variable;
use pairproof_canon::text::quoted;
use pairproof_canon::{BareDigest, Context, Error, Result, ensure, error, files};

use self::python::Python;
use crate::Confinement;

const PREFIX: &str = "pairproof-provider-";

/// One of the project's own providers.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    /// The provider's name.
    pub name: &'static str,
    /// The models that the provider runs, in words.
    pub runs: &'static str,
    /// The command that installs the provider.
    pub install: &'static str,
    /// What a user should know before relying on the provider.
    pub caveat: Option<&'static str>,
    /// Whether the provider's library listens on sockets, so that its worker cannot be kept from the network.
    pub needs_sockets: bool,
    /// The modules that the provider imports, if it is written in Python.
    modules: &'static [&'static str],
}

impl Known {
    /// The provider that a `pairproof` binary has built in.
    pub const BUILTIN: Self = Self {
        name: "builtin",
        runs: "Llama, Mistral and Qwen folders",
        install: "cargo install --locked --path crates/cli",
        caveat: None,
        needs_sockets: false,
        modules: &[],
    };
    /// The provider for GGUF files.
    pub const LLAMA_CPP: Self = Self {
        name: "llama_cpp",
        runs: "GGUF files",
        install: "python3 -m pip install ./providers/llama_cpp",
        ..Self::BUILTIN
    };
    /// The provider for every other causal architecture.
    pub const TRANSFORMERS: Self = Self {
        name: "hf_transformers",
        runs: "any causal language model's folder",
        install: "python3 -m pip install 'transformers[torch]>=5'",
        modules: &["torch", "transformers"],
        ..Self::BUILTIN
    };
    /// The provider for records with images.
    pub const VISION: Self = Self {
        name: "hf_vision_text",
        runs: "models that answer about an image",
        install: "python3 -m pip install 'transformers[torch,vision]>=5'",
        modules: &["torch", "transformers", "PIL", "torchvision"],
        ..Self::BUILTIN
    };
    /// The provider for engine bundles.
    pub const TENSORRT: Self = Self {
        name: "tensorrt_llm",
        runs: "TensorRT-LLM engines",
        install: "pairproof image build --provider tensorrt_llm",
        caveat: Some(
            "It has not been run on hardware, only against a stand-in for NVIDIA's library.",
        ),
        // TensorRT-LLM starts MPI when it is imported.
        needs_sockets: true,
        modules: &["tensorrt_llm", "torch", "tokenizers"],
    };
    /// All of the project's own providers.
    pub const ALL: [Self; 5] =
        [Self::BUILTIN, Self::LLAMA_CPP, Self::TRANSFORMERS, Self::VISION, Self::TENSORRT];

    /// The project's provider of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.name == name)
    }

    /// Whether the binary carries the provider as a Python program.
    pub fn is_python(self) -> bool {
        !self.modules.is_empty()
    }

    fn advise(self, error: Error) -> Error {
        match self.is_python() {
            true => error.with_hint(format_args!(
                "run `{}`, or name another interpreter with `--python`",
                self.install
            )),
            false => {
                error.with_hint(format_args!("in a clone of Pairproof, run `{}`", self.install))
            }
        }
    }
}

/// Where providers are looked for, besides `PATH`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lookup<'a> {
    /// A `pairproof` binary that has the provider `builtin`.
    pub embedded: Option<&'a Path>,
    /// The interpreter for the Python providers. By default, `python3` on `PATH`.
    pub python: Option<&'a Path>,
}

impl Lookup<'_> {
    /// Finds a provider by name. Unless the binary carries it, it is `pairproof-provider-NAME` on `PATH`.
    pub fn find(self, name: &str) -> Result<Executable> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        ensure!(
            !name.is_empty() && name.chars().all(is_plain),
            "{} is not a provider's name",
            quoted(name)
        );
        let known = Known::named(name);
        let file = format!("{PREFIX}{name}");
        // Also look beside the binary, so that two wheels in an inactive virtual environment work together.
        let beside = || {
            let program = self.embedded?.with_file_name(&file);
            (known.is_some() && crate::is_executable(&program)).then_some(program)
        };
        let found = match known {
            Some(known) if known.is_python() => Python::find(self.python, known.modules)
                .map(|python| (python.program.clone(), Kind::Python(python))),
            _ if name == Known::BUILTIN.name => {
                (self.embedded.map(|it| (it.to_owned(), Kind::Embedded)))
                    .ok_or_else(|| error!("this build has no model code"))
            }
            _ => (crate::on_path(&file).or_else(beside).map(|program| (program, Kind::Own)))
                .ok_or_else(|| error!("there is no `{file}` on `PATH`")),
        };
        let advise = |error: Error| match known {
            Some(known) => known.advise(error),
            None => error.with_hint("`pairproof providers` lists those that are"),
        };
        let (program, kind) =
            found.within(format_args!("the provider `{name}` is not installed")).map_err(advise)?;
        Ok(Executable { name: name.to_owned(), program, kind })
    }

    /// The names of other people's providers on `PATH`. None is run.
    pub fn third_party() -> BTreeSet<String> {
        let path = variable("PATH").unwrap_or_default();
        let entries = std::env::split_paths(&path).flat_map(std::fs::read_dir).flatten().flatten();
        let names = entries.filter_map(|entry| Executable::at(&entry.path())).map(|it| it.name);
        names.filter(|name| Known::named(name).is_none()).collect()
    }
}

/// A provider's program.
#[derive(Clone, Debug)]
pub struct Executable {
    /// The name that the provider must describe itself by.
    pub name: String,
    /// The provider's executable, or its interpreter.
    pub program: PathBuf,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Own,
    Embedded,
    Python(Python),
}

impl Executable {
    /// The provider at this path, if that is an executable named `pairproof-provider-NAME`.
    pub fn at(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?.strip_prefix(PREFIX)?.to_owned();
        let program = std::path::absolute(path).ok().filter(|it| crate::is_executable(it))?;
        Some(Self { name, program, kind: Kind::Own })
    }

    /// The digest of the provider's own code.
    pub fn digest(&self) -> Result<BareDigest> {
        match self.kind {
            Kind::Python(_) => BareDigest::of_json(&python::SOURCES),
            _ => Ok(BareDigest::of(files::read(&self.program, u64::MAX / 2)?)),
        }
    }

    /// Whether the provider's confined worker could read the file at `path`, or any file beneath it.
    pub fn reaches(&self, confinement: &Confinement, path: &Path) -> Result<bool> {
        let support = [confinement.support.clone(), self.support()].concat();
        let readable = Confinement { support, ..confinement.clone() }.readable(&self.program)?;
        let path = files::resolve(path)?;
        Ok(readable.iter().any(|it| path.starts_with(it) || it.starts_with(&path)))
    }

    /// The folders that the worker must be able to read to run this provider.
    pub(crate) fn support(&self) -> Vec<PathBuf> {
        if let Kind::Python(python) = &self.kind { python.support() } else { Vec::new() }
    }

    /// Sets up `command` to serve the protocol, and adds the access that this needs to `confinement`.
    pub(crate) fn prepare(
        &self,
        command: &mut Command,
        scratch: &Path,
        confinement: &mut Confinement,
    ) -> Result<()> {
        match &self.kind {
            Kind::Own => {}
            Kind::Embedded => drop(command.arg("provider")),
            Kind::Python(python) => python.prepare(command, scratch, &self.name)?,
        }
        confinement.support.extend(self.support());
        confinement.sockets |= Known::named(&self.name).is_some_and(|known| known.needs_sockets);
        Ok(())
    }
}
