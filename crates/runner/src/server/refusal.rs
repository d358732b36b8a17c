//! What a server says when it does not answer. Each service has its own place for that.

use serde_json::Value;
use ureq::http::StatusCode;

/// The body of a reply that is an error.
pub(super) struct Refusal {
    /// The server's own words, which may be none.
    pub(super) message: String,
    /// Whether the account's quota is spent, which OpenAI says with the status of a passing limit.
    pub(super) is_spent: bool,
}

impl Refusal {
    pub(super) fn of_body(body: &[u8]) -> Self {
        match serde_json::from_slice(body) {
            Ok(reply) => Self::of(&reply),
            Err(_) => {
                let text = String::from_utf8_lossy(body);
                let is_page = text.trim_start().starts_with('<');
                Self { message: if is_page { String::new() } else { text.into() }, is_spent: false }
            }
        }
    }

    /// The error in a reply that came as a success, with its own status. OpenRouter tells an upstream's failure so.
    pub(super) fn in_success(reply: &Value) -> Option<(StatusCode, Self)> {
        [reply, &reply["choices"][0]].into_iter().find_map(|holder| {
            let code = u16::try_from(holder["error"]["code"].as_u64()?).ok()?;
            Some((StatusCode::from_u16(code).ok().filter(|_| code >= 400)?, Self::of(holder)))
        })
    }

    pub(super) fn of(reply: &Value) -> Self {
        // Gemini's error is the only item of a list.
        let reply = reply.get(0).unwrap_or(reply);
        let error = &reply["error"];
        let places = [&error["message"], error, &reply["message"], &reply["detail"], reply];
        let words = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let own = places.into_iter().find(|it| !it.is_null());
        // OpenRouter's own message only says that the upstream failed.
        let upstream = Some(&error["metadata"]["raw"]).filter(|it| !it.is_null());
        Self {
            message: Vec::from_iter(own.into_iter().chain(upstream).map(words)).join(": "),
            is_spent: ["code", "type"].iter().any(|key| error[key] == "insufficient_quota"),
        }
    }
}

/// Whether a request failed because the server will not take it, and not because it was busy or broke down.
pub fn is_refusal(cause: &str) -> bool {
    // The cause of a request that was answered begins with its status.
    let status = cause.get(..3).and_then(|digits| digits.parse::<u16>().ok());
    status.is_some_and(|it| (400..500).contains(&it) && ![408, 429].contains(&it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_words_are_found_wherever_they_stand() {
        for (body, message) in [
            (r#"{"error": {"message": "no"}}"#, "no"),
            (r#"[{"error": {"message": "no"}}]"#, "no"),
            (r#"{"error": "no"}"#, "no"),
            (r#"{"detail": [{"loc": ["seed"]}]}"#, r#"[{"loc":["seed"]}]"#),
            (r#"{"error": {"message": "it failed", "metadata": {"raw": "no"}}}"#, "it failed: no"),
            (r#"{"reason": "no"}"#, r#"{"reason":"no"}"#),
            ("no", "no"),
            ("<html>no</html>", ""),
            ("null", ""),
        ] {
            assert_eq!(Refusal::of_body(body.as_bytes()).message, message);
        }
    }
}
