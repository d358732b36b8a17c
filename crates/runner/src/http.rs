//! What every HTTP client of Pairproof has in common.

use std::{sync::Arc, time::Duration};

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// It trusts the system's certificates, and leaves every status to its caller.
pub(crate) fn config() -> ConfigBuilder<AgentScope> {
    #[expect(deprecated, reason = "`ring` lacks post-quantum key exchange, but builds in seconds")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .user_agent(concat!("pairproof/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(Duration::from_secs(20)))
}
