//! The options of `compare` that concern servers.

use std::ffi::OsStr;

use pairproof_canon::{Context, Event, Observer, Result, ensure};
use pairproof_evidence::captured::OnError;
use pairproof_evidence::{Side, Sides};
use pairproof_measure::ServerOptions;
use pairproof_measure::measure::{Question, Sampling};
use pairproof_measure::server::Server;
use pairproof_measure::task::Task;
use pairproof_runner::ModelRef;
use pairproof_runner::server::{Address, Listing};

use super::models::SideRef;
use super::options::CompareOptions;
use super::serving::Serving;

/// Each side as a model's files or as a server.
pub(super) fn sides(
    options: &CompareOptions,
    observer: &dyn Observer,
) -> Result<(Sides<SideRef>, Serving)> {
    let named = options.sides();
    let addresses = Sides::try_new(|side| Address::parse(&named[side]).within(side))?;
    options.servers.check_hosts(Side::BOTH.iter().filter_map(|side| addresses[*side].as_ref()))?;
    let mut sampling = Sampling { repeats: options.servers.repeats()?, is_greedy: true };
    let (mut constraint, mut has_own_temperature) = (None, false);
    let mut parse = |side: Side| {
        let Some(address) = addresses[side].clone() else {
            ensure!(options.servers.name(side).is_none(), "`--{side}-name` is for a server"; hint: "leave it out");
            sampling.is_greedy &= options.own.sampling(side)?.is_none();
            return ModelRef::parse(&named[side]).map(SideRef::Files);
        };
        let settings = options
            .servers
            .with_parameters(side, &options.own.sampling_parameters(side))
            .settings(
                side,
                address,
                &options.template_options()[side],
                options.on_error,
                options.timeout(),
            )?;
        sampling.is_greedy &= settings.terms().is_greedy();
        has_own_temperature |= settings.terms().is_fixed("temperature");
        constraint = settings.constraint().map(|name| name == "response_format").max(constraint);
        Ok(SideRef::Server(settings.into()))
    };
    let sides = Sides::try_new(|side| parse(side).within(side))?;
    let is_server = addresses.map(|it| it.is_some());
    options.own.check(is_server)?;
    // A model's files rate only answers that are drawn at a temperature of 1.
    let has_probabilities =
        (is_server.baseline || !has_own_temperature) && options.on_error != OnError::Zero;
    let serving = Serving {
        is_server,
        sampling,
        on_error: options.on_error,
        has_probabilities,
        constraint,
        hides_reasoning: false,
    };
    ensure!(
        !options.is_one_of_several || options.servers.name(Side::Subject).is_none(),
        "`--subject-name` is for one subject"; hint: "leave it out"
    );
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

/// Reaches each side that is a server, and finds out what it takes and gives.
pub(super) fn connect(
    sides: &Sides<SideRef>,
    (tasks, has_checkup): (&[Task], bool),
    serving: &mut Serving,
    observer: &dyn Observer,
) -> Result<Sides<Option<Server>>> {
    // Servers refuse more of a chat's parameters than of a plain prompt's.
    let task = tasks.iter().find(|it| it.is_chat()).or(tasks.first().filter(|_| !has_checkup));
    let first = task.and_then(|it| it.questions.first()).map(|it| &it.record);
    let mut servers = Sides::try_new(|side| match &sides[side] {
        SideRef::Server(settings) => Server::connect(settings, first, observer).map(Some),
        SideRef::Files(_) => Ok(None),
    })?;
    let listing = tasks.iter().filter(|task| task.measures.iter().any(|it| it.lists_tokens()));
    let shapes = of_each_shape(listing.flat_map(|task| &task.questions));
    serving.has_probabilities &= has_checkup || !shapes.is_empty();
    let kind = if serving.has_two() { Listing::Beside } else { Listing::Sampled };
    for server in [&mut servers.subject, &mut servers.baseline].into_iter().flatten() {
        serving.sampling.is_greedy &= server.terms(false).is_greedy();
        serving.hides_reasoning |= server.hides_reasoning();
        if serving.has_probabilities
            && let Some(reason) = server.try_listing(kind, &shapes, observer)?
        {
            observer.event(Event::Note(&reason));
            serving.has_probabilities = false;
        }
    }
    Ok(servers)
}

/// One question of each shape, since a server may list no tokens beside tools, a stream or a schema.
fn of_each_shape<'a>(questions: impl Iterator<Item = &'a Question>) -> Vec<&'a Question> {
    let mut shapes = std::collections::BTreeSet::new();
    let is_new = |Question { record, request, .. }: &&Question| {
        let is_streamed = request.get("stream") == true;
        shapes.insert([
            record.prompt.turns().is_empty(),
            record.prompt.uses_tools(),
            is_streamed,
            request.is_constrained(),
        ])
    };
    questions.filter(is_new).collect()
}

/// For a comparison that has no server.
pub(super) fn refuse_options(options: &CompareOptions) -> Result<()> {
    let unused = if options.judge.is_server() {
        options.servers.for_sides_alone()
    } else {
        options.servers.clone()
    };
    ensure!(
        unused == ServerOptions::default(),
        "`--request-option`, `--repeats`, `--concurrency`, `--request-retries`, `--header`, `--subject-name` and `--api-key-env` are for servers, and neither side is one";
        hint: "leave them out, or name a server as `http://HOST:PORT/v1`"
    );
    Ok(())
}

/// Whether the caller names neither data nor a way to score it.
pub(super) fn leaves_all_open(options: &CompareOptions) -> bool {
    let has_metric = !options.metric.is_empty() || options.judge.judge.is_some();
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
