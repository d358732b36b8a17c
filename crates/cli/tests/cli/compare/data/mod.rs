//! What `compare` makes of data.

mod answers;
#[cfg(feature = "builtin")]
mod benchmarks;
mod choices;
mod formats;
#[cfg(feature = "builtin")]
mod hub;
mod shapes;
mod sizes;
mod spellings;
mod suites;
#[cfg(feature = "builtin")]
mod tools;
