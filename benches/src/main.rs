//! What `run.py` cannot do through the `pairproof` binary: make large native requests, and time calls
//! that take microseconds.

use std::hint::black_box;
use std::io::Write;
use std::time::{Duration, Instant};

use pairproof_canon::{bail, files};
use pairproof_engine::decision::ir::Builder;
use pairproof_engine::decision::{Input, Projection, Record, Rules, Value, decide, replay};
use pairproof_engine::{Error, Json, Result};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let answer = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["request", folder, records, metric] => {
            let records = records.parse().map_err(Error::new)?;
            return pairproof_engine::init_import(folder.as_ref(), records, metric == "nll")
                .map(drop);
        }
        ["seal", file] => {
            let (ir, _) = Builder::parse(&files::read(file.as_ref(), files::MIB)?)?;
            time(|| ir.clone(), |ir| Ok(ir.seal()?.hash())).map(answer)?
        }
        [call @ ("decide" | "replay"), risk] => decision(call, risk.parse().map_err(Error::new)?)?,
        _ => bail!("this is run by benches/run.py"),
    };
    Ok(writeln!(std::io::stdout(), "{answer}")?)
}

fn decision(call: &str, risk: f64) -> Result<Json> {
    let (rules, mut input) = (Rules::shipped("risk")?, Input::new("agent", "act")?);
    input.facts.insert("risk", Value::Number(risk.into()));
    let (memory, now) = (Projection::default(), "2026-01-01T00:00:00Z".parse()?);
    let make = || decide(&input, &rules, &memory, now).map(|decided| decided.envelope);
    let record = Record::parse(make()?.to_line()?.as_bytes())?;
    time(
        || (),
        |()| Ok(if call == "decide" { make()? } else { replay(&record, None)? }.ir().gate.verdict),
    )
    .map(answer)
}

fn answer((seconds, result): (f64, impl ToString)) -> Json {
    Json::default().with("seconds", seconds).with("result", result.to_string())
}

/// The mean seconds of the calls in one second, and what they give. Making their inputs is not timed.
fn time<I, T>(input: impl Fn() -> I, call: impl Fn(I) -> Result<T>) -> Result<(f64, T)> {
    let (result, mut spent, mut calls) = (call(input())?, Duration::ZERO, 0);
    while spent < Duration::from_secs(1) {
        let (input, started) = (input(), Instant::now());
        black_box(call(input)?);
        (spent, calls) = (spent + started.elapsed(), calls + 1);
    }
    Ok((spent.as_secs_f64() / f64::from(calls), result))
}
