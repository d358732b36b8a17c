//! Getting a data set's bytes.

use std::path::Path;

use pairproof_canon::{Event, Observer, Result, files};
use pairproof_import::{DataFiles, FILE_LIMIT, TableFile, unpacked_name};
use pairproof_runner::DatasetId;

const EXAMPLE_DATA: &[u8] = include_bytes!("../../../examples/everyday.jsonl");
/// The id of the check-up's material, which is fitted to the models and so is no file.
pub(crate) const CHECKUP: &str = "pairproof://checkup";

pub(crate) struct Source {
    /// The default name of a task on this data.
    pub(crate) name: String,
    /// For Hub data, the id with its commit. For shipped data, the `pairproof://` id.
    pub(crate) pinned: Option<String>,
    pub(crate) files: DataFiles,
}

/// Whether the path is an `hf://` id or a shipped data set's id, rather than a local file.
pub(crate) fn is_id(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"hf://")
        || shipped(path).is_some()
        || path == CHECKUP
}

/// The name and the files of the data set that `pairproof://NAME` stands for.
fn shipped(path: &Path) -> Option<(&str, Vec<&'static str>)> {
    let name = path.to_str()?.strip_prefix("pairproof://")?;
    match name {
        "fidelity" => Some((name, pairproof_checkup::PASSAGE_FILES.map(|it| it.1).into())),
        "serving" => Some((name, vec![pairproof_checkup::served::CHAT_FILE])),
        "safety" => Some((name, vec![include_str!("../material/safety.csv")])),
        _ => None,
    }
}

impl Source {
    /// Opens a file, standard input, a shipped or Hub data set, or by default the built-in example.
    /// With `takes_start`, a Hub data set that is too large gives its first files.
    pub(crate) fn open(
        path: Option<&Path>,
        takes_start: bool,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let Some(path) = path else {
            observer.event(Event::Note(
                "Using the built-in example records. `--data FILE` takes your own.",
            ));
            return Ok(Self::of_one(
                "everyday",
                TableFile::new("the example records", EXAMPLE_DATA.to_vec()),
            ));
        };
        let origin = files::name(path);
        if let Some((name, files)) = shipped(path) {
            let files = files
                .iter()
                .map(|text| TableFile::new(&origin, text.as_bytes().to_vec()))
                .collect();
            return Ok(Self {
                name: name.to_owned(),
                pinned: Some(origin.clone()),
                files: DataFiles { origin, files, is_cut: false },
            });
        }
        if is_id(path) {
            return Self::fetch(&origin.parse()?, takes_start, observer);
        }
        let file = TableFile::open(path, &origin)?;
        let stem = Path::new(unpacked_name(&origin)).file_stem().filter(|_| path != "-");
        Ok(Self::of_one(&stem.unwrap_or("stdin".as_ref()).to_string_lossy(), file))
    }

    fn of_one(name: &str, file: TableFile) -> Self {
        Self { name: name.to_owned(), pinned: None, files: DataFiles::of_one(file) }
    }

    fn fetch(id: &DatasetId, takes_start: bool, observer: &dyn Observer) -> Result<Self> {
        let fetched = id.fetch(FILE_LIMIT, takes_start, observer)?;
        let read = |(name, path): (String, std::path::PathBuf)| TableFile::open(&path, &name);
        let files = fetched.files.into_iter().map(read).collect::<Result<_>>()?;
        Ok(Self {
            name: id.name().to_owned(),
            pinned: Some(fetched.pinned.to_string()),
            files: DataFiles { origin: id.to_string(), files, is_cut: fetched.is_cut },
        })
    }
}
