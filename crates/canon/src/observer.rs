//! How long work reports its progress, and is told to stop.

use crate::{ErrorKind, Result, error};

/// Watches long work. Both methods are called often.
pub trait Observer {
    /// Receives an event.
    fn event(&self, event: Event<'_>);

    /// Whether to stop. Workers are then killed, nothing is published, and the call fails.
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// Something that a user would want to see. Its text may quote untrusted input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// An activity begins. Only one runs at a time.
    Begin {
        /// Such as `Scoring the baseline`.
        activity: &'a str,
        /// How much there is to do.
        total: u64,
        /// What is counted.
        unit: Unit,
    },
    /// The activity's model is loaded, so the activity's rate is measured from here.
    Loaded,
    /// The activity has advanced by this many units.
    Advance(u64),
    /// A server has generated this many more tokens for the activity.
    Tokens(u64),
    /// The activity is complete.
    End,
    /// A fact worth knowing.
    Note(&'a str),
    /// A reason to doubt the result.
    Warning(&'a str),
}

/// What an activity counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Bytes of files.
    Bytes,
    /// Records.
    Records,
    /// Requests to a server.
    Requests,
}

/// Shows nothing, and never cancels.
#[derive(Clone, Copy, Debug)]
pub struct Silent;

impl Observer for Silent {
    fn event(&self, _: Event<'_>) {}
}

impl dyn Observer + '_ {
    /// Fails if the work should stop.
    pub fn proceed(&self) -> Result<()> {
        if self.is_cancelled() {
            return Err(
                error!("interrupted; nothing was published").with_kind(ErrorKind::Cancelled)
            );
        }
        Ok(())
    }
}

/// Passes a stream to `sink` in pieces, reporting them. Returns its length.
pub fn pump(
    mut source: impl std::io::Read,
    observer: &dyn Observer,
    mut sink: impl FnMut(&[u8]) -> Result<()>,
) -> Result<u64> {
    let (mut buffer, mut total) = (vec![0; 1 << 18], 0);
    loop {
        observer.proceed()?;
        let count = match source.read(&mut buffer) {
            Ok(0) => return Ok(total),
            Err(cause) if cause.kind() == std::io::ErrorKind::Interrupted => continue,
            count => count?,
        };
        sink(&buffer[..count])?;
        total += count as u64;
        observer.event(Event::Advance(count as u64));
    }
}
