//! A server that has been reached, and the model that it is asked for.

use std::sync::Arc;

use pairproof_canon::{Context, Digest, Event, Observer, Result, ensure, error};
use pairproof_import::without_private;
use pairproof_runner::server::{Accepted, Client, Trial};

use super::ServerSettings;
use super::settings::is_greedy;
use crate::measure::{Measure, Measurement};
use crate::session::ModelName;
use crate::task::Task;

/// A server that has answered, and the model that it is asked for.
pub struct Server {
    pub(super) settings: ServerSettings,
    pub(super) client: Arc<Client>,
    pub(super) accepted: Accepted,
}

impl Server {
    /// Chooses the server's model, and tries it with one of the tasks' records.
    pub fn connect(
        settings: &ServerSettings,
        tasks: &mut [Task],
        observer: &dyn Observer,
    ) -> Result<Self> {
        let address = &settings.client.address;
        if settings.client.has_secret()
            && !address.is_loopback
            && address.origin.starts_with("http:")
        {
            let text = format!("The key goes to {} without encryption.", address.origin);
            observer.event(Event::Warning(&text));
        }
        let client = Arc::new(Client::new(settings.client.clone()));
        let ServerSettings { parameters, optional, side, .. } = settings;
        // Servers refuse more of a chat's parameters than of a plain prompt's.
        let task = tasks.iter().find(|it| it.is_chat()).or(tasks.first());
        let question = task.and_then(|it| it.questions.first());
        let record = &question.ok_or_else(|| error!("there is nothing to ask a server"))?.record;
        let accepted = Trial { client: &client, parameters, optional, record, observer }.run();
        observer.proceed()?;
        let place = format!("{side} ({address})");
        let server =
            Self { settings: settings.clone(), client, accepted: accepted.within(&place)? };
        if !server.is_greedy() {
            tasks.iter_mut().try_for_each(note_sampling).within(&place)?;
        }
        Ok(server)
    }

    /// The server's label and digest. A served model cannot be hashed, so the digest is that of the label.
    pub(crate) fn name(&self) -> ModelName {
        let label = format!("{}#{}", self.settings.client.address.base(), self.accepted.model);
        ModelName { digest: Digest::of(&label), label: without_private(&label) }
    }

    pub(super) fn is_greedy(&self) -> bool {
        is_greedy(&self.accepted.parameters)
    }
}

/// A task is built before it is known that a server takes no temperature, and so samples.
fn note_sampling(task: &mut Task) -> Result<()> {
    for measure in &mut task.measures {
        ensure!(
            !matches!(measure, Measurement::Agreement(_)),
            "it takes no `temperature`, and `agreement` needs greedy answers";
            hint: "give data with answers, and a metric such as `--metric contains`"
        );
        if let Measurement::Generation(generation) = measure {
            generation.sampling.is_greedy = false;
            for (name, value) in generation.configuration()?.iter() {
                task.configuration.insert(name, value.clone());
            }
        }
    }
    Ok(())
}
