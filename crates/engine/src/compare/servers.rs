//! The options of `compare` that concern servers.

use std::ffi::OsStr;

use pairproof_canon::{Context, Event, Observer, Result, ensure};
use pairproof_evidence::{Side, Sides};
use pairproof_measure::ServerOptions;
use pairproof_measure::measure::Sampling;
use pairproof_runner::ModelRef;
use pairproof_runner::server::Address;

use super::data::Serving;
use super::models::SideRef;
use super::options::CompareOptions;

/// Each side as a model's files or as a server.
pub(super) fn sides(
    options: &CompareOptions,
    observer: &dyn Observer,
) -> Result<(Sides<SideRef>, Serving)> {
    let named = options.sides();
    let addresses = Sides::try_new(|side| Address::parse(&named[side]).within(side))?;
    options.servers.check_hosts(Side::BOTH.iter().filter_map(|side| addresses[*side].as_ref()))?;
    let mut sampling = Sampling { repeats: options.servers.repeats()?, is_greedy: true };
    let mut parse = |side: Side| {
        let Some(address) = addresses[side].clone() else {
            return ModelRef::parse(&named[side]).map(SideRef::Files);
        };
        let settings = options.servers.settings(
            side,
            address,
            &options.template_option,
            options.on_error,
            options.timeout(),
        )?;
        sampling.is_greedy &= settings.is_greedy();
        Ok(SideRef::Server(settings.into()))
    };
    let sides = Sides::try_new(|side| parse(side).within(side))?;
    let serving = Serving {
        is_server: addresses.map(|it| it.is_some()),
        sampling,
        on_error: options.on_error,
    };
    if !serving.has_server() {
        refuse_options(options)?;
    }
    ensure!(
        !serving.has_server() || (options.long_run.slurm().is_none() && !options.containers.is_given()),
        "a server is asked from this machine, and not from a job or a container";
        hint: "leave out `--executor` and the flags of containers"
    );
    if sampling.repeats > 1 && sampling.is_greedy {
        observer.event(Event::Warning(
            "`--repeats` asks for the same greedy answer again. To sample, add `--request-option temperature=0.7`.",
        ));
    }
    Ok((sides, serving))
}

/// For a comparison that has no server.
pub(super) fn refuse_options(options: &CompareOptions) -> Result<()> {
    ensure!(
        options.servers == ServerOptions::default(),
        "`--request-option`, `--repeats`, `--concurrency`, `--request-retries`, `--header` and `--api-key-env` are for servers, and neither side is one";
        hint: "leave them out, or name a server as `http://HOST:PORT/v1`"
    );
    Ok(())
}

/// Whether the caller names neither data nor a way to score it.
pub(super) fn leaves_all_open(options: &CompareOptions) -> bool {
    let has_metric = !options.metric.is_empty();
    [&options.data, &options.suite, &options.policy] == [&None; 3]
        && !has_metric
        && options.extract.is_none()
}

/// A side as messages show it, which for a server is without credentials.
pub(super) fn shown(side: &OsStr) -> String {
    match Address::parse(side) {
        Ok(Some(address)) => address.to_string(),
        Ok(None) => side.display().to_string(),
        Err(_) => "a URL".to_owned(),
    }
}
