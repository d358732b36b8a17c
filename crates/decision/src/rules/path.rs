//! Paths as text. Nothing here looks at a file system.

use pairproof_canon::{Result, bail, ensure};

const MAX_LENGTH: usize = 4096;

/// A path without `.`, empty parts, or `..` anywhere but at the start of a relative one.
#[derive(Debug)]
pub(super) struct NormalPath<'a> {
    is_absolute: bool,
    parts: Vec<&'a str>,
}

impl<'a> NormalPath<'a> {
    /// Normalizes a path. Fails for text that different tools would read as different paths.
    pub(super) fn parse(text: &'a str) -> Result<Self> {
        ensure!((1..=MAX_LENGTH).contains(&text.len()), "the path is empty or too long");
        ensure!(text.trim() == text && !text.contains('\u{feff}'), "a tool may trim the path");
        ensure!(
            !text.contains(|letter: char| letter.is_control() || letter == '\\'),
            "the path has a backslash or a control character"
        );
        let is_expanded = text.starts_with(['~', '$', '%', '@', '"', '\''])
            || ["${", "$(", "`"].iter().any(|mark| text.contains(mark));
        ensure!(!is_expanded, "a tool may expand the path");
        let is_escape =
            |bytes: &[u8]| bytes[0] == b'%' && bytes[1..].iter().all(u8::is_ascii_hexdigit);
        ensure!(!text.as_bytes().windows(3).any(is_escape), "a tool may decode the path");
        ensure!(
            !text.split('/').next().is_some_and(|first| first.contains(':')),
            "the path may be a URL, or name a drive"
        );
        Ok(Self { is_absolute: text.starts_with('/'), parts: Vec::new() }.extended(text.split('/')))
    }

    /// Where `path` leads from this folder.
    pub(super) fn join(self, path: Self) -> Self {
        if path.is_absolute { path } else { self.extended(path.parts) }
    }

    /// Whether the path is `folder`, or lies in it. Fails where that depends on the current folder.
    pub(super) fn is_under(&self, folder: &Self) -> Result<bool> {
        let climbs = |path: &Self| path.parts.first() == Some(&"..");
        if self.is_absolute != folder.is_absolute || climbs(self) || climbs(folder) {
            bail!("that depends on the current folder: use `normalize(FOLDER, PATH)` first");
        }
        Ok(self.parts.starts_with(&folder.parts))
    }

    fn extended(mut self, parts: impl IntoIterator<Item = &'a str>) -> Self {
        for part in parts {
            match (part, self.parts.last()) {
                ("" | ".", _) => {}
                ("..", None) if self.is_absolute => {}
                ("..", Some(last)) if *last != ".." => drop(self.parts.pop()),
                _ => self.parts.push(part),
            }
        }
        self
    }
}

impl std::fmt::Display for NormalPath<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let joined = self.parts.join("/");
        match self.is_absolute {
            true => write!(f, "/{joined}"),
            false if joined.is_empty() => f.write_str("."),
            // Without `./`, a part such as `~` would come first and mean something else.
            false if NormalPath::parse(&joined).is_err() => write!(f, "./{joined}"),
            false => f.write_str(&joined),
        }
    }
}
