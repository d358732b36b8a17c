//! Scoring both sides of a native request in containers.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use pairproof_abi::Job;
use pairproof_canon::{Context, Event, Observer, Result, Unit};
use pairproof_evidence::native::Inputs;
use pairproof_evidence::{Side, Sides};
use pairproof_measure::store::{self, Computer};
use pairproof_runner::container::{Containers, Deadline, Errand, Launch, provider_job};
use pairproof_runner::{Device, Model, Store, Tally};

const LONGEST_RUN: Duration = Duration::from_secs(24 * 3600);
const INSPECTION: Deadline =
    Deadline { after: Duration::from_secs(3600), hint: "check that the image starts on this GPU" };

/// Scores both sides, and adds their sidecars to `inputs`. An earlier run's records for this request are reused.
pub(super) fn score(
    inputs: &mut Inputs,
    containers: &Containers,
    models: &Sides<Model>,
    store: &Store,
    observer: &dyn Observer,
) -> Result<()> {
    let schedule = inputs.schedule.to_bytes()?;
    let count = inputs.schedule.records.len() as u64;
    let jobs = Sides::try_new(|side| provider_job(&inputs.assignment(side), &inputs.schedule))?;
    let paths = Sides::new(|side| models[side].path());
    let mut total = 0;
    let has_gpu = Side::BOTH.iter().any(|side| containers.sides[*side].device != Device::Cpu);
    let gpus = (has_gpu && store.is_used).then(|| gpus(containers, &jobs, &paths, observer));
    let gpus = gpus.transpose()?.unwrap_or_default();
    let mut stores = Sides::new(|_| store.open());
    let mut launch = |side: Side, open| -> Result<_> {
        let (assignment, own) = (inputs.assignment(side), &containers.sides[side]);
        let runtime = &assignment.request.runtime;
        let computer = Computer::Container {
            request: inputs.request_digest,
            side,
            image: own.image.digest,
            gpu: gpus[side].as_deref(),
            mounted: &own.support,
        };
        let key = || computer.key(&runtime.provider, own.device, &models[side], &jobs[side]);
        let tally = Tally::resume((&jobs[side]).into(), open, &models[side], key)?;
        store::report_found(&tally, side.name(), observer);
        total += tally.pending() as u64;
        let seconds = runtime.limits()?.timeout_seconds.get().saturating_mul(count + 2);
        Ok(Launch {
            errand: Errand::Score(assignment),
            schedule: &schedule,
            artifact: &paths[side],
            deadline: deadline(Duration::from_secs(seconds), store.is_used),
            tally: Some(RefCell::new(tally)),
        })
    };
    let launches = Sides {
        baseline: launch(Side::Baseline, &mut stores.baseline)?,
        subject: launch(Side::Subject, &mut stores.subject)?,
    };
    observer.event(Event::Begin { activity: "Scoring both sides", total, unit: Unit::Records });
    let finished = containers.run(&launches, observer).inspect_err(|_| {
        for side in Side::BOTH {
            launches[side]
                .tally
                .iter()
                .for_each(|it| store::report_kept(&it.borrow(), side.name(), observer));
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

/// The deadline: the time that the request allows, but at most a day.
fn deadline(allowed: Duration, is_stored: bool) -> Deadline {
    let hint = match (allowed < LONGEST_RUN, is_stored) {
        (true, _) => "raise `timeout_seconds`, which `compare` takes from `--timeout`",
        (false, true) => {
            "no container runs for more than 24 hours: the same command continues with the records that are left"
        }
        (false, false) => {
            "no container runs for more than 24 hours: leave out `--fresh`, so that a further run can continue"
        }
    };
    Deadline { after: allowed.min(LONGEST_RUN), hint }
}

/// Asks each side's worker for its GPU model, which only a worker sees. Evidence names it for every record.
fn gpus(
    containers: &Containers,
    jobs: &Sides<Job>,
    paths: &Sides<PathBuf>,
    observer: &dyn Observer,
) -> Result<Sides<Option<String>>> {
    let launch = |side| Launch {
        errand: Errand::Inspect(jobs[side].clone().into()),
        schedule: &[],
        artifact: &paths[side],
        deadline: INSPECTION,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_timeout_that_can_be_raised_is_advised_to_be() {
        for (hours, is_stored, after, advice) in
            [(23, true, 23, "raise"), (24, true, 24, "same command"), (900, false, 24, "`--fresh`")]
        {
            let Deadline { after: time, hint } = deadline(Duration::from_hours(hours), is_stored);
            assert_eq!(time, Duration::from_hours(after));
            assert!(
                hint.contains(advice) && hint.contains("raise") == (advice == "raise"),
                "{hint}"
            );
        }
    }
}
