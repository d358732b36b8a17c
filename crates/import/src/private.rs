//! Taking credentials and people's folders out of the messages and labels that go into evidence.

use std::sync::LazyLock;

use regex::Regex;

/// What stands in the place of a secret.
pub const HIDDEN: &str = "[hidden]";
/// What the name of a credential ends with.
const CREDENTIAL: &str = "api[-_ ]?key|[-_]key|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie|signature|[-_]token|auth";

/// Each pattern with its replacement, in the order in which they are applied.
static RULES: LazyLock<Vec<(Regex, String)>> = LazyLock::new(|| {
    let rules = [
        // A URL's user and password, and then the query of a URL or of a request's path.
        (r"(://)[^/\s]*@".to_owned(), "$1".to_owned()),
        (r#"((?:://|(?:^|[\s'"(])/)[^\s?'"`]*)\?[^\s'"`<>)]+"#.to_owned(), "$1".to_owned()),
        (r"(?i)\b(bearer|basic) +[\w.~+/=-]*[0-9_=-][\w.~+/=-]*".to_owned(), format!("$1 {HIDDEN}")),
        (
            format!(r#"(?i)((?:{CREDENTIAL}|\bkey|\btoken)(?: provided)?\\?['"]? *[:=] *\\?['"]?(?:bearer +|basic +)?)[^\s'"`,;&)}}\\\[]{{6,}}"#),
            format!("${{1}}{HIDDEN}"),
        ),
        // A credential in a command line or a sentence. A word without a digit is more likely prose.
        (
            format!(r#"(?i)((?:{CREDENTIAL}|\btoken)(?: is)? +['"`]?)[a-z_-]*[0-9][\w.~+/=-]{{5,}}|((?:{CREDENTIAL}) +['"`]?)[a-z_-]{{5,}}[0-9][\w.~+/=-]*"#),
            format!("${{1}}${{2}}{HIDDEN}"),
        ),
        (r"(\s(?:-u|--user)[ =])\S+:\S+".to_owned(), format!("${{1}}{HIDDEN}")),
        // Keys that their issuers mark, and JSON Web Tokens.
        (
            r"\b(?:(?:sk|pk|rk|gsk|xai|pplx|nvapi|hf|gh[pousr]|github_pat|glpat|xox[abp]|r8|fw)[-_][\w*-]*[0-9A-Z*][\w*-]{8,}|AIza[\w-]{20,}|A[KS]IA[0-9A-Z]{16}|eyJ[\w-]{8,}\.[\w-]+\.[\w-]+)".to_owned(),
            HIDDEN.to_owned(),
        ),
        (r#"(?i)(?:\b[a-z]:[/\\]+Users[/\\]+[^/\\'"`\n]+|(?:/[\w.-]+)*?/(?:home[0-9]*|Users)/[^/\s'"`]+|\B/root\b)"#.to_owned(), "~".to_owned()),
    ];
    let home = std::env::home_dir().map(|path| path.to_string_lossy().into_owned());
    let own = home
        .filter(|path| path.len() > 1)
        .map(|path| (format!(r"\B{}\b", regex::escape(&path)), "~".to_owned()));
    let compile =
        |(pattern, replacement): (String, String)| Some((Regex::new(&pattern).ok()?, replacement));
    own.into_iter().chain(rules).filter_map(compile).collect()
});

/// A message or a label without credentials, URLs' queries and home folders.
pub fn without_private(text: &str) -> String {
    // Most labels are one plain word, and compiling the rules takes milliseconds.
    if text.len() < 12 && !text.contains(['/', '\\', '=', ':']) {
        return text.to_owned();
    }
    RULES.iter().fold(text.to_owned(), |text, (rule, replacement)| {
        rule.replace_all(&text, replacement).into_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::without_private;

    #[test]
    fn secrets_go_and_the_rest_of_a_message_stays() {
        for (text, expected) in [
            (
                "429 for https://llm.example/v1?key=abc in /home/ada/run.py",
                "429 for https://llm.example/v1 in ~/run.py",
            ),
            ("with url: /v1/chat?sig=abc (Caused by x)", "with url: /v1/chat (Caused by x)"),
            ("https://ada:p@ss@llm.example/v1", "https://llm.example/v1"),
            ("Authorization: Bearer abcdefgh", "Authorization: Bearer [hidden]"),
            ("run --api-key abcdefg1 -u ada:pw", "run --api-key [hidden] -u [hidden]"),
            ("invalid api key a1b2c3d4.", "invalid api key [hidden]"),
            ("sent Bearer abc123", "sent Bearer [hidden]"),
            (
                "{'x-api-key': 'abcdefgh', 'max_tokens': 100000}",
                "{'x-api-key': '[hidden]', 'max_tokens': 100000}",
            ),
            (
                "pretrained=org/m,token=abcdefgh,dtype=auto",
                "pretrained=org/m,token=[hidden],dtype=auto",
            ),
            ("Incorrect API key provided: abcdefgh", "Incorrect API key provided: [hidden]"),
            ("bad sk-proj-A1bcdefghijk and hf_Abcdefghijkl", "bad [hidden] and [hidden]"),
            (r"C:\Users\Ada Lovelace\m.gguf", r"~\m.gguf"),
            ("/mnt/nfs/home/ada/ckpt and /Users/ada/m and /root/m", "~/ckpt and ~/m and ~/m"),
        ] {
            assert_eq!(without_private(text), expected);
        }
        for text in [
            "hf://org/model-7B@main",
            "hf_transformers",
            "the api key expired after token 512",
            "Is it 2? A basic check failed",
            "org/root-model",
        ] {
            assert_eq!(without_private(text), text);
        }
    }
}
