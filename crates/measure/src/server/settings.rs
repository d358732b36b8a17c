//! How servers are asked, from the caller's options.

use std::num::NonZeroUsize;
use std::time::Duration;

use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Result, bail, ensure, error};
use pairproof_evidence::captured::OnError;
use pairproof_evidence::{Side, Sides};
use pairproof_runner::server::{Address, ApiKey, ClientSettings, Parameters};
use serde_json::json;

use crate::template::{TemplateOptions, option_value};

const USUAL_TIMEOUT: Duration = Duration::from_secs(600);
const USUAL_KEY: &str = "PAIRPROOF_API_KEY";
const USUAL_CONCURRENCY: usize = 8;
const MAX_CONCURRENCY: usize = 512;
const USUAL_RETRIES: u32 = 6;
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
    ("stream", "replies are read whole"),
];

/// How the sides that are servers are asked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServerOptions {
    /// Each side's further request parameters. A later one replaces an earlier one of the same name. A value
    /// is JSON, or else text. `null` leaves a parameter out.
    pub request_options: Sides<Vec<(String, String)>>,
    /// How many answers are asked for each record, whose score is then their mean. By default, 1.
    pub repeats: Option<NonZeroUsize>,
    /// The most requests at once. By default, 8.
    pub concurrency: Option<NonZeroUsize>,
    /// How often a request that failed is sent again. By default, 6.
    pub retries: Option<u32>,
    /// How long one request may take. By default, 10 minutes.
    pub timeout: Option<Duration>,
    /// The environment variable that holds each side's key. If neither is named, `PAIRPROOF_API_KEY`.
    pub key_variables: Sides<Option<String>>,
}

/// How one side's server is asked.
#[derive(Clone)]
pub struct ServerSettings {
    pub(super) side: Side,
    pub(crate) client: ClientSettings,
    pub(super) parameters: Parameters,
    pub(super) on_error: OnError,
}

impl ServerOptions {
    /// Fails if `PAIRPROOF_API_KEY` would by default go to more than one of these servers' hosts.
    pub fn check_hosts<'a>(&self, servers: impl Iterator<Item = &'a Address>) -> Result<()> {
        let mut origins = servers.filter(|it| !it.has_credentials()).map(|it| &it.origin);
        let Some(first) = origins.next().filter(|_| self.key_variables == Sides::default()) else {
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
        template_options: &Vec<(String, String)>,
        on_error: OnError,
    ) -> Result<ServerSettings> {
        let concurrency = self.concurrency.map_or(USUAL_CONCURRENCY, NonZeroUsize::get);
        ensure!(
            concurrency <= MAX_CONCURRENCY,
            "`--concurrency` is at most {MAX_CONCURRENCY}, not {concurrency}"
        );
        let key = self.key(side, &address)?;
        let retries = self.retries.unwrap_or(USUAL_RETRIES);
        let timeout = self.timeout.unwrap_or(USUAL_TIMEOUT);
        let client = ClientSettings { address, key, concurrency, retries, timeout };
        let given =
            [&self.request_options.baseline, &self.request_options.subject, template_options];
        ensure!(
            !given.into_iter().flatten().any(|(name, text)| client.has_secret_in(name) || client.has_secret_in(text)),
            "an option holds the key, and options are written into the evidence"; hint: "leave it out"
        );
        let template = TemplateOptions::parse(template_options)?;
        let greedy = [
            ("temperature", json!(0)),
            ("top_p", json!(1)),
            ("frequency_penalty", json!(0)),
            ("presence_penalty", json!(0)),
            ("n", json!(1)),
            ("stream", json!(false)),
        ];
        let mut parameters =
            Parameters::from_iter(greedy.map(|(name, value)| (name.to_owned(), value)));
        if !template.0.is_empty() {
            parameters.insert("chat_template_kwargs".to_owned(), template.0.into());
        }
        for (name, text) in &self.request_options[side] {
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
        Ok(ServerSettings { side, client, parameters, on_error })
    }

    /// A side's API key. Errors never repeat the variable's name, which may be the key itself, given by mistake.
    fn key(&self, side: Side, address: &Address) -> Result<Option<ApiKey>> {
        match &self.key_variables[side] {
            Some(name) => {
                ensure!(!address.has_credentials(), "it has both a key and a password in its URL"; hint: "give one of them");
                let unset = || error!("the variable that is named for its key is not set"; hint: "give the variable's name, and not the key or `$NAME`");
                ApiKey::from_variable(name)?.ok_or_else(unset).map(Some)
            }
            None if self.key_variables[side.other()].is_some() || address.has_credentials() => {
                Ok(None)
            }
            None => ApiKey::from_variable(USUAL_KEY).within(USUAL_KEY),
        }
    }
}

impl ServerSettings {
    /// Whether the temperature is 0. A server that is sent no temperature uses its own, which is usually 1.
    pub fn is_greedy(&self) -> bool {
        self.parameters["temperature"].as_f64() == Some(0.0)
    }
}
