//! The provider's end of the protocol.

use std::io::{self, BufRead, Write};

use serde::Deserialize;

use crate::{
    ABI, Artifact, Call, Capabilities, Description, Failure, Identity, Job, Outcome, Plan, Reply,
    Request,
};

/// A model runtime.
pub trait Provider {
    /// What this provider is.
    fn describe(&self) -> Description;

    /// Refuses an artifact that cannot be run exactly, and describes one that can.
    fn identify(&mut self, artifact: &Artifact) -> Result<Identity, Failure>;

    /// Refuses a job that would fail, naming the record. Both sides are checked before either is
    /// scored, so this should not load weights.
    fn check(&mut self, job: &Job) -> Result<Plan, Failure>;

    /// Scores every record, handing outcomes to `report` as they finish. An error from `report`
    /// means that the host is gone.
    fn score(
        &mut self,
        job: &Job,
        report: &mut dyn FnMut(Vec<Outcome>) -> Result<(), Failure>,
    ) -> Result<(), Failure>;

    /// The provider's optional capabilities. By default, there are none.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }
}

/// Answers requests until `input` ends. A provider's `main` passes it stdin and stdout.
pub fn serve(
    provider: &mut dyn Provider,
    input: impl BufRead,
    mut output: impl Write,
) -> io::Result<()> {
    let mut send = |reply: Reply| {
        let mut line = serde_json::to_vec(&reply)?;
        line.push(b'\n');
        output.write_all(&line).and_then(|()| output.flush())
    };
    for line in input.lines() {
        let reply = parse(&line?).and_then(|call| match call {
            Call::Describe => Ok(Reply::Description(provider.describe())),
            Call::Capabilities => Ok(Reply::Capabilities(provider.capabilities())),
            Call::Identify(artifact) => provider.identify(&artifact).map(Reply::Identity),
            Call::Check(job) => provider.check(&job).map(|plan| Reply::Plan(plan.into())),
            Call::Score(job) => provider
                .score(&job, &mut |outcomes| Ok(send(Reply::Outcomes(outcomes))?))
                .map(|()| Reply::Done),
        });
        send(reply.unwrap_or_else(Reply::Failure))?;
    }
    Ok(())
}

fn parse(line: &str) -> Result<Call, Failure> {
    #[derive(Deserialize)]
    struct Versioned {
        abi: u32,
    }
    match serde_json::from_str::<Versioned>(line)?.abi {
        ABI => Ok(serde_json::from_str::<Request>(line)?.call),
        other => Err(Failure::new(format!("this provider speaks ABI {ABI}, not {other}"))),
    }
}
