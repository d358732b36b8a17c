//! The name of a model on the Hub.

use std::fmt;
use std::str::FromStr;

use pairproof_canon::text::quoted;
use pairproof_canon::{Error, Result, ensure};
use pairproof_weights::gguf::is_gguf_name;

use super::names::{is_hex, is_plain};

/// `owner/name[/path][:QUANTIZATION][@revision]`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HubId {
    pub(super) repository: String,
    /// A subfolder or a GGUF file. It is empty for the top level.
    pub(super) path: String,
    pub(super) quantization: Option<String>,
    pub(super) revision: String,
}

impl HubId {
    /// Whether the name alone says that the model is a GGUF model.
    pub(crate) fn names_gguf(&self) -> bool {
        self.quantization.is_some() || is_gguf_name(&self.path)
    }
}

impl FromStr for HubId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, revision) = text.split_once('@').unwrap_or((text, "main"));
        let (name, tag) = split_tag(name);
        let (revision, late_tag) = split_tag(revision);
        let (revision, late_path) = split_path(revision);
        let mut steps = Vec::from_iter(name.strip_suffix('/').unwrap_or(name).split('/'));
        let has_repository = steps.len() >= 2;
        steps.extend(late_path.iter().flat_map(|path| path.trim_end_matches('/').split('/')));
        let quantization = tag.or(late_tag);
        let mut words = steps.iter().copied().chain(revision.split('/')).chain(quantization);
        ensure!(
            has_repository && words.all(is_plain) && tag.and(late_tag).is_none(),
            "{} is not a model id", quoted(text);
            hint: "write `hf://owner/name`, perhaps with `/FOLDER`, `/FILE.gguf` or `:Q4_K_M`, and then `@REVISION`"
        );
        ensure!(
            !matches!(steps.get(2), Some(&"blob" | &"resolve" | &"tree")) || steps.len() < 4,
            "{} is the address of a web page", quoted(text);
            hint: "write `hf://{}@{}`", [&steps[..2], &steps[4..]].concat().join("/"), steps[3]
        );
        Ok(Self {
            repository: steps[..2].join("/"),
            path: steps[2..].join("/"),
            quantization: quantization.map(str::to_owned),
            revision: revision.to_owned(),
        })
    }
}

fn split_tag(text: &str) -> (&str, Option<&str>) {
    text.split_once(':').map_or((text, None), |(rest, tag)| (rest, Some(tag)))
}

/// The Hub's own clients put the path after the revision. A branch's name may hold slashes too, so
/// the rest is read as a path only after a commit or `main`, or if it ends in `.gguf`.
fn split_path(text: &str) -> (&str, Option<&str>) {
    let revision_steps = if text.starts_with("refs/") { 3 } else { 1 };
    let split = text.match_indices('/').nth(revision_steps - 1).map(|(at, _)| text.split_at(at));
    match split {
        Some((revision, path))
            if is_hex(revision, 40) || revision == "main" || is_gguf_name(path) =>
        {
            (revision, Some(&path[1..]))
        }
        _ => (text, None),
    }
}

impl fmt::Display for HubId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hf://{}", self.repository)?;
        if !self.path.is_empty() {
            write!(f, "/{}", self.path)?;
        }
        self.quantization.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        write!(f, "@{}", self.revision)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_or_a_quantization_may_stand_before_or_after_the_revision() {
        for (text, path, shown) in [
            ("a/b/", "", "a/b@main"),
            ("a/b@feature/x", "", "a/b@feature/x"),
            ("a/b@refs/pr/1", "", "a/b@refs/pr/1"),
            ("a/b/step-9@feature/x", "step-9", "a/b/step-9@feature/x"),
            ("a/b@main/step-9/", "step-9", "a/b/step-9@main"),
            ("a/b@refs/pr/1/q/m.gguf", "q/m.gguf", "a/b/q/m.gguf@refs/pr/1"),
            ("a/b@v1/m.GGUF", "m.GGUF", "a/b/m.GGUF@v1"),
            ("a/b:Q4_K_M@v1", "", "a/b:Q4_K_M@v1"),
            ("a/b@v1:Q4_K_M", "", "a/b:Q4_K_M@v1"),
        ] {
            let id: HubId = text.parse().unwrap();
            assert_eq!((&*id.path, id.to_string()), (path, format!("hf://{shown}")));
        }
        for text in ["a", "a@main/b", "a/b/../c", "a/b//c", "a/b:", "a/b:x@v:y", "a/b@", "a/b/c?d"]
        {
            assert!(text.parse::<HubId>().is_err(), "{text}");
        }
        let page = "a/b/blob/v1/m.gguf".parse::<HubId>().unwrap_err();
        assert_eq!(page.hint(), Some("write `hf://a/b/m.gguf@v1`"));
    }
}
