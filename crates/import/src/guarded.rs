//! The readers of Parquet and of workbooks panic on some damaged files. Here that becomes an error.

use std::sync::Once;
use std::{panic, thread};

use pairproof_canon::{Error, Result, error};

const THREAD: &str = "pairproof-reader";
const USUAL_STACK: usize = 8 << 20;

/// Runs `read` on a thread with `more_stack` extra bytes of stack, and turns a panic into an error.
pub(crate) fn read<T: Send>(
    format: &str,
    more_stack: usize,
    read: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if thread::current().name() != Some(THREAD) {
                usual(panic);
            }
        }));
    });
    thread::scope(|scope| {
        let builder = thread::Builder::new().name(THREAD.to_owned());
        let reader = builder.stack_size(USUAL_STACK + more_stack).spawn_scoped(scope, read)?;
        reader.join().unwrap_or_else(|_| Err(damaged(format, "its parts do not fit together")))
    })
}

pub(crate) fn damaged(format: &str, cause: impl std::fmt::Display) -> Error {
    error!("this {format} cannot be read: {cause}"; hint: "download or save it again, or export it as CSV")
}
