//! Showing untrusted text, and validated string types.

use std::borrow::Cow;

/// Replaces whatever could move a terminal's cursor or reorder a line with a visible escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape_where(text, is_disruptive)
}

/// Like [`printable`], for a place where line breaks and tabs do no harm.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    escape_where(text, |letter| is_disruptive(letter) && !matches!(letter, '\n' | '\t'))
}

/// The text's first `length` characters, and `…` if it has more.
pub fn shortened(text: &str, length: usize) -> Cow<'_, str> {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// The text in backticks, cut short if it is too long for a message.
pub fn quoted(text: &str) -> String {
    format!("`{}`", shortened(text, 80))
}

/// Text as one word of a shell command.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let is_safe = |letter: char| letter.is_ascii_alphanumeric() || "/._-+,:@".contains(letter);
    match !text.is_empty() && text.chars().all(is_safe) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")).into(),
    }
}

/// The first few items, quoted, and how many are left out.
pub fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(8).map(|item| quoted(item.as_ref())).collect();
    match items.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A count with its noun: `1 record`, `2,000 records`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A count with commas between its thousands.
pub fn grouped(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// One numbered line of a source text with a caret under a column, both counted from 1.
pub fn excerpt(source: &str, line: usize, column: usize) -> String {
    line_excerpt(source.lines().nth(line.saturating_sub(1)).unwrap_or_default(), line, column)
}

/// Like [`excerpt`], given that line alone.
pub(crate) fn line_excerpt(text: &str, line: usize, column: usize) -> String {
    let skipped = column.saturating_sub(61);
    let shown: String = text.chars().skip(skipped).take(100).collect();
    let before: String = shown.chars().take(column.saturating_sub(skipped + 1)).collect();
    let indent = printable(&before).chars().count();
    let gutter = line.to_string().len();
    format!("{line} | {}\n{:gutter$} | {:indent$}^", printable(&shown), "", "")
}

fn escape_where(text: &str, is_escaped: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&is_escaped) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_escaped(letter) {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    Cow::Owned(shown)
}

fn is_disruptive(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(letter, '\u{fffe}' | '\u{ffff}')
}

/// Defines a string type that can only hold text for which a check passes.
#[macro_export]
macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $rule:literal, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(inline, description = $rule)]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = $crate::Error;

            fn try_from(text: String) -> $crate::Result<Self> {
                let check: fn(&str) -> bool = $check;
                $crate::ensure!(check(&text), "{} is not {}", $crate::text::quoted(&text), $rule);
                Ok(Self(text))
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                text.to_owned().try_into()
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_made_visible() {
        assert_eq!(printable("a\x1b[2J\u{9b}\u{202e}é\n"), r"a\u{1b}[2J\u{9b}\u{202e}é\n");
    }

    #[test]
    fn the_caret_follows_a_shortened_line() {
        let line = format!("{}!{}", "a".repeat(500), "b".repeat(500));
        let shown = excerpt(&format!("first\n{line}"), 2, 501);
        let (text, caret) = shown.split_once('\n').unwrap();
        assert_eq!(text.find('!'), caret.find('^'));
        assert!(text.len() < 120);
    }
}
