//! What every HTTP client of Pairproof has in common.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::http::HeaderMap;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// The base configuration: trust the system's certificates, and leave every status to the caller.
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

/// How long a reply asks its client to wait.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let span =
        |name, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    let until = || {
        httpdate::parse_http_date(text("retry-after")?).ok()?.duration_since(SystemTime::now()).ok()
    };
    // The Hub says `RateLimit: "api";r=0;t=55` when no request remains for 55 seconds.
    let reset = || {
        let fields = Vec::from_iter(text("ratelimit")?.split(';').map(str::trim));
        let seconds = fields.iter().find_map(|field| field.strip_prefix("t=")?.parse().ok());
        seconds.filter(|_| fields.contains(&"r=0")).map(Duration::from_secs)
    };
    let named = span("retry-after-ms", 0.001).or_else(|| span("retry-after", 1.0));
    named.or_else(until).or_else(reset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_in_milliseconds_in_seconds_or_until_a_date() {
        let wait = |pairs: &[(&str, &str)]| {
            let headers =
                pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            retry_after(&headers.collect::<HeaderMap>()).map(|it| it.as_secs_f64())
        };
        assert_eq!(wait(&[("retry-after", "7"), ("retry-after-ms", "250")]), Some(0.25));
        assert_eq!(wait(&[("retry-after", "7")]), Some(7.0));
        assert_eq!(wait(&[("ratelimit", "\"api\";r=0;t=55")]), Some(55.0));
        assert_eq!(wait(&[("ratelimit", "\"api\";r=9;t=55")]), None);
        assert!(wait(&[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")]) > Some(1e8));
        for unusable in ["-1", "NaN", "1e400", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"] {
            assert_eq!(wait(&[("retry-after", unusable)]), None, "{unusable}");
        }
    }
}
