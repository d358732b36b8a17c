//! `providers`: which providers are installed, and whether a provider follows the protocol.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pairproof_abi::Capabilities;
use pairproof_canon::environment::or_variable;
use pairproof_canon::{Context, Error, Observer, Result, error, own_keys};
use pairproof_measure::EmbeddedProvider;
use pairproof_review::Json;
use pairproof_runner::container::TOKENIZER_CONTRACT;
use pairproof_runner::{
    Confinement, Device, Executable, Known, Lookup, ModelRef, Resources, SAMPLE_IMAGE, Specimen,
    Worker,
};

use crate::flags::HostFlags;

/// Long enough to import a framework from a network drive, or to load a small model.
const PATIENCE: Duration = Duration::from_secs(300);

/// Which providers to look at.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ProviderOptions {
    /// Only this one, by its name or its path; the exit code is 2 if it cannot be used
    pub provider: Option<String>,
    /// Run the conformance suite against it with this model; the exit code is 7 if it fails a check
    #[arg(long, value_name = "MODEL", requires = "provider")]
    pub check: Option<OsString>,
    /// Where and how it runs.
    #[command(flatten)]
    pub host: HostFlags,
    /// The embedded provider, if the caller has one.
    #[arg(skip)]
    pub embedded: Option<EmbeddedProvider>,
}

/// One provider on this machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListedProvider {
    /// The provider's name.
    pub name: String,
    /// The models that the provider runs, described for people.
    pub runs: String,
    /// The provider's version, if it was started. A third-party provider is started only when it is named.
    pub version: Option<String>,
    /// The hardware that the provider can use.
    pub devices: Vec<String>,
    /// The provider's optional capabilities, if it was started.
    pub capabilities: Option<Capabilities>,
    /// Why the provider cannot be used.
    pub problem: Option<Error>,
    /// The command that installs the provider, if it is one of the project's own and cannot be used.
    pub install: Option<&'static str>,
    /// What a user should know before relying on the provider.
    pub caveats: Vec<String>,
}

/// The providers on this machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListedProviders {
    /// The project's own providers, followed by third-party ones.
    pub providers: Vec<ListedProvider>,
    /// What `--json` prints.
    pub json: Json,
}

impl ListedProviders {
    /// The `format_version` of what `--json` prints.
    pub const FORMAT: &str = "pairproof/providers-v1";
}

/// How one provider did in the conformance suite.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckedProvider {
    /// Each requirement, and whether the provider met it.
    pub checks: Vec<(&'static str, Result<()>)>,
    /// What `--json` prints.
    pub json: Json,
}

impl CheckedProvider {
    /// The `format_version` of what `--json` prints.
    pub const FORMAT: &str = "pairproof/provider-check-v1";
}

/// Starts the project's own providers, or only the named one, and has each describe itself.
pub fn list_providers(
    options: &ProviderOptions,
    observer: &dyn Observer,
) -> Result<ListedProviders> {
    let providers: Vec<_> = match &options.provider {
        Some(name) => vec![options.describe(name, observer)],
        None => (Known::ALL.iter().map(|known| options.describe(known.name, observer)))
            .chain(Lookup::third_party().iter().map(|name| ListedProvider::unstarted(name)))
            .collect(),
    };
    observer.proceed()?;
    let entry = |it: &ListedProvider| {
        (Json::default().with("name", &it.name).with("installed", it.problem.is_none()))
            .with("version", &it.version)
            .with("devices", &it.devices)
            .with("capabilities", &it.capabilities)
            .with("problem", it.problem.as_ref().map(Error::message))
            .with("install", it.install)
            .with("caveats", &it.caveats)
    };
    let is_ok = options.provider.is_none() || providers.iter().all(|it| it.problem.is_none());
    let json = Json::new(ListedProviders::FORMAT, is_ok)
        .with("providers", Vec::from_iter(providers.iter().map(entry)));
    Ok(ListedProviders { providers, json })
}

/// Runs the conformance suite against the named provider, with a model that it loads.
pub fn check_provider(
    options: &ProviderOptions,
    model: impl Into<OsString>,
    observer: &dyn Observer,
) -> Result<CheckedProvider> {
    check(options, &model.into(), observer)
}

