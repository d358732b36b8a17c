//! `compare` on servers.

#[cfg(feature = "builtin")]
mod agreement;
pub(crate) mod differences;
mod faults;
#[cfg(all(feature = "builtin", target_os = "linux"))]
mod llama_server;
mod paid_work;
mod requests;
mod services;
