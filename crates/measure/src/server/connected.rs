//! A server that has been reached, and the model that it is asked for.

use std::sync::Arc;

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Context, Digest, Event, Observer, Result, bail, ensure};
use pairproof_import::without_private;
use pairproof_runner::server::{Client, ListedModel, ModelList, Parameters};

use super::ServerSettings;
use crate::session::ModelName;

/// A server that has answered, and the model that it is asked for.
pub struct Server {
    pub(super) settings: ServerSettings,
    pub(super) client: Arc<Client>,
    pub(super) model: String,
    /// The model's entry in the server's list, if it is listed.
    pub(super) listed: Option<ListedModel>,
    /// The request parameters from the settings, plus `model`.
    pub(super) parameters: Arc<Parameters>,
    /// Warnings, each worded to follow "For the subject,".
    pub(super) warnings: Vec<String>,
}

impl Server {
    /// Asks the server for its models, and chooses one.
    pub fn connect(settings: &ServerSettings, observer: &dyn Observer) -> Result<Self> {
        let address = &settings.client.address;
        let has_secret = settings.client.key.is_some() || address.has_credentials();
        if has_secret && !address.is_loopback && address.origin.starts_with("http:") {
            let text = format!("The key goes to {} without encryption.", address.origin);
            observer.event(Event::Warning(&text));
        }
        let client = Client::new(settings.client.clone());
        let connect = || {
            let models = client.models(observer)?;
            let (model, listed) = choose(address.model.as_deref(), &models)?;
            Ok((model, listed, matches!(models, ModelList::Listed(_))))
        };
        let connected: Result<_> = connect();
        observer.proceed()?;
        let (model, listed, has_list) =
            connected.within(format_args!("{} ({address})", settings.side))?;
        let warnings = Vec::from_iter((has_list && listed.is_none()).then(|| {
            format!(
                "the server does not list {}, and may answer with another model.",
                quoted(&model)
            )
        }));
        let mut parameters = settings.parameters.clone();
        parameters.insert("model".to_owned(), model.clone().into());
        Ok(Self {
            settings: settings.clone(),
            client: client.into(),
            model,
            listed,
            parameters: parameters.into(),
            warnings,
        })
    }

    /// The server's label and digest. A served model cannot be hashed, so the digest is that of the label.
    pub(crate) fn name(&self) -> ModelName {
        let label = format!("{}#{}", self.settings.client.address.base(), self.model);
        ModelName { digest: Digest::of(&label), label: without_private(&label) }
    }
}

fn choose(named: Option<&str>, list: &ModelList) -> Result<(String, Option<ListedModel>)> {
    let models = match (list, named) {
        (ModelList::Listed(models), _) => &models[..],
        (ModelList::Unavailable(_), Some(_)) => &[],
        (ModelList::Unavailable(error), None) => {
            bail!("it has no `/models`: {}", error.message(); hint: "check the URL, which usually ends in `/v1`, or name the model, as in `/v1#MODEL`")
        }
    };
    let names = || listed(models.iter().map(|it| &it.id));
    let name = match (named, models) {
        (Some(name), _) => name,
        (None, [only]) => &only.id,
        (None, []) => bail!("it has no model"; hint: "load one"),
        (None, _) => {
            bail!("it has several models: {}", names(); hint: "name one after the URL, as in `/v1#MODEL`")
        }
    };
    ensure!(
        !name.trim().is_empty() && name.len() <= 500 && !name.contains(char::is_control),
        "{} cannot be a model's name",
        quoted(name)
    );
    // Ollama adds a tag to a name that has none.
    let is_named = |model: &&ListedModel| {
        let mut names = model.aliases.iter().flatten().chain([&model.id]);
        names.any(|it| it == name || it.strip_suffix(":latest") == Some(name))
    };
    let found = models.iter().find(is_named);
    // A server with one model answers with that model, whatever name is asked for.
    ensure!(
        found.is_some() || models.len() != 1,
        "its only model is {}, and not {}", names(), quoted(name); hint: "correct the name, or leave it out"
    );
    Ok((name.to_owned(), found.cloned()))
}
