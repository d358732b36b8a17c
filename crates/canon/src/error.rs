//! The error that users read: what is wrong, where, and what to do about it.

use std::fmt::{self, Display};

/// A result whose error is written for the user.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with the place it concerns and, where one is known, the fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Parts>);

/// What sort of failure an error is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Something is wrong with an option, a file's contents or a program's reply.
    Input,
    /// The input may be sound, but this provider or executor cannot handle it.
    Unsupported,
    /// The same call may succeed later, as after a timeout, or once a server or a lock is free.
    Transient,
    /// The observer asked to stop.
    Cancelled,
    /// The system could not read or write a file, or start a program.
    Io,
}

/// An error's fields, boxed so that a result is hardly larger than its value.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    excerpt: Option<String>,
    others: Vec<Error>,
}

impl Error {
    /// An error in the input, with this message.
    #[cold]
    pub fn new(message: impl Display) -> Self {
        Self(Box::new(Parts {
            kind: ErrorKind::Input,
            message: message.to_string(),
            hint: None,
            excerpt: None,
            others: Vec::new(),
        }))
    }

    /// Sets the error's kind.
    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Adds a hint on how to fix the error, unless it already has a more specific one.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.0.hint.get_or_insert_with(|| hint.to_string());
        self
    }

    /// Attaches source text or a program's output, to be shown beneath the message.
    #[must_use]
    pub fn with_excerpt(mut self, excerpt: impl Display) -> Self {
        self.0.excerpt = Some(excerpt.to_string());
        self
    }

    /// Names the enclosing place, such as a file or a record.
    #[must_use]
    pub fn within(mut self, place: impl Display) -> Self {
        for error in std::iter::once(&mut self.0.message)
            .chain(self.0.others.iter_mut().map(|other| &mut other.0.message))
        {
            *error = format!("{place}: {error}");
        }
        self
    }

    /// The error's kind.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, and where. The message may quote untrusted text.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// How to fix the error.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// This error, then every other error that was found with it.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.0.others)
    }

    /// Lines to show beneath the message.
    pub fn excerpt(&self) -> Option<&str> {
        self.0.excerpt.as_deref()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        let text = error.to_string();
        let text = text.split(" (os error").next().unwrap_or(&text);
        let mut letters = text.chars();
        let first = letters.next().map(|first| first.to_ascii_lowercase());
        Self::new(first.into_iter().chain(letters).collect::<String>()).with_kind(ErrorKind::Io)
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        std::io::Error::from(errno).into()
    }
}

/// Collects the errors of checks that do not depend on each other, to report them all at once.
#[derive(Debug, Default)]
pub struct Problems(Vec<Error>);

impl Problems {
    /// The value, or `None` once its error has been noted.
    pub fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        let keep = |mut error: Error| {
            let others = std::mem::take(&mut error.0.others);
            self.0.extend([error].into_iter().chain(others));
        };
        result.map_err(keep).ok()
    }

    /// The value that was built from the noted results, unless any of them failed.
    pub fn finish<T>(mut self, value: Option<T>) -> Result<T> {
        self.0.dedup();
        let mut errors = self.0.into_iter();
        match (errors.next(), value) {
            (None, Some(value)) => Ok(value),
            (None, None) => Err(Error::new("a check was not made")),
            (Some(first), _) => {
                Err(Error(Box::new(Parts { others: errors.collect(), ..*first.0 })))
            }
        }
    }
}

/// Adds a place or a hint to the error of a [`Result`].
pub trait Context<T> {
    /// See [`Error::within`].
    fn within(self, place: impl Display) -> Result<T>;

    /// See [`Error::with_hint`].
    fn hint(self, hint: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn within(self, place: impl Display) -> Result<T> {
        self.map_err(|error| error.into().within(place))
    }

    fn hint(self, hint: impl Display) -> Result<T> {
        self.map_err(|error| error.into().with_hint(hint))
    }
}

/// Builds an [`Error`] from a format string, optionally followed by `; hint: "…"`.
#[macro_export]
macro_rules! error {
    ($($message:expr),+; hint: $($hint:expr),+ $(,)?) => {
        $crate::Error::new(format_args!($($message),+)).with_hint(format_args!($($hint),+))
    };
    ($($message:expr),+ $(,)?) => {
        $crate::Error::new(format_args!($($message),+))
    };
}

/// Returns an [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+).into()) };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($error)+);
        }
    }};
}
