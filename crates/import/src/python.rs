//! Lists and dictionaries as Python and NumPy print them, which is how pandas writes them into CSV.

use std::sync::LazyLock;

use pairproof_canon::json::{self, Value};
use regex::{Captures, Regex};

/// One token. Commas are passed over, since NumPy writes none, and so is its `array(…, dtype=…)`.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let text = r#"'(?<single>(?:[^'\\]|\\.)*)'|"(?<double>(?:[^"\\]|\\.)*)""#;
    let skipped = r"[\s,]+|array\(|dtype=(?:\w+|'[^']*')\s*\)|\)";
    Regex::new(&format!(r"^(?:{skipped}|{text}|(?<sign>[\[\]{{}}:])|(?<word>[\w.+-]+))")).ok()
});
static ESCAPE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\\(?:[xuU](?<code>(?:[0-9a-f]{2}){1,4})|(?<letter>.))").ok());

/// Parses a text that is exactly one Python or NumPy literal.
pub(crate) fn literal(text: &str) -> Option<Value> {
    let (mut rest, mut as_json) = (text, String::new());
    while !rest.is_empty() {
        let token = TOKEN.as_ref()?.captures(rest)?;
        rest = &rest[token.get_match().len()..];
        let piece = match (
            token.name("single").or(token.name("double")),
            token.name("sign").or(token.name("word")),
        ) {
            (Some(inside), _) => json::to_string(&unescaped(inside.as_str())?).ok()?,
            (_, Some(other)) => match other.as_str() {
                "None" | "nan" => "null",
                "True" => "true",
                "False" => "false",
                other => other,
            }
            .to_owned(),
            _ => continue,
        };
        let follows_a_value = !as_json.is_empty() && !as_json.ends_with(['[', '{', ':']);
        as_json.extend((follows_a_value && !["]", "}", ":"].contains(&&*piece)).then_some(','));
        as_json.push_str(&piece);
    }
    json::from_slice(as_json.as_bytes()).ok()
}

fn unescaped(inside: &str) -> Option<String> {
    let meaning = |found: &Captures<'_>| {
        let Some(code) = found.name("code").map(|it| it.as_str()) else {
            return match &found["letter"] {
                "n" => "\n",
                "r" => "\r",
                "t" => "\t",
                other => other,
            }
            .to_owned();
        };
        let length = match found[0].as_bytes()[1] {
            b'x' => 2,
            b'u' => 4,
            _ => 8,
        };
        let (digits, after) = code.split_at(length.min(code.len()));
        let letter = u32::from_str_radix(digits, 16).ok().and_then(char::from_u32);
        format!("{}{after}", letter.unwrap_or(char::REPLACEMENT_CHARACTER))
    };
    Some(ESCAPE.as_ref()?.replace_all(inside, meaning).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chat_is_read_as_python_or_numpy_print_it() {
        let expected: Value = json::from_slice(
            r#"[{"role": "user", "content": "it's\u00a0bad 😀", "x": null}, {"tags": ["a", true, 1]}]"#.as_bytes(),
        )
        .unwrap();
        for text in [
            r#"[{'role': 'user', 'content': "it's\xa0bad 😀", 'x': None}, {'tags': ['a', True, 1]}]"#,
            "[{'role': 'user', 'content': 'it\\'s\\xa0bad \\U0001f600', 'x': None}\n {'tags': array(['a', True, 1], dtype=object)}]",
        ] {
            assert_eq!(literal(text), Some(expected.clone()), "{text}");
        }
        assert_eq!(
            [literal("[sic] a"), literal("['a', b]"), literal("['a' ... 'b']")],
            [None, None, None]
        );
    }
}
