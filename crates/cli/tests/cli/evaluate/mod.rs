//! `evaluate`.

mod native;
#[cfg(target_os = "linux")]
mod publication;
mod requests;
#[cfg(target_os = "linux")]
mod scorers;
