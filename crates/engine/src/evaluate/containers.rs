//! Scoring both sides of a native request in containers.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use pairproof_abi::Job;
use pairproof_canon::{Context, Result};
use pairproof_evidence::native::Inputs;
use pairproof_runner::container::{Containers, Launch, Task, provider_job};
use pairproof_runner::{Device, Key, Model, Store, Tally};

use crate::{Event, Json, Observer, Side, Sides, Unit};

const LONGEST_RUN: Duration = Duration::from_secs(24 * 3600);
const LONGEST_INSPECTION: Duration = Duration::from_secs(3600);

/// Has `inputs` accept both sides' sidecars. What an earlier run of this request scored is kept.
pub(super) fn score(
    inputs: &mut Inputs,
    containers: &Containers,
    models: &Sides<Model>,
    store: &Store,
    observer: &dyn Observer,
) -> Result<()> {
    let (schedule, count) = (inputs.schedule.to_bytes()?, inputs.schedule.records.len() as u64);
    let jobs = Sides::try_new(|side| provider_job(&inputs.assignment(side), &inputs.schedule))?;
    let (paths, mut total) = (Sides::new(|side| models[side].path()), 0);
    let has_gpu = Side::BOTH.iter().any(|side| containers.sides[*side].device != Device::Cpu);
    let gpus = (has_gpu && store.is_used).then(|| gpus(containers, &jobs, &paths, observer));
    let gpus = gpus.transpose()?.unwrap_or_default();
    let launches = Sides::try_new(|side| -> Result<_> {
        let (assignment, own) = (inputs.assignment(side), &containers.sides[side]);
        let runtime = &assignment.request.runtime;
        let tally = Tally::resume(&jobs[side], store, &models[side], || {
            // Native evidence has no place to say that a result came from another request.
            let pins = (Json::default().with("request", inputs.request_digest).with("side", side))
                .with("image", own.image.digest)
                .with("gpu", &gpus[side]);
            let support = own.support.iter().map(|(name, path)| (&**name, path));
            Key::new(&models[side], &jobs[side], (&runtime.provider, &pins), own.device, support)
        })?;
        tally.announce(side, observer);
        total += tally.pending() as u64;
        let seconds = runtime.limits()?.timeout_seconds.get().saturating_mul(count + 2);
        Ok(Launch {
            task: Task::Score(assignment),
            schedule: &schedule,
            artifact: &paths[side],
            deadline: Duration::from_secs(seconds).min(LONGEST_RUN),
            tally: Some(RefCell::new(tally)),
        })
    })?;
    observer.event(Event::Begin { activity: "Scoring both sides", total, unit: Unit::Records });
    let finished = containers.run(&launches, observer).inspect_err(|_| {
        for side in Side::BOTH {
            launches[side].tally.iter().for_each(|it| it.borrow().take_leave(side, observer));
        }
    })?;
    observer.event(Event::End);
    for side in Side::BOTH {
        let mut accept = || {
            let (pinned, _) = inputs.artifact(side)?;
            let image = inputs.accept(side, finished[side].sidecars()?)?;
            pairproof_canon::json::demand_same(&pinned, &inputs.artifact(side)?.0)
                .within("its model")?;
            containers.sides[side].image.digest.demand("its image", image)
        };
        accept().within(format_args!("what the {side}'s worker wrote"))?;
    }
    Ok(())
}

/// The model of each side's GPU, which the evidence will name for every record. Only a worker sees it.
fn gpus(
    containers: &Containers,
    jobs: &Sides<Job>,
    paths: &Sides<PathBuf>,
    observer: &dyn Observer,
) -> Result<Sides<Option<String>>> {
    let launch = |side| Launch {
        task: Task::Inspect(jobs[side].clone()),
        schedule: &[],
        artifact: &paths[side],
        deadline: LONGEST_INSPECTION,
        tally: None,
    };
    let finished = containers.run(&Sides::new(launch), observer)?;
    Ok(Sides::new(|side| {
        let found = finished[side].inspection.as_ref();
        found
            .filter(|_| containers.sides[side].device != Device::Cpu)
            .map(|it| it.device.device_name.to_string())
    }))
}
