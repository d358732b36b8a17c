//! How servers are asked, from the caller's options.

use std::num::NonZeroUsize;
use std::time::Duration;

use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Result, bail, ensure, error};
use pairproof_evidence::captured::OnError;
use pairproof_evidence::{Side, Sides};
use pairproof_runner::server::{
    Address, ApiKey, ClientSettings, Header, OwnRequest, Parameters, Terms,
};

use super::stated::stated;
use crate::party::Party;
use crate::template::{TemplateOptions, name_and_value, option_value};

const USUAL_TIMEOUT: Duration = Duration::from_secs(600);
pub(super) const USUAL_KEY: &str = "PAIRPROOF_API_KEY";
const USUAL_CONCURRENCY: usize = 8;
const MAX_CONCURRENCY: usize = 512;
const USUAL_RETRIES: u32 = 6;
const MAX_NAME: usize = 100;
const MAX_REPEATS: usize = 100;

/// The parameters that Pairproof sets, each with the hint for a user who tries to set it.
const RESERVED: [(&str, &str); 9] = [
    ("best_of", "use `--repeats`"),
    ("echo", "the metric decides it"),
    ("max_tokens", "use `--max-tokens`; `max_tokens=null` leaves it out"),
    ("messages", "the data decides it"),
    ("model", "name it after the URL, as in `/v1#MODEL`"),
    ("n", "use `--repeats`"),
    ("prompt", "the data decides it"),
    ("stop", "use `--stop`"),
    ("stream", "a row of `--data` can ask for it"),
];

/// How the sides that are servers are asked.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(next_help_heading = "Servers")]
pub struct ServerOptions {
    /// A parameter for each request, such as temperature=0.7; null leaves one out; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    pub(super) request_option: Vec<(String, String)>,
    /// --request-option for the baseline alone
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    pub(super) baseline_request_option: Vec<(String, String)>,
    /// --request-option for the subject alone
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    pub(super) subject_request_option: Vec<(String, String)>,
    /// Ask for this many answers to each record, and score their mean [default: 1]
    #[arg(long, value_name = "N")]
    pub(super) repeats: Option<NonZeroUsize>,
    /// The most requests at once [default: 8]
    #[arg(long, value_name = "N")]
    pub(super) concurrency: Option<NonZeroUsize>,
    /// How often a request that failed is sent again [default: 6]
    #[arg(long, value_name = "N")]
    pub(super) request_retries: Option<u32>,
    /// The variable that holds the key [default: PAIRPROOF_API_KEY]
    #[arg(long, value_name = "VARIABLE")]
    pub(super) api_key_env: Option<String>,
    /// The variable that holds the baseline's key
    #[arg(long, value_name = "VARIABLE")]
    pub(super) baseline_api_key_env: Option<String>,
    /// The variable that holds the subject's key
    #[arg(long, value_name = "VARIABLE")]
    pub(super) subject_api_key_env: Option<String>,
    /// A header for each request, and the variable that holds its value; may be repeated
    #[arg(long, value_name = "NAME=VARIABLE")]
    pub(super) header: Vec<String>,
    /// --header for the baseline alone
    #[arg(long, value_name = "NAME=VARIABLE")]
    pub(super) baseline_header: Vec<String>,
    /// --header for the subject alone
    #[arg(long, value_name = "NAME=VARIABLE")]
    pub(super) subject_header: Vec<String>,
    /// What the report calls the baseline's server [default: its URL]
    #[arg(long, value_name = "NAME")]
    pub(super) baseline_name: Option<String>,
    /// What the report calls the subject's server
    #[arg(long, value_name = "NAME")]
    pub(super) subject_name: Option<String>,
    /// Whether `PAIRPROOF_API_KEY` is meant for another server.
    #[arg(skip)]
    pub(super) withholds_usual_key: bool,
}

/// How one side's server is asked.
#[derive(Clone)]
pub struct ServerSettings {
    /// What messages call the server: a side's name, or the judge.
    pub(super) party: Party,
    pub(crate) client: ClientSettings,
    pub(super) terms: Terms,
    /// What the report calls the server, if not its URL.
    pub(super) name: Option<String>,
    pub(super) on_error: OnError,
}

