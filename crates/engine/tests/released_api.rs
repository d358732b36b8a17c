//! A program written against release `5f4f91f`. It must keep compiling and passing, so nothing here may
//! be changed to fit. Its struct literals and matches are exhaustive wherever that release allows.
//!
//! It is also its own provider: a copy under another name, which the comparison finds on `PATH`.
#![cfg(test)]

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, io, process};

use pairproof_abi::{Artifact, Backend, Description, Device, Failure, Identity, Image, Job};
use pairproof_abi::{Call, Message, Mode, Outcome, Plan, Prompt, Provider, Record, Reply, Request};
use pairproof_engine::{self as pairproof, decision};
use pairproof_engine::{
    Direction, EmbeddedProvider, Event, Observer, Side, Sides, Silent, Verdict,
};

const PROVIDER: &str = "pairproof-provider-lengths";

fn main() {
    let program = env::current_exe().unwrap();
    if program.ends_with(PROVIDER) {
        pairproof_abi::serve(&mut Lengths, io::stdin().lock(), io::stdout().lock()).unwrap();
    } else if env::args().any(|argument| argument == "here") {
        the_protocol_is_served();
        models_are_compared_verified_and_gated("same", Verdict::Pass);
        models_are_compared_verified_and_gated("worse", Verdict::Regression);
        tables_are_compared();
    } else {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("bin")).unwrap();
        fs::copy(&program, folder.path().join("bin").join(PROVIDER)).unwrap();
        let mut command = process::Command::new(program);
        command.arg("here").current_dir(&folder).env("PATH", folder.path().join("bin"));
        assert!(
            command
                .env("XDG_CONFIG_HOME", folder.path().join("config"))
                .status()
                .unwrap()
                .success()
        );
    }
}

/// Gives each byte of a record the cost that its model's `config.json` holds.
struct Lengths;

impl Provider for Lengths {
    fn describe(&self) -> Description {
        Description {
            abi: pairproof_abi::ABI,
            name: "lengths".to_owned(),
            version: "1".to_owned(),
            formats: vec!["hf_snapshot".to_owned()],
            generation_only: false,
            images: false,
            backend: Some(Backend {
                name: "none".to_owned(),
                version: "1".to_owned(),
                source_sha256: None,
                build_sha256: None,
            }),
            devices: vec!["cpu".to_owned()],
            caveat: None,
        }
    }

    fn identify(&mut self, artifact: &Artifact) -> Result<Identity, Failure> {
        let Artifact { format: _, folder: _, files, support: _ } = artifact;
        if files != &["config.json"] {
            return Err(Failure { message: "not mine".to_owned(), hint: None, unsupported: true });
        }
        Ok(Identity { tokenizer_sha256: "0".repeat(64), settings: Default::default() })
    }

    fn check(&mut self, _: &Job) -> Result<Plan, Failure> {
        let device = Device {
            name: "abacus".to_owned(),
            compute_capability: None,
            driver_version: None,
            cuda_runtime_version: None,
        };
        Ok(Plan {
            settings: Default::default(),
            warnings: Vec::new(),
            tokens: Vec::new(),
            device: Some(device),
        })
    }

