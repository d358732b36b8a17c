//! A server as the user names it.

use std::ffi::OsStr;
use std::fmt;
use std::net::IpAddr;

use pairproof_canon::{Result, ensure, error};
use percent_encoding::percent_decode_str;
use ureq::http::Uri;

/// What people paste after the base of the API.
const ENDPOINTS: [&str; 3] = ["/chat/completions", "/completions", "/models"];
/// The longest URL, with its model's name, that evidence has room for.
const LONGEST: usize = 500;

/// `http(s)://HOST/v1[#MODEL]`. An address is shown without its credentials and its query.
#[derive(Clone)]
pub struct Address {
    /// The scheme, the host and the port.
    pub origin: String,
    /// The model, if one is named.
    pub model: Option<String>,
    /// Whether the host is this machine.
    pub is_loopback: bool,
    path: String,
    /// The URL's query, which may hold a secret and so is never shown.
    pub query: Option<String>,
    /// `user:password`.
    pub(super) credentials: Option<String>,
}

impl Address {
    /// The server that an argument names, if it is a URL. No error quotes the URL, which may hold a password.
    pub fn parse(argument: &OsStr) -> Result<Option<Self>> {
        let text = argument.to_string_lossy();
        let scheme = text.split_once("://").unwrap_or_default().0.to_ascii_lowercase();
        if !matches!(&*scheme, "http" | "https") || text.starts_with("https://huggingface.co/") {
            return Ok(None);
        }
        let address = Self::of_url(&scheme, &text).ok_or_else(|| {
            error!(
                "the server's URL is not valid";
                hint: "write it as `http://HOST:PORT/v1` or `https://HOST/v1?QUERY#MODEL`, with any password percent-encoded"
            )
        })?;
        ensure!(
            address.to_string().len() <= LONGEST,
            "the server's URL is longer than {LONGEST} bytes"
        );
        Ok(Some(address))
    }

    fn of_url(scheme: &str, text: &str) -> Option<Self> {
        let (url, model) = text.split_once('#').unwrap_or((text, ""));
        let uri: Uri = url.parse().ok()?;
        let authority = uri.authority()?.as_str();
        let (credentials, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        // A password with a bare `/`, `?` or `#` would be taken for a part that is shown.
        let is_split = credentials.is_empty()
            && (uri.path().contains('@') || (uri.path() == "/" && text.contains('@')));
        let has_port = host.len() > uri.host()?.len();
        if is_split
            || model.contains('?')
            || uri.host()?.is_empty()
            || (has_port && uri.port().is_none())
        {
            return None;
        }
        let path = uri.path().trim_end_matches('/');
        let path = ENDPOINTS.iter().find_map(|it| path.strip_suffix(it)).unwrap_or(path);
        let decoded = |text: &str| {
            (!text.is_empty()).then(|| percent_decode_str(text).decode_utf8_lossy().into_owned())
        };
        let name = uri.host()?.trim_matches(['[', ']']);
        let is_local = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified();
        Some(Self {
            origin: format!("{scheme}://{}", host.to_ascii_lowercase()),
            model: decoded(model),
            is_loopback: name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(is_local),
            path: if uri.path() == "/" { "/v1" } else { path }.to_owned(),
            query: uri.query().map(str::to_owned),
            credentials: decoded(credentials),
        })
    }

    /// The base of the API.
    pub fn base(&self) -> String {
        format!("{}{}", self.origin, self.path)
    }

    /// The URL that names one of the server's models.
    pub fn with_model(&self, model: &str) -> String {
        format!("{}#{model}", self.base())
    }

    /// The host and the port.
    pub fn host(&self) -> &str {
        self.origin.split_once("://").unwrap_or_default().1
    }

    /// Whether the URL has a user and a password, which take the place of a key.
    pub fn has_credentials(&self) -> bool {
        self.credentials.is_some()
    }

    /// An endpoint that begins with a slash lies beside `/v1`, and not beneath it.
    pub(super) fn url(&self, endpoint: &str) -> String {
        let query = self.query.as_ref().map_or(String::new(), |query| format!("?{query}"));
        match endpoint.starts_with('/') {
            true => format!("{}{endpoint}{query}", self.base().trim_end_matches("/v1")),
            false => format!("{}/{endpoint}{query}", self.base()),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.base())?;
        self.model.iter().try_for_each(|model| write!(f, "#{model}"))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_without_its_secrets_or_refused_without_them() {
        let shown = |url: &str| Address::parse(url.as_ref()).map(|it| it.map(|it| it.to_string()));
        for (url, label) in [
            ("http://localhost:8000", "http://localhost:8000/v1"),
            ("HTTP://[::1]:80/v1/chat/completions/#org/a%20b:q4", "http://[::1]:80/v1#org/a b:q4"),
            ("https://ada:p%40ss@Host/openai/v1?key=hidden#m@2", "https://host/openai/v1#m@2"),
        ] {
            assert_eq!(shown(url), Ok(Some(label.to_owned())));
        }
        for url in [
            "http://ada:12#hidden@host/v1",
            "http://ada:1/hidden@host/v1",
            "http://ada:hidden/v1",
            "http://host/v1#m?key=hidden",
            "http://",
        ] {
            assert_eq!(shown(url).unwrap_err().message(), "the server's URL is not valid", "{url}");
        }
        assert_eq!(shown("https://huggingface.co/a/b"), Ok(None));
    }
}
