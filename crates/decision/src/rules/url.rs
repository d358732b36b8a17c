//! Where a URL leads, if every client would agree on that.

use std::net::{Ipv4Addr, Ipv6Addr};

use http::uri::{Authority, Scheme};
use pairproof_canon::{Result, ensure, error};

/// A URL's scheme, host and port. The scheme and the host are in lower case.
#[derive(Debug)]
pub(super) struct Origin {
    pub(super) scheme: String,
    pub(super) host: String,
    pub(super) port: Option<u16>,
}

impl Origin {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let unclear = || error!("this is no plain URL, such as `https://example.com/page`");
        // Clients drop white space and control characters, or read a backslash as a slash.
        let is_odd = |letter: char| letter.is_whitespace() || letter.is_control() || letter == '\\';
        let (scheme, rest) =
            text.split_once("://").filter(|_| !text.contains(is_odd)).ok_or_else(unclear)?;
        scheme.parse::<Scheme>().ok().filter(|_| !scheme.is_empty()).ok_or_else(unclear)?;
        let written = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let authority: Authority = written.parse().map_err(|_| unclear())?;
        let (host, port) = (authority.host(), authority.port_u16());
        ensure!(
            written == port.map_or_else(|| host.to_owned(), |port| format!("{host}:{port}")),
            "the URL has a user's name, or an odd port"
        );
        let host = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        ensure!(is_plain(&host), "the URL's host is not a plain name or address");
        Ok(Self { scheme: scheme.to_ascii_lowercase(), host, port })
    }
}

/// Whether a host is a plain name, or an address in its usual spelling. To most clients `0x7f.1` is `127.0.0.1`.
fn is_plain(host: &str) -> bool {
    if let Some(address) = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        let is_usual = |it: Ipv6Addr| it.to_ipv4_mapped().is_none() && it.to_string() == address;
        return address.parse().is_ok_and(is_usual);
    }
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
    };
    match host.rsplit('.').next().is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit())) {
        true => host.parse::<Ipv4Addr>().is_ok(),
        false => host.split('.').all(is_label),
    }
}
