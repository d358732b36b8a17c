//! A further header of each request, whose value is a secret.

use pairproof_canon::environment::variable;
use pairproof_canon::{Result, ensure, error};
use ureq::http::{HeaderName, header};

/// The headers that say where a request goes and how it is framed.
const RESERVED: [HeaderName; 5] = [
    header::CONNECTION,
    header::CONTENT_LENGTH,
    header::CONTENT_TYPE,
    header::HOST,
    header::TRANSFER_ENCODING,
];

/// A header for one server. Its value is never printed.
#[derive(Clone)]
pub struct Header {
    pub(super) name: HeaderName,
    pub(super) value: String,
}

impl Header {
    /// Reads `NAME=VARIABLE`. No error repeats the argument, which may hold the value by mistake.
    pub fn from_argument(argument: &str) -> Result<Self> {
        const FORM: &str =
            "write it as `NAME=VARIABLE`, with the name of the variable that holds its value";
        let parts = argument.split_once('=').and_then(|(name, it)| Some((name.parse().ok()?, it)));
        let (name, source): (HeaderName, _) =
            parts.ok_or_else(|| error!("a header has no valid name"; hint: "{FORM}"))?;
        ensure!(!RESERVED.contains(&name), "the header `{name}` cannot be set"; hint: "leave it out");
        let value = variable(source).unwrap_or_default().to_string_lossy().trim().to_owned();
        ensure!(!value.is_empty(), "the variable that is named for a header is not set"; hint: "{FORM}");
        ensure!(
            value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' '),
            "the value of the header `{name}` has a line break, or a character that is not ASCII";
            hint: "set the variable to the value alone"
        );
        Ok(Self { name, value })
    }

    /// Whether the header takes the place of a key.
    pub fn is_authorization(&self) -> bool {
        self.name == header::AUTHORIZATION
    }
}

impl std::fmt::Debug for Header {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.name.fmt(f)
    }
}
