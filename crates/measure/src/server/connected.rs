//! A server that has been reached, and the model that it is asked for.

use std::sync::Arc;

use pairproof_abi::Record;
use pairproof_canon::{Context, Digest, Event, Observer, Result};
use pairproof_import::without_private;
use pairproof_runner::server::{Accepted, Client, Listing, Terms, Trial};

use super::ServerSettings;
use crate::measure::Question;
use crate::session::ModelName;

/// A server that has answered, and the model that it is asked for.
pub struct Server {
    pub(super) settings: ServerSettings,
    pub(super) client: Arc<Client>,
    pub(super) accepted: Accepted,
    /// The terms under which it lists its likeliest tokens, if it has been found to.
    listing: Option<Terms>,
}

impl Server {
    /// Chooses the server's model, and tries it with one of the run's records.
    pub fn connect(
        settings: &ServerSettings,
        first: Option<&Record>,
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
        let accepted = Trial { client: &client, observer }.run(&settings.terms, first);
        observer.proceed()?;
        let accepted = accepted.within(settings.place())?;
        Ok(Self { settings: settings.clone(), client, accepted, listing: None })
    }

    /// Tries whether the server lists its likeliest tokens for these questions. If not, returns why, as a sentence.
    pub fn try_listing(
        &mut self,
        listing: Listing,
        questions: &[&Question],
        observer: &dyn Observer,
    ) -> Result<Option<String>> {
        let records = Vec::from_iter(questions.iter().map(|it| (&it.record, &it.request)));
        let tried =
            Trial { client: &self.client, observer }.listing(self.terms(false), listing, &records);
        observer.proceed()?;
        let tried = tried.within(self.settings.place())?;
        self.listing = tried.as_ref().ok().cloned();
        Ok(tried
            .err()
            .map(|cause| format!("The {} gives no probabilities: {cause}", self.settings.party)))
    }

    /// How the server is asked. With `lists`, it lists its likeliest tokens too, if it can.
    pub fn terms(&self, lists: bool) -> &Terms {
        self.listing.as_ref().filter(|_| lists).unwrap_or(&self.accepted.terms)
    }

    /// Whether the model reasons before it answers.
    pub fn reasons(&self) -> bool {
        self.accepted.reasons
    }

    /// Whether its reasoning takes tokens, and is not shown.
    pub fn hides_reasoning(&self) -> bool {
        self.accepted.hides_reasoning
    }

    /// The server's label and digest. A served model cannot be hashed, so the digest is that of its URL.
    pub(crate) fn name(&self) -> ModelName {
        let url = self.settings.client.address.with_model(&self.accepted.model);
        let label = without_private(self.settings.name.as_ref().unwrap_or(&url));
        ModelName { digest: Digest::of(&url), label }
    }
}
