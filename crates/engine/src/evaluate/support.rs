//! The files that a side's worker needs besides its model: a schedule's images, an engine's tokenizer.

use std::path::{Path, PathBuf};

use pairproof_abi::Job;
use pairproof_canon::files::{self, MIB};
use pairproof_canon::{BareDigest, Context, Observer, Result, ensure};
use pairproof_evidence::Side;
use pairproof_evidence::native::{ArtifactIdentity, SideRequest};
use pairproof_measure::folder::{CONTRACT, IMAGES};
use pairproof_runner::container::{CONTENT_STORE, TOKENIZER_CONTRACT};

use crate::flags::ContainerFlags;
use crate::runtime::resource;

/// Adds the support files that a side needs to `options`, and checks each against what the request binds.
pub(super) fn supply(
    options: &mut ContainerFlags,
    root: &Path,
    (side, request): (Side, &SideRequest),
    job: &Job,
    observer: &dyn Observer,
) -> Result<()> {
    let mut find = |name: &str, variable: Option<PathBuf>, usual: &str| -> Result<_> {
        if let Some((_, path)) = options.support(side).find(|(given, _)| given == name) {
            return Ok(path.clone());
        }
        let path = variable.unwrap_or_else(|| root.join(usual));
        ensure!(
            path.exists(), "{}: no such file or folder", path.display();
            hint: "`--runtime-support {name}=PATH` names another place"
        );
        options.add_support(side, [(name.to_owned(), path.clone())]);
        Ok(path)
    };
    if let ArtifactIdentity::TensorRt(engine) = request.identity()? {
        let path =
            find(TOKENIZER_CONTRACT, resource("TENSORRT_LLM", "TOKENIZER_CONTRACT"), CONTRACT)?;
        let found = BareDigest::of(files::read(&path, 256 * MIB)?);
        engine
            .tokenizer_metadata_sha256
            .demand(format_args!("the tokenizer contract {}", path.display()), found)?;
    }
    for (record, image) in job.records.iter().filter_map(|it| Some((it, it.image.as_ref()?))) {
        observer.proceed()?;
        let store = find(CONTENT_STORE, resource("HF_VISION_TEXT", "CONTENT_STORE"), IMAGES)?;
        let path = store.join(image.path.file_name().unwrap_or_default());
        pairproof_runner::check_image(image, &path)
            .within(format_args!("record `{}`", record.id))?;
    }
    Ok(())
}
