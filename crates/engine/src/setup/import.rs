//! The example of a native request in import mode.

use pairproof_canon::files::{Access, Destination, Root};
use pairproof_canon::{BareDigest, Digest, Result, bail, json};
use pairproof_evidence::Request;
use pairproof_evidence::native::{
    Environment, Finding, Inputs, Metric, Policy, Registry, SIDECARS,
};

use crate::{Json, Side, Sides, native_request::NativeRequest};

/// Plays both workers on a request in run mode, and then asks for their files to be imported.
pub(super) fn files(records: usize, metric: Metric) -> Result<Vec<(String, Vec<u8>)>> {
    let line = |at: usize| {
        json::to_line(
            &Json::default()
                .with("prompt", format!("{at} + 1 ="))
                .with("expected", format!(" {}", at + 1)),
        )
    };
    let (data, policy) = (
        (0..records).map(line).collect::<Result<Vec<_>>>()?.concat(),
        Policy::with_limit(metric, None, if metric == Metric::Nll { 1.05 } else { -15.0 })?,
    );
    let scratch = tempfile::tempdir()?;
    for (name, bytes) in [("data.jsonl", &data), ("policy.json", &policy.bytes)] {
        Destination::new(&scratch.path().join(name))?.publish_file(bytes, Access::Editable)?;
    }
    let dataset =
        (Json::default().with("path", "data.jsonl").with("sha256", BareDigest::of(&data)))
            .with("format", "jsonl")
            .with("name", "sums")
            .with("split", "test")
            .with("input_field", "prompt")
            .with("expected_output_field", "expected");
    let run = request(dataset, metric, Json::default().with("mode", "run"), true)?;
    let Request::Native(run) = Request::parse(&run, Root::open(scratch.path())?)? else {
        bail!("the example is not native")
    };
    let mut inputs = Inputs::resolve(&run)?;

    let mut files = vec![
        ("policy.json".to_owned(), policy.bytes),
        ("inputs/schedule.json".to_owned(), inputs.schedule.to_bytes()?),
    ];
    let mut execution = Json::default()
        .with("mode", "import")
        .with("schedule", "inputs/schedule.json")
        .with("records", "inputs/paired-records.json");
    for side in Side::BOTH {
        // The baseline errs on every ninth sum, and the subject on every other one of those.
        let errs_every = if side == Side::Baseline { 9 } else { 18 };
        let answer = |at: usize| {
            let is_right = !at.is_multiple_of(errs_every);
            match metric {
                Metric::ExactMatch => Finding::Text(format!(" {}", at + usize::from(is_right))),
                Metric::Nll => {
                    let loss = 2.0 + (at % 97) as f64 / 31.0 - f64::from(is_right);
                    Finding::Likelihood(-loss, 2)
                }
            }
        };
        let sidecars = inputs.assignment(side).sidecars(
            &inputs.schedule,
            (0..records).map(answer).collect(),
            &environment()?,
        )?;
        let paths = SIDECARS.map(|name| format!("inputs/{side}/{name}"));
        execution = execution.with(side.name(), &paths);
        files.extend(paths.into_array().into_iter().zip(sidecars.clone().into_array()));
        inputs.accept(side, sidecars)?;
    }
    files.push((
        "inputs/paired-records.json".to_owned(),
        inputs.into_paired_records(&Registry::default())?,
    ));
    files.push((
        "request.yaml".to_owned(),
        request("inputs/schedule.json", metric, execution, false)?,
    ));
    Ok(files)
}

fn request(
    dataset: impl serde::Serialize,
    metric: Metric,
    execution: Json,
    has_models: bool,
) -> Result<Vec<u8>> {
    let side = |side: Side| {
        let artifact = Json::default()
            .with("model_id", format!("made-up/{side}"))
            .with("locator", format!("artifact://made-up/{side}"));
        let settings =
            (Json::default().with("seed", 0).with("batch_size", 1).with("offline", true))
                .with("context_length", 256)
                .with("max_output_tokens", 8)
                .with("timeout_seconds", 60)
                .with("checkpoint_tree_sha256", BareDigest::of(format!("made-up {side}")))
                .with("tokenizer_metadata_sha256", BareDigest::of("made-up tokenizer"));
        (Json::default()
            .with("artifact", if has_models { artifact.with("path", side) } else { artifact }))
        .with(
            "runtime",
            Json::default().with("provider", "hf_transformers").with("settings", settings),
        )
    };
    NativeRequest {
        sides: Sides::new(side),
        dataset,
        task: "text_causal",
        metric,
        scorer: None,
        execution,
        observations: Vec::new(),
        evidence: "artifacts/evidence",
    }
    .to_bytes()
}

fn environment() -> Result<Environment> {
    let image_digest = Digest::of("made-up image");
    let backend = (Json::default().with("name", "hf_transformers").with("version", "made-up"))
        .with("binary_sha256", BareDigest::of("made-up provider"));
    Ok(Environment {
        image_digest,
        image_ref: image_digest.to_string(),
        backend: json::convert(&backend)?,
        device: json::convert(
            &Json::default().with("device_kind", "cpu").with("device_name", "made-up CPU"),
        )?,
        time: "2000-01-01T00:00:00.000000+00:00".to_owned(),
    })
}
