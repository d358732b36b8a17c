//! A request file of either family.

use std::path::Path;

use pairproof_canon::files::{self, Root, RootedPath};
use pairproof_canon::json::Value;
use pairproof_canon::yaml::Document;
pub(crate) use pairproof_canon::yaml::LIMIT as REQUEST_LIMIT;
use pairproof_canon::{Context, Result, ensure, error};

use crate::{captured, native, pack::Family};

/// A request file that has been read. Nothing that it names is opened yet.
#[derive(Debug)]
pub enum Request {
    /// Two sets of results.
    Captured(Box<captured::Request>),
    /// Two models in containers, or their sidecars.
    Native(Box<native::Request>),
}

impl Request {
    /// Reads a request file.
    pub fn load(path: &Path) -> Result<Self> {
        ensure!(
            !path.is_dir(), "{}: this is a folder", path.display();
            hint: "name the request file, such as {}", path.join("request.yaml").display()
        );
        let bytes = files::read(path, REQUEST_LIMIT)?;
        Self::parse(&bytes, Root::open(files::parent(path))?).within(path.display())
    }

    /// Reads a request whose paths are resolved beneath `root`.
    pub fn parse(bytes: &[u8], root: Root) -> Result<Self> {
        let document = document(bytes)?;
        Ok(match family(&document)? {
            Family::Captured => {
                Self::Captured(Box::new(captured::Request::decode(&document, root)?))
            }
            Family::Native => Self::Native(Box::new(native::Request::decode(&document, root)?)),
        })
    }

    /// The request's folder, its output, and the files that anchors are derived from.
    pub fn paths(&self) -> (&Root, &RootedPath, Vec<&RootedPath>) {
        match self {
            Self::Captured(it) => {
                (&it.root, &it.output, vec![&it.policy, &it.sides.baseline.1, &it.sides.subject.1])
            }
            Self::Native(it) => {
                (&it.root, &it.authored.output.evidence, it.authored.anchored_paths())
            }
        }
    }

    /// The family that a request file claims, even if it has other faults.
    pub fn family_of(path: &Path) -> Option<Family> {
        family(&document(&files::read(path, REQUEST_LIMIT).ok()?).ok()?).ok()
    }
}

fn document(bytes: &[u8]) -> Result<Document> {
    Document::parse(bytes, &[".service_identity.configuration"])
}

fn family(document: &Document) -> Result<Family> {
    match document.value().get("format_version").and_then(Value::as_str) {
        Some("invarlock/evaluation-request-v2") => Ok(Family::Captured),
        Some("invarlock/evaluation-request-v1") => Ok(Family::Native),
        _ => {
            let error = error!(
                "`format_version` is missing or unknown";
                hint: "it is `invarlock/evaluation-request-v2` for results, and `-v1` for containers"
            );
            Err(document.locate("format_version", error))
        }
    }
}
