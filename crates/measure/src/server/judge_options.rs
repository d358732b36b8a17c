//! How a judge's server is asked, from the caller's options.

use std::time::Duration;

use pairproof_canon::{Context, Result, ensure};
use pairproof_evidence::captured::OnError;
use pairproof_evidence::{Side, Sides};
use pairproof_runner::server::{Address, ApiKey};

use super::settings::USUAL_KEY;
use super::{ServerOptions, ServerSettings};
use crate::party::Party;
use crate::template::name_and_value;

/// How a judge that is a server is asked.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct JudgeServerOptions {
    /// A parameter for each request to the judge, such as reasoning_effort=low; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    judge_request_option: Vec<(String, String)>,
    /// The variable that holds the judge's key
    #[arg(long, value_name = "VARIABLE")]
    judge_api_key_env: Option<String>,
    /// --header for the judge
    #[arg(long, value_name = "NAME=VARIABLE")]
    judge_header: Vec<String>,
}

impl JudgeServerOptions {
    /// These options without those that cannot change a reply.
    #[must_use]
    pub fn deciding(&self) -> Self {
        Self { judge_request_option: self.judge_request_option.clone(), ..Self::default() }
    }

    /// The settings for the judge's server. It gets the sides' key and headers only if no side is at another host.
    pub fn settings(
        &self,
        address: Address,
        shared: &ServerOptions,
        sides: &[Address],
        timeout: Option<Duration>,
    ) -> Result<ServerSettings> {
        let is_one_host = sides.iter().all(|it| it.origin == address.origin);
        let has_own_key = self.judge_api_key_env.is_some() || address.has_credentials();
        let names_no_key = shared.key_variables() == Sides::default();
        ensure!(
            is_one_host || has_own_key || !names_no_key || ApiKey::from_variable(USUAL_KEY).within(USUAL_KEY)?.is_none(),
            "`{USUAL_KEY}` is set, and may be for the judge or for a side";
            hint: "say whose it is with `--judge-api-key-env` or `--api-key-env`"
        );
        let shared_key = shared.api_key_env.clone().filter(|_| is_one_host && !has_own_key);
        let shared_headers = shared.header.iter().filter(|_| is_one_host);
        let own = ServerOptions {
            request_option: self.judge_request_option.clone(),
            concurrency: shared.concurrency,
            request_retries: shared.request_retries,
            api_key_env: self.judge_api_key_env.clone().or(shared_key),
            header: shared_headers.chain(&self.judge_header).cloned().collect(),
            withholds_usual_key: !is_one_host || !names_no_key,
            ..ServerOptions::default()
        };
        let settings = own.settings(Side::Baseline, address, &[], OnError::Block, timeout);
        Ok(ServerSettings { party: Party::Judge, ..settings.within(Party::Judge)? })
    }
}
