//! `diagnose`: say where two models' weights differ.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, Access, Destination};
use pairproof_canon::{Context, Event, Observer, Result, Unit, ensure, json};
use pairproof_diagnostics::{Pairing, Weights};
use pairproof_evidence::native::OBSERVATION_LIMIT;
use pairproof_evidence::{Side, Sides};
use pairproof_review::Json;
use pairproof_runner::ModelRef;
use pairproof_weights::{Compared, Diagnosis};

/// Which models to look at.
#[derive(Clone, Debug, clap::Args)]
pub struct DiagnoseOptions {
    /// The model as it was: a folder, a .safetensors or .gguf file, or hf://owner/name[@revision]
    pub baseline: OsString,
    /// The changed model
    pub subject: OsString,
    /// Restore one layer, kind of tensor or tensor at a time, and rank them by the divergence that each added megabyte recovers
    #[arg(long, conflicts_with = "out")]
    pub effect: bool,
    /// Write the figures to a new file, which a native request can attach as an observation
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Show every changed tensor, and not only the worst
    #[arg(long)]
    pub all: bool,
}

/// Where the weights moved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnosed {
    /// The diagnosis as text for a terminal, with ANSI colours.
    pub terminal: String,
    /// What `--json` prints.
    pub json: Json,
}

impl Diagnosed {
    /// The `format_version` of what `--json` prints.
    pub const FORMAT: &str = "pairproof/diagnose-v1";
}

/// Compares two models' weights, tensor by tensor. The result affects no verdict.
pub fn diagnose(options: &DiagnoseOptions, observer: &dyn Observer) -> Result<Diagnosed> {
    let named = Sides { baseline: &options.baseline, subject: &options.subject };
    let references = Sides::try_new(|side| reference(named[side]).within(side))?;
    for (side, out) in Side::BOTH.into_iter().flat_map(|side| Some((side, options.out.as_ref()?))) {
        ensure!(
            !matches!(&references[side], ModelRef::Folder(model) if files::is_inside(out, model)?),
            "{}: this lies inside the {side}", out.display();
            hint: "a model's digest covers its whole folder: choose an `--out` elsewhere"
        );
    }
    let destination = options.out.as_deref().map(Destination::new).transpose()?;
    let models = Sides::try_new(|side| references[side].resolve(observer).within(side))?;
    let Sides { baseline, subject } = Sides::try_new(|side| {
        let artifact = &models[side].artifact;
        Weights::open(&artifact.folder, &artifact.files)
            .within(format_args!("{side} ({})", models[side].label))
    })?;
    if options.effect {
        let activity = "Restoring parts of the subject";
        let begin = |total| observer.event(Event::Begin { activity, total, unit: Unit::Records });
        let advance = || {
            observer.event(Event::Advance(1));
            observer.proceed()
        };
        let effect = pairproof_diagnostics::effect([baseline, subject], &begin, &advance)?;
        observer.event(Event::End);
        let json = Json::new(Diagnosed::FORMAT, true).with("effect", &effect);
        return Ok(Diagnosed {
            terminal: pairproof_report::effect_text(&effect, options.all),
            json,
        });
    }
    let pairing = Pairing::new([baseline, subject])?;

    observer.event(Event::Begin {
        activity: "Comparing the weights",
        total: pairing.bytes(),
        unit: Unit::Bytes,
    });
    let named = Side::BOTH
        .map(|side| Compared { name: models[side].label.clone(), digest: models[side].digest });
    let diagnosis = pairing.measure(named, &|bytes| {
        observer.event(Event::Advance(bytes));
        observer.proceed()
    })?;
    observer.event(Event::End);
    Side::BOTH.into_iter().try_for_each(|side| models[side].check_unchanged())?;
    if let Some(destination) = destination {
        destination.publish_file(&payload(diagnosis.clone())?, Access::Editable)?;
    }
    Ok(Diagnosed {
        terminal: pairproof_report::diagnosis_text(&diagnosis, options.all),
        json: Json::new(Diagnosed::FORMAT, true).with_fields(&diagnosis),
    })
}

/// Parses a model argument. No configuration is needed, and a lone safetensors file is hashed like a GGUF file.
fn reference(argument: &OsStr) -> Result<ModelRef> {
    let path = Path::new(argument);
    match path.extension() {
        _ if path.is_dir() => Ok(ModelRef::Folder(path.into())),
        Some(extension) if path.is_file() && extension.eq_ignore_ascii_case("safetensors") => {
            Ok(ModelRef::Gguf(path.into()))
        }
        _ => ModelRef::parse(argument),
    }
}

/// The diagnosis as JSON, cut to the worst tensors that fit in an observation. The counts still cover all.
fn payload(mut diagnosis: Diagnosis) -> Result<Vec<u8>> {
    loop {
        let bytes = json::to_line(&diagnosis)?;
        let longest = diagnosis.tensors.len().max(diagnosis.skipped.len());
        if bytes.len() as u64 <= OBSERVATION_LIMIT || longest == 0 {
            return Ok(bytes);
        }
        diagnosis.tensors.truncate(longest * 3 / 4);
        diagnosis.skipped.truncate(longest * 3 / 4);
    }
}
