//! From the options of `compare` to its judge.

use pairproof_canon::{Context, Result, ensure};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::OnError;
use pairproof_evidence::judged::prompts::USUAL_RUBRIC;
use pairproof_measure::judge::{JudgeInput, JudgeRef};
use pairproof_measure::server::JudgeServerOptions;
use pairproof_measure::{HostSettings, TemplateOptions};
use pairproof_runner::ModelRef;
use pairproof_runner::server::Address;

use super::options::{CompareOptions, refuse};

/// The judge that the options name, if any.
pub(super) fn input(options: &CompareOptions) -> Result<Option<JudgeInput>> {
    let flags = &options.judge;
    ensure!(
        flags.is_server() || flags.server == JudgeServerOptions::default(),
        "`--judge-request-option`, `--judge-api-key-env` and `--judge-header` are for a judge that is a server";
        hint: "leave them out"
    );
    let Some(named) = &flags.judge else { return Ok(None) };
    refuse(
        &[
            ("--extract", options.extract.is_some()),
            ("--image-field", options.layout.recipe().has_images()),
            ("--runtime-image", options.containers.is_given()),
        ],
        "cannot be used with `--judge`",
    )?;
    let store = options.long_run.cache.for_a_run()?;
    let resumes = store.is_used;
    let model = match Address::parse(named).within("judge")? {
        Some(address) => {
            let sides = options.all_sides().filter_map(|side| Address::parse(side).ok()?);
            let settings = flags.server.settings(
                address,
                &options.servers,
                &Vec::from_iter(sides),
                options.timeout(),
            );
            JudgeRef::Server(settings?.into())
        }
        None => {
            let model = ModelRef::parse(named).within("judge")?;
            let device = model.device(options.host.device.as_deref()).within("`--device`")?;
            // The letter's likelihood is read at once, so the model must not expect to reason first.
            let at_once =
                TemplateOptions::parse(&[("enable_thinking".to_owned(), "false".to_owned())])?;
            let host = HostSettings {
                devices: Sides::new(|_| device),
                template_options: Sides::new(|_| at_once.clone()),
                ..options.usual_host(store)
            };
            JudgeRef::Files(model, host.into())
        }
    };
    let rubric = flags.rubric.clone().unwrap_or(USUAL_RUBRIC.to_owned());
    Ok(Some(JudgeInput { model, rubric, forfeits: options.on_error == OnError::Zero, resumes }))
}
