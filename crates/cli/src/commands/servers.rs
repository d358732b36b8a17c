//! The flags of `compare` for sides that are servers.

use std::num::NonZeroUsize;

use pairproof_engine::{ServerOptions, Sides};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Servers")]
pub(super) struct ServerFlags {
    /// A parameter for each request, such as temperature=0.7; null leaves one out; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    request_option: Vec<(String, String)>,
    /// --request-option for the baseline alone
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    baseline_request_option: Vec<(String, String)>,
    /// --request-option for the subject alone
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    subject_request_option: Vec<(String, String)>,
    /// Ask for this many answers to each record, and score their mean [default: 1]
    #[arg(long, value_name = "N")]
    repeats: Option<NonZeroUsize>,
    /// The most requests at once [default: 8]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// How often a request that failed is sent again [default: 6]
    #[arg(long, value_name = "N")]
    request_retries: Option<u32>,
    /// The variable that holds the key [default: PAIRPROOF_API_KEY]
    #[arg(long, value_name = "VARIABLE")]
    api_key_env: Option<String>,
    /// The variable that holds the baseline's key
    #[arg(long, value_name = "VARIABLE")]
    baseline_api_key_env: Option<String>,
    /// The variable that holds the subject's key
    #[arg(long, value_name = "VARIABLE")]
    subject_api_key_env: Option<String>,
}

impl ServerFlags {
    pub(super) fn into_options(self) -> ServerOptions {
        let own_options =
            Sides { baseline: self.baseline_request_option, subject: self.subject_request_option };
        let own_keys =
            Sides { baseline: self.baseline_api_key_env, subject: self.subject_api_key_env };
        ServerOptions {
            request_options: own_options.map(|own| [self.request_option.clone(), own].concat()),
            key_variables: own_keys.map(|own| own.or_else(|| self.api_key_env.clone())),
            repeats: self.repeats,
            concurrency: self.concurrency,
            retries: self.request_retries,
            timeout: None,
        }
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as temperature=0.7")?;
    Ok((key.to_owned(), value.to_owned()))
}