fn check(
    options: &ProviderOptions,
    model: &OsStr,
    observer: &dyn Observer,
) -> Result<CheckedProvider> {
    let name = options.provider.as_deref().ok_or_else(|| error!("no provider is named"))?;
    let executable = options.find(name)?;
    let reference = ModelRef::parse(model)?;
    let device = reference.device(options.host.device.as_deref()).within("`--device`")?;
    let mut model = reference.resolve(observer)?;
    let folder = pairproof_runner::private_folder()?;
    let [image, contract] = ["sample.png", "contract.json"].map(|name| folder.path().join(name));
    std::fs::write(&image, SAMPLE_IMAGE)?;
    if let Some(source) = &options.host.engine_tokenizer {
        std::fs::write(&contract, pairproof_runner::tokenizer_contract(source)?)?;
        model.artifact.support.insert(TOKENIZER_CONTRACT.to_owned(), contract);
    }
    let confinement = Confinement {
        files: model.readable(&model).chain([folder.path()]).map(PathBuf::from).collect(),
        listable: vec![model.artifact.folder.clone()],
        ..options.confinement()
    };
    let start = || Worker::start(&executable, Some(&confinement), resources(device), observer);
    let specimen = Specimen {
        artifact: &model.artifact,
        device,
        image: &pairproof_runner::bind_image(&image)?,
    };
    let checks = pairproof_runner::check_conformance(start, &specimen, observer).within(name)?;
    let entry = |(claim, result): &(&str, Result<()>)| {
        let problem = result.as_ref().err().map(Error::message);
        Json::default().with("check", claim).with("ok", result.is_ok()).with("problem", problem)
    };
    let json = Json::new(CheckedProvider::FORMAT, checks.iter().all(|(_, result)| result.is_ok()))
        .with("checks", Vec::from_iter(checks.iter().map(entry)));
    Ok(CheckedProvider { checks, json })
}

impl ProviderOptions {
    fn find(&self, name: &str) -> Result<Executable> {
        if name.contains('/') {
            let unfit =
                || error!("{name}: not an executable that is named `pairproof-provider-NAME`");
            return Executable::at(Path::new(name)).ok_or_else(unfit);
        }
        let python = or_variable(self.host.python.clone(), "PYTHON");
        Lookup { embedded: self.embedded.as_ref().map(|it| &*it.0), python: python.as_deref() }
            .find(name)
    }

    fn confinement(&self) -> Confinement {
        Confinement {
            support: self.host.allow_read.clone(),
            secret: own_keys::secrets(None),
            ..Confinement::default()
        }
    }

    fn describe(&self, name: &str, observer: &dyn Observer) -> ListedProvider {
        let (listed, known) = (ListedProvider::unstarted(name), Known::named(name));
        let start = |executable| {
            Worker::start(
                &executable,
                Some(&self.confinement()),
                resources(Device::best()),
                observer,
            )
        };
        // A provider that mishandles the capabilities call is still usable, since a run never makes that call.
        let ask =
            |mut worker: Worker<'_>| (worker.description().clone(), worker.capabilities().ok());
        match self.find(name).and_then(start).map(ask) {
            Ok((said, capabilities)) => ListedProvider {
                capabilities,
                runs: known.map_or(said.formats.join(", "), |known| known.runs.to_owned()),
                version: Some(said.version),
                devices: said.devices,
                caveats: listed.caveats.into_iter().chain(said.caveat).collect(),
                name: said.name,
                ..listed
            },
            Err(problem) => ListedProvider {
                problem: Some(problem),
                install: known.map(|it| it.install),
                ..listed
            },
        }
    }
}

impl ListedProvider {
    fn unstarted(name: &str) -> Self {
        let known = Known::named(name);
        Self {
            name: name.to_owned(),
            runs: known.map(|known| known.runs).unwrap_or_default().to_owned(),
            version: None,
            devices: Vec::new(),
            capabilities: None,
            problem: None,
            install: None,
            caveats: known.and_then(|known| known.caveat).map(str::to_owned).into_iter().collect(),
        }
    }
}

fn resources(device: Device) -> Resources {
    Resources { threads: None, device, patience: PATIENCE }
}
