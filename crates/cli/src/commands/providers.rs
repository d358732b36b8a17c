//! `pairproof providers`

use pairproof_canon::text::printable;
use pairproof_engine::{CheckedProvider, Json, ListedProvider, ListedProviders, ProviderOptions};

use super::{failure, perform};
use crate::console::{self, BAD_INPUT, Tone};

/// The exit code for a provider that fails a check.
const NONCONFORMING: u8 = 7;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: ProviderOptions,
}

pub(crate) fn run(Args { mut options, json }: Args) -> u8 {
    options.embedded = super::embedded();
    if let Some(model) = &options.check {
        return perform(json, failure(CheckedProvider::FORMAT), |progress| {
            pairproof_engine::check_provider(&options, model, progress).map(checked)
        });
    }
    perform(json, failure(ListedProviders::FORMAT), |progress| {
        let found = pairproof_engine::list_providers(&options, progress)?;
        let is_unusable = options.provider.is_some() && found.providers[0].problem.is_some();
        let text = found.providers.iter().map(listed).collect();
        Ok((found.json, text, if is_unusable { BAD_INPUT } else { 0 }))
    })
}

fn listed(provider: &ListedProvider) -> String {
    let mut facts = Vec::new();
    let tone = match (&provider.problem, &provider.version) {
        (Some(problem), _) => {
            let reason = problem
                .message()
                .split_once(" is not installed: ")
                .map_or(problem.message(), |it| it.1);
            facts.push(("missing", reason.to_owned()));
            facts.extend(
                problem
                    .excerpt()
                    .and_then(|it| it.lines().last())
                    .map(|line| ("stderr", line.to_owned())),
            );
            Tone::Unsure
        }
        (None, Some(version)) => {
            facts.push(("version", version.clone()));
            facts.extend(
                (!provider.devices.is_empty()).then(|| ("devices", provider.devices.join(", "))),
            );
            Tone::Good
        }
        (None, None) => {
            facts.push(("on PATH", "It is started only when it is named.".to_owned()));
            Tone::Good
        }
    };
    facts.extend(provider.install.map(|command| ("install", command.to_owned())));
    facts.extend(provider.caveats.iter().map(|caveat| ("note", caveat.clone())));
    console::toned_headline(
        tone,
        &printable(&provider.name),
        if provider.runs.is_empty() { "somebody else's" } else { &provider.runs },
    ) + &console::facts(&facts)
}

fn checked(CheckedProvider { checks, json, .. }: CheckedProvider) -> (Json, String, u8) {
    let mut text = String::new();
    for (claim, result) in &checks {
        text += &console::headline(
            result.is_ok(),
            if result.is_ok() { "ok    " } else { "FAILED" },
            claim,
        );
        if let Err(problem) = result {
            let lines = [problem.message()]
                .into_iter()
                .chain(problem.excerpt().into_iter().flat_map(str::lines));
            text.extend(lines.map(|line| format!("        {}\n", printable(line))));
        }
    }
    (json, text, if checks.iter().all(|(_, result)| result.is_ok()) { 0 } else { NONCONFORMING })
}
