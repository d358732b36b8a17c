//! Deciding whether an argument names results or a model.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use pairproof_canon::{Context, Result, files};
use pairproof_evidence::{Side, Sides};
use pairproof_import::Logs;
use tempfile::NamedTempFile;

/// The message for a file that should have held both sides.
pub const ONE_SIDE: &str =
    "only a promptfoo file with two providers holds both sides, or one with two prompts";
const STDIN_LIMIT: u64 = 16_384 * files::MIB;

/// Results on disk.
pub struct ResultFiles {
    pub(crate) path: PathBuf,
    /// The name of the results in messages.
    pub(crate) origin: String,
    /// The tool's logs, or `None` if the results are a table.
    pub(crate) logs: Option<Logs>,
    /// A copy of standard input, which cannot be read twice.
    _copy: Option<Rc<NamedTempFile>>,
}

impl ResultFiles {
    /// The results that each argument names, unless it could be a model.
    pub fn of(
        arguments: &Sides<OsString>,
        is_model_folder: fn(&Path) -> bool,
    ) -> Result<Sides<Option<Self>>> {
        let reads_stdin = Side::BOTH.iter().any(|side| arguments[*side] == "-");
        let stdin = reads_stdin.then(copy_stdin).transpose().within("standard input")?.map(Rc::new);
        Sides::try_new(|side| {
            let copy = stdin.clone().filter(|_| arguments[side] == "-");
            let path = Path::new(&arguments[side]);
            if copy.is_none() && is_model_folder(path) {
                return Ok(None);
            }
            Self::at(path, copy).within(side)
        })
    }

    fn at(argument: &Path, copy: Option<Rc<NamedTempFile>>) -> Result<Option<Self>> {
        let path = copy.as_ref().map_or(argument, |copy| copy.path()).to_owned();
        let is_weights = |extension: &OsStr| {
            ["gguf", "safetensors", "bin", "pt", "pth", "onnx"]
                .iter()
                .any(|it| extension.eq_ignore_ascii_case(it))
        };
        if !path.exists() || (!path.is_dir() && path.extension().is_some_and(is_weights)) {
            return Ok(None);
        }
        let origin = files::name(argument);
        let logs = Logs::find(&path, &origin)?;
        Ok((logs.is_some() || !path.is_dir()).then_some(Self { path, origin, logs, _copy: copy }))
    }

    /// Whether the results are a tool's logs, and not a table.
    pub fn is_log(&self) -> bool {
        self.logs.is_some()
    }
}

fn copy_stdin() -> Result<NamedTempFile> {
    let mut copy = NamedTempFile::new()?;
    let size = std::io::copy(&mut std::io::stdin().take(STDIN_LIMIT + 1), &mut copy)?;
    files::check_size(size, STDIN_LIMIT).map(|()| copy)
}
