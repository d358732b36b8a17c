//! Progress on stderr, and Ctrl-C.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use indicatif::{HumanBytes, HumanDuration, ProgressBar, ProgressState, ProgressStyle};
use pairproof_canon::text::{counted, printable};
use pairproof_engine::{Event, Observer, Unit};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::console;

/// How often a log that is no terminal gets a line.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// How long work gets to stop by itself.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Progress {
    activity: RefCell<Option<(ProgressBar, Unit)>>,
    logged_at: Cell<Duration>,
    /// How long the activity's model took to load, if that is known.
    loading: Cell<Option<Duration>>,
    /// The tokens that a server has generated for it.
    tokens: Arc<AtomicU64>,
    signal: Arc<AtomicUsize>,
    /// Set by the first signal.
    pub(crate) stop: Arc<AtomicBool>,
}

impl Progress {
    /// From here on a signal asks the work to stop. A second Ctrl-C ends the process at once.
    pub(crate) fn new() -> Self {
        let (signal, stop) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        // Without a handler a signal still ends this process, and workers end when their pipe does.
        let _ = flag::register_conditional_default(SIGINT, Arc::clone(&stop));

        // A hang-up is left alone: under `nohup` it is ignored, and a handler would undo that.
        for number in [SIGINT, SIGTERM] {
            let _ = flag::register(number, Arc::clone(&stop));
            let _ =
                flag::register_usize(number, Arc::clone(&signal), number.unsigned_abs() as usize);
        }
        let watched = Arc::clone(&signal);
        std::thread::spawn(move || end_if_stuck(&watched));
        let (activity, logged_at, loading, tokens) = Default::default();
        Self { activity, logged_at, loading, tokens, signal, stop }
    }

    /// Clears the bar. Returns the shell's exit code for the signal that came, if one did.
    pub(crate) fn close(self) -> Option<u8> {
        self.activity.take().inspect(|(bar, _)| bar.finish_and_clear());
        u8::try_from(128 + self.signal.load(Ordering::Relaxed)).ok().filter(|_| self.is_cancelled())
    }

    fn begin(&self, activity: &str, total: u64, unit: Unit) {
        self.tokens.store(0, Ordering::Relaxed);
        let tokens = Arc::clone(&self.tokens);
        let style = ProgressStyle::with_template("{msg} {bar:20} {status}").map(|style| {
            style.with_key("status", move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                let status = status(unit, state.pos(), total, state.elapsed());
                let _ = write!(out, "{status}{}", generated(&tokens, state.elapsed()));
            })
        });
        let bar = ProgressBar::new(total).with_message(printable(activity).into_owned());
        style.into_iter().for_each(|style| bar.set_style(style));
        bar.enable_steady_tick(Duration::from_millis(200));
        self.logged_at.set(Duration::ZERO);
        self.activity.replace(Some((bar, unit)));
    }

    /// Prints above the bar, if there is one.
    fn say(&self, print: impl FnOnce()) {
        match &*self.activity.borrow() {
            Some((bar, _)) => bar.suspend(print),
            None => print(),
        }
    }

    fn loaded(&self) {
        let Some((bar, _)) = &*self.activity.borrow() else { return };
        self.loading.set(Some(bar.elapsed()));
        bar.reset_elapsed();
    }

    fn advance(&self, amount: u64) {
        let Some((bar, unit)) = &*self.activity.borrow() else { return };
        bar.inc(amount);
        if bar.is_hidden() && bar.elapsed() >= self.logged_at.get() + LOG_INTERVAL {
            self.logged_at.set(bar.elapsed());
            let status = status(*unit, bar.position(), bar.length().unwrap_or(0), bar.elapsed());
            console::note(&format!(
                "{}: {status}{}",
                bar.message(),
                generated(&self.tokens, bar.elapsed())
            ));
        }
    }

    fn end(&self) {
        let Some((bar, unit)) = self.activity.take() else { return };
        let (done, seconds) = (bar.position(), bar.elapsed().as_secs_f64());
        bar.finish_and_clear();
        if (unit != Unit::Bytes && done > 0) || seconds >= 1.0 {
            let (amount, rate) =
                (amount(unit, done as f64, 0), amount(unit, done as f64 / seconds, 1));
            let loading =
                self.loading.take().map(|it| format!(", after {:.1} s to load", it.as_secs_f64()));
            let (activity, loading) = (bar.message(), loading.unwrap_or_default());
            let tokens = generated(&self.tokens, Duration::from_secs_f64(seconds));
            console::note(&format!(
                "{activity}: {amount} in {seconds:.1} s ({rate}/s){tokens}{loading}"
            ));
        }
    }
}

impl Observer for Progress {
    fn event(&self, event: Event<'_>) {
        match event {
            Event::Begin { activity, total, unit } => self.begin(activity, total, unit),
            Event::Loaded => self.loaded(),
            Event::Advance(amount) => self.advance(amount),
            Event::Tokens(count) => drop(self.tokens.fetch_add(count, Ordering::Relaxed)),
            Event::End => self.end(),
            Event::Note(text) => self.say(|| console::note(text)),
            Event::Warning(text) => self.say(|| console::warning(text)),
            _ => {}
        }
    }

    fn is_cancelled(&self) -> bool {
        self.signal.load(Ordering::Relaxed) != 0
    }
}

/// Work that is blocked in a read never sees the signal. Ending the process is safe: publication
/// is atomic, and workers end when their pipes do.
fn end_if_stuck(signal: &AtomicUsize) {
    while signal.load(Ordering::Relaxed) == 0 {
        std::thread::sleep(Duration::from_millis(100));
    }
    std::thread::sleep(GRACE);
    console::error(&pairproof_engine::Error::new("interrupted"));
    std::process::exit(128 + i32::try_from(signal.load(Ordering::Relaxed)).unwrap_or(SIGINT));
}

/// The rate is the mean so far: results come in bursts, and a recent one would swing wildly.
fn status(unit: Unit, done: u64, total: u64, elapsed: Duration) -> String {
    let rate = done as f64 / elapsed.as_secs_f64();
    let position = format!("{} of {}", count(unit, done), amount(unit, total as f64, 0));
    match Duration::try_from_secs_f64(total.saturating_sub(done) as f64 / rate) {
        Ok(left) => {
            format!("{position}, {}/s, {:#} left", amount(unit, rate, 1), HumanDuration(left))
        }
        Err(_) => position,
    }
}

fn generated(tokens: &AtomicU64, elapsed: Duration) -> String {
    match tokens.load(Ordering::Relaxed) {
        0 => String::new(),
        count => format!(
            ", {} ({:.0}/s)",
            counted(count as usize, "token"),
            count as f64 / elapsed.as_secs_f64()
        ),
    }
}

fn count(unit: Unit, count: u64) -> String {
    if unit == Unit::Bytes { HumanBytes(count).to_string() } else { count.to_string() }
}

fn amount(unit: Unit, amount: f64, decimals: usize) -> String {
    let noun = if unit == Unit::Requests { "request" } else { "record" };
    match unit {
        Unit::Bytes => HumanBytes(amount as u64).to_string(),
        _ if amount == 1.0 && decimals == 0 => format!("1 {noun}"),
        _ if amount < 1.0 => format!("{amount:.3} {noun}s"),
        _ => format!("{amount:.decimals$} {noun}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_has_a_rate_and_the_time_left_once_they_are_known() {
        let after = |done| status(Unit::Records, done, 200, Duration::from_secs(10));
        assert_eq!(after(0), "0 of 200 records");
        assert_eq!(after(50), "50 of 200 records, 5.0 records/s, 30s left");
    }
}
