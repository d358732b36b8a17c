//! `compare` on servers.

#[cfg(feature = "builtin")]
mod agreement;
mod checkup;
pub(crate) mod differences;
#[cfg(feature = "builtin")]
mod divergence;
mod faults;
mod likelihoods;
#[cfg(all(feature = "builtin", target_os = "linux"))]
mod llama_server;
mod paid_work;
mod requests;
mod services;
mod whole_requests;
