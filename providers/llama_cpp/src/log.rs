//! llama.cpp's log. A call that fails returns only a null, and the reason is in the log.

use std::fmt::{Debug, Display};
use std::sync::Mutex;

use pairproof_abi::Failure;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber, field::Field};

/// The first error logged since `explain` last ran. Later errors only repeat that the call failed.
static REASON: Mutex<Option<String>> = Mutex::new(None);

/// Sends warnings and errors to stderr, and drops the hundreds of other lines.
pub(crate) fn capture() {
    // Setting the subscriber fails only if one is already set, and none is.
    let _ = tracing::subscriber::set_global_default(Log);
    llama_cpp_2::send_logs_to_tracing(llama_cpp_2::LogOptions::default());
}

/// The failure of a call, with llama.cpp's own reason if it gave one.
pub(crate) fn explain(error: impl Display) -> Failure {
    let reason = REASON.lock().ok().and_then(|mut reason| reason.take());
    Failure::new(reason.unwrap_or_else(|| error.to_string())).within("llama.cpp")
}

struct Log;

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() <= Level::WARN
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() != "message" || !self.enabled(event.metadata()) {
                return;
            }
            let text = format!("{value:?}").trim_matches('"').to_owned();
            eprintln!("{text}");
            if let (&Level::ERROR, Ok(mut reason)) = (event.metadata().level(), REASON.lock()) {
                reason.get_or_insert(text);
            }
        });
    }

    // llama.cpp has no spans.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