impl ServerOptions {
    /// These options without those that cannot change an answer.
    #[must_use]
    pub fn deciding(&self) -> Self {
        Self {
            request_option: self.request_option.clone(),
            baseline_request_option: self.baseline_request_option.clone(),
            subject_request_option: self.subject_request_option.clone(),
            repeats: self.repeats,
            ..Self::default()
        }
    }

    /// These options without those that a judge's server takes too.
    #[must_use]
    pub fn for_sides_alone(&self) -> Self {
        Self {
            concurrency: None,
            request_retries: None,
            api_key_env: None,
            header: Vec::new(),
            ..self.clone()
        }
    }

    /// These options with further parameters for one side.
    #[must_use]
    pub fn with_parameters(&self, side: Side, parameters: &[(String, String)]) -> Self {
        let mut all = self.clone();
        let mut own = Sides {
            baseline: &mut all.baseline_request_option,
            subject: &mut all.subject_request_option,
        };
        own.get_mut(side).extend_from_slice(parameters);
        all
    }

    /// A side's further parameters. A later one replaces an earlier one of the same name.
    fn request_options(&self, side: Side) -> impl Iterator<Item = &(String, String)> {
        let own = Sides {
            baseline: &self.baseline_request_option,
            subject: &self.subject_request_option,
        };
        self.request_option.iter().chain(own[side])
    }

    /// The variable that is named for each side's key.
    pub(super) fn key_variables(&self) -> Sides<Option<&String>> {
        Sides { baseline: &self.baseline_api_key_env, subject: &self.subject_api_key_env }
            .map(|own| own.as_ref().or(self.api_key_env.as_ref()))
    }

