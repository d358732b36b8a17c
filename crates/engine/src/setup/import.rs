//! The example of a native request in import mode.

use pairproof_canon::files::{Access, Destination, Root};
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::{BareDigest, Digest, Result, bail};
use pairproof_evidence::native::{
    Artifact, AuthoredRequest, Backend, Dataset, Device, Environment, Finding, Inputs, Metric,
    Policy, Provision, Registry, Runtime, SIDECARS, Scoring, SideFiles, SideRequest,
};
use pairproof_evidence::{Request, Side, Sides};

const SCHEDULE: &str = "inputs/schedule.json";
const PAIRED: &str = "inputs/paired-records.json";

/// The example's files: made-up sidecars for both sides of a run-mode request, and a request to import them.
pub(super) fn files(records: usize, metric: Metric) -> Result<Vec<(String, Vec<u8>)>> {
    let line = |at: usize| {
        json::to_line(&Map::from_iter([
            ("prompt", format!("{at} + 1 =")),
            ("expected", format!(" {}", at + 1)),
        ]))
    };
    let data = (0..records).map(line).collect::<Result<Vec<_>>>()?.concat();
    let policy =
        Policy::with_limit(metric, None, if metric == Metric::Nll { 1.05 } else { -15.0 })?;
    let scratch = tempfile::tempdir()?;
    for (name, bytes) in [("data.jsonl", &data), ("policy.json", &policy.bytes)] {
        Destination::new(&scratch.path().join(name))?.publish_file(bytes, Access::Editable)?;
    }
    let dataset = Dataset::new("data.jsonl".parse()?, &data, "sums".parse()?)?;
    let run = request(Provision::Run(dataset.into()), metric)?;
    let Request::Native(run) = Request::parse(&run, Root::open(scratch.path())?)? else {
        bail!("the example is not native")
    };
    let mut inputs = Inputs::resolve(&run)?;

    let mut files = vec![
        ("policy.json".to_owned(), policy.bytes),
        (SCHEDULE.to_owned(), inputs.schedule.to_bytes()?),
    ];
    for side in Side::BOTH {
        // The baseline errs on every ninth sum, and the subject on every eighteenth.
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
        files.extend(paths(side).into_array().into_iter().zip(sidecars.clone().into_array()));
        inputs.accept(side, sidecars)?;
    }
    files.push((PAIRED.to_owned(), inputs.into_paired_records(&Registry::default())?));
    let import = Provision::Import {
        schedule: SCHEDULE.parse()?,
        records: PAIRED.parse()?,
        sidecars: Sides::try_new(|side| paths(side).try_map(TryInto::try_into))?.into(),
    };
    files.push(("request.yaml".to_owned(), request(import, metric)?));
    Ok(files)
}

fn paths(side: Side) -> SideFiles<String> {
    SIDECARS.map(|name| format!("inputs/{side}/{name}"))
}

fn request(provision: Provision, metric: Metric) -> Result<Vec<u8>> {
    let has_models = matches!(provision, Provision::Run(_));
    let sides = Sides::try_new(|side| -> Result<_> {
        let artifact = Artifact {
            locator: format!("artifact://made-up/{side}").parse()?,
            model_id: format!("made-up/{side}").parse()?,
            path: has_models.then(|| side.name().parse()).transpose()?,
        };
        let number = |number: u64| Value::Number(number.into());
        let settings = Map::from_iter([
            ("batch_size", number(1)),
            ("checkpoint_tree_sha256", json::convert(&BareDigest::of(format!("made-up {side}")))?),
            ("context_length", number(256)),
            ("max_output_tokens", number(8)),
            ("offline", Value::Bool(true)),
            ("seed", number(0)),
            ("timeout_seconds", number(60)),
            ("tokenizer_metadata_sha256", json::convert(&BareDigest::of("made-up tokenizer"))?),
        ]);
        Ok(SideRequest {
            artifact,
            runtime: Runtime { provider: "hf_transformers".parse()?, settings },
        })
    })?;
    json::to_pretty(&AuthoredRequest::new(
        sides,
        "text_causal".parse()?,
        provision,
        Scoring::Metric(metric),
        "policy.json".parse()?,
        "artifacts/evidence".parse()?,
    ))
}

fn environment() -> Result<Environment> {
    let image_digest = Digest::of("made-up image");
    Ok(Environment {
        image_digest,
        image_ref: image_digest.to_string(),
        backend: Backend {
            binary_sha256: Some(BareDigest::of("made-up provider")),
            build_sha256: None,
            name: "hf_transformers".parse()?,
            source_sha256: None,
            version: "made-up".parse()?,
        },
        device: Device {
            compute_capability: None,
            cuda_runtime_version: None,
            device_kind: "cpu".parse()?,
            device_name: "made-up CPU".parse()?,
            driver_version: None,
        },
        time: "2000-01-01T00:00:00.000000+00:00".to_owned(),
    })
}
