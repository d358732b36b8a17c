//! Waiting for something that can only be polled.

use std::time::{Duration, Instant};

use crate::{Observer, Result};

/// The longest pause between polls. The first pauses are shorter, since most waits are short.
const LONGEST_STEP: Duration = Duration::from_millis(20);

/// Polls until `is_done` returns true or `patience` runs out. Returns whether `is_done` returned true.
pub fn wait_until(patience: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let (started, mut step) = (Instant::now(), Duration::from_micros(200));
    while !is_done() {
        let Some(left) = patience.checked_sub(started.elapsed()) else { return false };
        std::thread::sleep(step.min(left));
        step = (step + step / 4).min(LONGEST_STEP);
    }
    true
}

impl dyn Observer + '_ {
    /// Waits until `is_done`, and fails if the work is cancelled first.
    pub fn wait_for(&self, mut is_done: impl FnMut() -> bool) -> Result<()> {
        wait_until(Duration::MAX, || is_done() || self.is_cancelled());
        self.proceed()
    }

    /// Waits for `time`, and fails if the work is cancelled first.
    pub fn pause(&self, time: Duration) -> Result<()> {
        wait_until(time, || self.is_cancelled());
        self.proceed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Cancelled;

    impl Observer for Cancelled {
        fn event(&self, _: crate::Event<'_>) {}
        fn is_cancelled(&self) -> bool {
            true
        }
    }

    #[test]
    fn a_wait_ends_when_it_is_done_out_of_patience_or_cancelled() {
        let mut looks = 0..3;
        assert!(wait_until(Duration::MAX, || looks.next().is_none()));
        assert!(!wait_until(Duration::from_millis(1), || false));
        let observer: &dyn Observer = &Cancelled;
        assert!(observer.pause(Duration::MAX).is_err() && observer.wait_for(|| false).is_err());
    }
}
