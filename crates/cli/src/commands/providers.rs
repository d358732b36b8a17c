//! `pairproof providers`

use std::ffi::OsString;

use pairproof_canon::text::printable;
use pairproof_engine::{CheckedProvider, Json, ListedProvider, ListedProviders, ProviderOptions};

use super::or_variable;
use crate::console::{self, BAD_INPUT, Tone};
use crate::progress::Progress;
use pairproof_engine::flags::HostFlags;

/// The exit code for a provider that fails a check.
const NONCONFORMING: u8 = 7;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only this one, by its name or its path; the exit code is 2 if it cannot be used
    provider: Option<String>,
    /// Run the conformance suite against it with this model; the exit code is 7 if it fails a check
    #[arg(long, value_name = "MODEL", requires = "provider")]
    check: Option<OsString>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    host: HostFlags,
}

pub(crate) fn run(args: Args) -> u8 {
    let (mut options, progress) = (ProviderOptions::default(), Progress::new());
    let HostFlags { device, python, engine_tokenizer, allow_read } = args.host;
    (options.provider, options.embedded) = (args.provider, super::embedded());
    (options.device, options.python) = (device, or_variable(python, "PYTHON"));
    (options.engine_tokenizer, options.allow_read) = (engine_tokenizer, allow_read);
    let (format, outcome) = match args.check {
        Some(model) => (
            CheckedProvider::FORMAT,
            pairproof_engine::check_provider(&options, model, &progress).map(checked),
        ),
        None => {
            let show = |it: ListedProviders| {
                let is_unusable = options.provider.is_some() && it.providers[0].problem.is_some();
                (
                    it.json,
                    it.providers.iter().map(listed).collect(),
                    if is_unusable { BAD_INPUT } else { 0 },
                )
            };
            (
                ListedProviders::FORMAT,
                pairproof_engine::list_providers(&options, &progress).map(show),
            )
        }
    };
    let signal = progress.close();
    match outcome {
        Ok((json, text, status)) => console::finish(args.json, &json, &text, status),
        Err(error) => {
            let status = console::fail(args.json, &Json::failure(format, &error), &error);
            signal.unwrap_or(status)
        }
    }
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