    fn score(
        &mut self,
        job: &Job,
        report: &mut dyn FnMut(Vec<Outcome>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let Job { artifact, mode, records, settings: _ } = job;
        match mode {
            Mode::Likelihood => {}
            Mode::Generation { max_tokens: _, stop: _ } => return Err(Failure::new("it is mute")),
        }
        let config = fs::read_to_string(artifact.folder.join("config.json"))?;
        let cost: f64 = config.trim_matches(|it: char| !it.is_ascii_digit()).parse()?;
        for Record { id, prompt, target, image } in records {
            if let Some(Image { path, sha256: _, byte_length: _, media_type: _ }) = image {
                return Err(Failure::new("it is blind").within(path.display()));
            }
            let bytes = match prompt {
                Prompt::Text(text) => text.len(),
                Prompt::Chat(turns) => {
                    turns.iter().map(|Message { role: _, content }| content.len()).sum()
                }
            };
            report(vec![Outcome {
                id: id.clone(),
                logprob_sum: Some(-cost * bytes as f64),
                token_count: target.as_ref().map(|_| 1),
                output: None,
                thinking: None,
                cut_off: false,
            }])?;
        }
        Ok(())
    }
}

struct Steps(AtomicU64);

impl Observer for Steps {
    fn event(&self, event: Event<'_>) {
        if let Event::Begin { activity: _, total, unit: pairproof::Unit::Records } = event {
            self.0.fetch_add(total, Ordering::Relaxed);
        }
    }
}

fn the_protocol_is_served() {
    let Request { abi, call } = Request { abi: 1, call: Call::Describe };
    assert!(matches!(call, Call::Describe));
    let mut output = Vec::new();
    let line = format!(r#"{{"abi":{abi},"call":"describe"}}"#);
    pairproof_abi::serve(&mut Lengths, line.as_bytes(), &mut output).unwrap();
    let reply: Reply = serde_json::from_slice(&output).unwrap();
    assert!(matches!(reply, Reply::Description(it) if it.name == "lengths"));
}

fn models_are_compared_verified_and_gated(subject: &str, expected: Verdict) {
    for (model, cost) in [("base", "1.0"), ("same", "1.001"), ("worse", "1.5")] {
        fs::create_dir_all(model).unwrap();
        fs::write(Path::new(model).join("config.json"), format!(r#"{{"cost":{cost}}}"#)).unwrap();
    }
    let rows: String = (1..=60).map(|length| format!("{},x\n", "q".repeat(length))).collect();
    fs::write("data.csv", format!("prompt,expected\n{rows}")).unwrap();
    let path = |name: &str| PathBuf::from(format!("{subject}-{name}"));

    let mut options = pairproof::CompareOptions::new("base", subject);
    options.data = Some("data.csv".into());
    options.out = Some(path("out"));
    options.providers =
        Sides { baseline: Some("lengths".to_owned()), subject: Some("lengths".to_owned()) };
    options.embedded = Some(EmbeddedProvider("unused".into()));
    options.signing_key = Some(pairproof::keygen(&path("keys")).unwrap().private_key);
    options.cache.fresh = true;
    let steps = Steps(AtomicU64::new(0));
    let compared = pairproof::compare(&options, &steps).unwrap();
    assert_eq!(steps.0.into_inner(), 120);
    assert_eq!(compared.assessment.verdict, expected);
    let row: &pairproof::AssessedRow = &compared.assessment.rows[0];
    assert_eq!((&*row.metric, row.count, row.baseline_mean), ("nll", 60, Some(30.5)));

    let options = pairproof::AnchorsOptions::new(compared.request, compared.signer, path("trust"));
    let profile = pairproof::anchors(&options, &Silent).unwrap().trust_profile;
    let trust = pairproof::TrustSource::Profile(profile.clone());
    let options = pairproof::VerifyOptions::new(&compared.evidence, trust, path("receipt.json"));
    let verification = pairproof::verify(&options).unwrap();
    assert_eq!(verification.is_accepted(), expected == Verdict::Pass);
    assert_eq!(verification.assessment.unwrap().verdict, expected);

    let options = pairproof::GateOptions::new(&compared.evidence, profile, path("decision.json"));
    let gated = pairproof::gate(&options).unwrap();
    let decided = match gated.envelope.ir().gate.verdict {
        decision::Verdict::Allow => Verdict::Pass,
        decision::Verdict::RequireConfirmation => Verdict::Inconclusive,
        decision::Verdict::Abstain => Verdict::Regression,
    };
    assert_eq!(decided, expected);
}

fn tables_are_compared() {
    let files = Sides::new(|side| {
        let (file, low) = match side {
            Side::Baseline => ("old.csv", 0.2),
            Side::Subject => ("new.csv", 0.4),
        };
        let rows: String =
            (0..100).map(|id| format!("{id},{}\n", low + f64::from(id) / 1000.0)).collect();
        fs::write(file, format!("id,score\n{rows}")).unwrap();
        file
    });
    for direction in [Direction::Higher, Direction::Lower] {
        let mut options = pairproof::CompareOptions::new(files.baseline, files.subject);
        options.direction = Some(direction);
        options.margin = Some(2.0);
        let has_passed = match pairproof::compare(&options, &Silent).unwrap().assessment.verdict {
            Verdict::Pass => true,
            Verdict::Inconclusive | Verdict::Regression => false,
        };
        match direction {
            Direction::Higher => assert!(has_passed),
            Direction::Lower => assert!(!has_passed),
        }
    }
    let missing = pairproof::CompareOptions::new("old.csv", "absent.csv");
    let error: pairproof::Error = pairproof::compare(&missing, &Silent).unwrap_err();
    assert!(error.message().contains("absent.csv"), "{error}");
}