    /// Fails if `--header`, or by default `PAIRPROOF_API_KEY`, would go to more than one of these servers' hosts.
    pub fn check_hosts<'a>(&self, servers: impl Iterator<Item = &'a Address>) -> Result<()> {
        let servers = Vec::from_iter(servers);
        ensure!(
            self.header.is_empty() || servers.iter().all(|it| it.origin == servers[0].origin),
            "`--header` would go to several hosts";
            hint: "say whose it is with `--baseline-header` or `--subject-header`"
        );
        let mut origins = servers.iter().filter(|it| !it.has_credentials()).map(|it| &it.origin);
        let Some(first) = origins.next().filter(|_| self.key_variables() == Sides::default())
        else {
            return Ok(());
        };
        if let Some(other) = origins.find(|it| *it != first) {
            ensure!(
                ApiKey::from_variable(USUAL_KEY).within(USUAL_KEY)?.is_none(),
                "`{USUAL_KEY}` is set, and may be for {first} or for {other}";
                hint: "say whose it is with `--baseline-api-key-env` or `--subject-api-key-env`; `--api-key-env {USUAL_KEY}` sends it to all"
            );
        }
        Ok(())
    }

    /// How often each record is asked. Fails if `--repeats` is over the limit.
    pub fn repeats(&self) -> Result<usize> {
        let repeats = self.repeats.map_or(1, NonZeroUsize::get);
        ensure!(repeats <= MAX_REPEATS, "`--repeats` is at most {MAX_REPEATS}, not {repeats}");
        Ok(repeats)
    }

    /// The settings for one side's server.
    pub fn settings(
        &self,
        side: Side,
        address: Address,
        template_options: &[(String, String)],
        on_error: OnError,
        timeout: Option<Duration>,
    ) -> Result<ServerSettings> {
        let concurrency = self.concurrency.map_or(USUAL_CONCURRENCY, NonZeroUsize::get);
        ensure!(
            concurrency <= MAX_CONCURRENCY,
            "`--concurrency` is at most {MAX_CONCURRENCY}, not {concurrency}"
        );
        let own = Sides { baseline: &self.baseline_header, subject: &self.subject_header };
        let headers = self.header.iter().chain(own[side]).map(|it| Header::from_argument(it));
        let headers = headers.collect::<Result<Vec<_>>>()?;
        let key = self.key(side, &address)?;
        ensure!(
            !headers.iter().any(Header::is_authorization) || (key.is_none() && !address.has_credentials()),
            "it has the header `authorization`, and also a key or a password"; hint: "give one of them"
        );
        let retries = self.request_retries.unwrap_or(USUAL_RETRIES);
        let timeout = timeout.unwrap_or(USUAL_TIMEOUT);
        let private_texts = Vec::new();
        let mut client =
            ClientSettings { address, key, headers, private_texts, concurrency, retries, timeout };
        let name = self.name(side).map(str::trim);
        ensure!(
            name.is_none_or(|it| (1..=MAX_NAME).contains(&it.chars().count())
                && !it.contains(char::is_control)
                && !client.has_secret_in(it)),
            "its name must have 1 to {MAX_NAME} characters on one line, and no key"
        );
        let given = Side::BOTH.into_iter().flat_map(|side| self.request_options(side));
        ensure!(
            !given.chain(template_options).any(|(name, text)| client.has_secret_in(name) || client.has_secret_in(text)),
            "an option holds the key, and options are written into the evidence"; hint: "leave it out"
        );
        let template = TemplateOptions::parse(template_options)?;
        let mut parameters = Parameters::new();
        if !template.0.is_empty() {
            parameters.insert("chat_template_kwargs".to_owned(), template.0.into());
        }
        for (name, text) in self.request_options(side) {
            let value = option_value(text);
            let is_left_out = name == "max_tokens" && value.is_null();
            if let Some((_, hint)) = RESERVED.iter().find(|(it, _)| it == name && !is_left_out) {
                bail!("`--request-option` cannot set {}", quoted(name); hint: "{hint}");
            }
            ensure!(!name.is_empty(), "a `--request-option` has no name");
            ensure!(
                name != "seed" || value.is_i64() || value.is_null(),
                "a `seed` is a whole number, or `null` to send none"
            );
            ensure!(
                !text.starts_with(['{', '[']) || !value.is_string(), "the value of {} begins like JSON, but is none", quoted(name);
                hint: "put it in single quotes, so that the shell keeps its double ones"
            );
            parameters.insert(name.clone(), value);
        }
        client.private_texts = stated(&parameters).1;
        Ok(ServerSettings {
            party: Party::Side(side),
            client,
            terms: Terms::new(parameters),
            name: name.map(str::to_owned),
            on_error,
        })
    }

    /// What the user calls a side's server.
    pub fn name(&self, side: Side) -> Option<&str> {
        Sides { baseline: &self.baseline_name, subject: &self.subject_name }[side].as_deref()
    }

    /// A side's API key. Errors never repeat the variable's name, which may be the key itself, given by mistake.
    fn key(&self, side: Side, address: &Address) -> Result<Option<ApiKey>> {
        match self.key_variables()[side] {
            Some(name) => {
                ensure!(!address.has_credentials(), "it has both a key and a password in its URL"; hint: "give one of them");
                let unset = || error!("the variable that is named for its key is not set"; hint: "give the variable's name, and not the key or `$NAME`");
                ApiKey::from_variable(name)?.ok_or_else(unset).map(Some)
            }
            None if self.key_variables()[side.other()].is_some()
                || self.withholds_usual_key
                || address.has_credentials() =>
            {
                Ok(None)
            }
            None => ApiKey::from_variable(USUAL_KEY).within(USUAL_KEY),
        }
    }
}

impl ServerSettings {
    /// The terms that the server is to be tried with.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// The first of the user's parameters that holds each answer to a grammar.
    pub fn constraint(&self) -> Option<&str> {
        self.terms
            .parameters
            .iter()
            .find(|(name, it)| OwnRequest::constrains(name, it))
            .map(|it| &**it.0)
    }

    /// The side and its URL, for errors.
    pub(super) fn place(&self) -> String {
        format!("{} ({})", self.party, self.client.address)
    }
}
