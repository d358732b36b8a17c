//! Printing. Results go to stdout and messages to stderr; untrusted text cannot drive the terminal.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use pairproof_canon::Context;
use pairproof_canon::text::{printable, shell_word};
use pairproof_engine::{Error, Json, Result};

/// The exit code for bad usage or input.
pub(crate) const BAD_INPUT: u8 = 2;

const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const UNSURE: Style = AnsiColor::Yellow.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();

/// Prints a command's result as `--json` asks, and returns its exit code. A reader that has gone
/// away, like `head`, changes nothing; a result that could not be stored must not look delivered.
pub(crate) fn finish(as_json: bool, json: &Json, text: &str, status: u8) -> u8 {
    let written = match as_json {
        true => writeln!(std::io::stdout(), "{json}"),
        false => write!(anstream::stdout(), "{text}"),
    };
    let Err(failure) = printed(written.and_then(|()| std::io::stdout().flush())) else {
        return status;
    };
    error(&failure);
    if status == 0 { BAD_INPUT } else { status }
}

/// What a write to stdout comes to. A closed pipe is no failure.
pub(crate) fn printed(written: std::io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.within("the result could not be printed"),
    }
}

/// Prints a failure, and returns its exit code.
pub(crate) fn fail(as_json: bool, json: &Json, failure: &Error) -> u8 {
    error(failure);
    finish(as_json, json, "", BAD_INPUT)
}

pub(crate) fn error(error: &Error) {
    error.all().for_each(one_error);
}

fn one_error(error: &Error) {
    let mut text = format!("{BAD}error:{BAD:#} {}", printable(error.message()));
    for line in error.excerpt().into_iter().flat_map(str::lines) {
        text += &format!("\n  {}", printable(line));
    }
    if let Some(hint) = error.hint() {
        let style = AnsiColor::Cyan.on_default().bold();
        text += &format!("\n{style}hint:{style:#} {}", printable(hint));
    }
    message(&text);
}

pub(crate) fn warning(text: &str) {
    message(&format!("{UNSURE}warning:{UNSURE:#} {}", printable(text)));
}

pub(crate) fn note(text: &str) {
    message(&format!("{DIM}{}{DIM:#}", printable(text)));
}

/// A line that starts with a word in green or red.
pub(crate) fn headline(good: bool, word: &str, rest: &str) -> String {
    toned_headline(if good { Tone::Good } else { Tone::Bad }, word, rest)
}

#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Good,
    Unsure,
    Bad,
}

/// A headline in green, red or yellow.
pub(crate) fn toned_headline(tone: Tone, word: &str, rest: &str) -> String {
    let style = match tone {
        Tone::Good => GOOD,
        Tone::Unsure => UNSURE,
        Tone::Bad => BAD,
    };
    format!("{style}{word}{style:#}  {}\n", printable(rest))
}

/// Named values, one a line, aligned.
pub(crate) fn facts<N: AsRef<str>, V: AsRef<str>>(facts: &[(N, V)]) -> String {
    let width = facts.iter().map(|(name, _)| name.as_ref().len()).max().unwrap_or(0);
    let line = |(name, value): &(N, V)| {
        format!("  {DIM}{:width$}{DIM:#}  {}\n", name.as_ref(), printable(value.as_ref()))
    };
    facts.iter().map(line).collect()
}

/// A path as one word of a shell command that the user may paste.
pub(crate) fn word(path: &Path) -> String {
    let text = path.to_string_lossy();
    let text = printable(&text);
    let guard = if text.starts_with('-') { "./" } else { "" };
    shell_word(&format!("{guard}{text}")).into_owned()
}

/// Text that is escaped already, for stderr.
pub(crate) fn message(text: &str) {
    // There is nowhere left to report a failure of stderr.
    let _ = writeln!(anstream::stderr(), "{text}");
}
