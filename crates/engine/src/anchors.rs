//! `anchors`: derive a trust profile from the verifier's own copy of a request and its inputs.

use std::ffi::OsString;
use std::path::PathBuf;

use pairproof_canon::files::{self, Access, Destination};
use pairproof_canon::text::counted;
use pairproof_canon::{Context, Digest, PrivateKey, Result, ensure, error, json};
use pairproof_evidence::captured::{Inputs, Metric, Pairing, Request, TrustProfile};
use pairproof_runner::{ModelRef, Observer};

use crate::compare::policy::PolicyDraft;
use crate::{Json, Side, Sides, describe::label, keys};

const PROFILE: &str = "trust.json";
const POLICY: &str = "policy.json";
const PRIVATE_KEY: &str = "verifier.pem";
const PUBLIC_KEY: &str = "verifier.pub";

/// What to pin.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AnchorsOptions {
    /// The verifier's own copy of the request, beside its inputs.
    pub request: PathBuf,
    /// The signer's public key file, or its fingerprint.
    pub signer: PathBuf,
    /// A new folder for the profile.
    pub out: PathBuf,
    /// The name to sign receipts under. By default it is made from the key's fingerprint.
    pub verifier_identity: Option<String>,
    /// The key to sign receipts with, which is copied into `out`. By default a new one is made.
    pub verifier_key: Option<PathBuf>,
    /// The verifier's own policy, which the request's must equal.
    pub policy: Option<PathBuf>,
    /// The verifier's own models, which the runs must name.
    pub models: Sides<Option<OsString>>,
}

impl AnchorsOptions {
    /// Pins a request as it is.
    pub fn new(
        request: impl Into<PathBuf>,
        signer: impl Into<PathBuf>,
        out: impl Into<PathBuf>,
    ) -> Self {
        let (request, signer, out) = (request.into(), signer.into(), out.into());
        let (verifier_identity, verifier_key, policy, models) = Default::default();
        Self { request, signer, out, verifier_identity, verifier_key, policy, models }
    }
}

/// A trust profile on disk.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Anchored {
    /// The profile.
    pub trust_profile: PathBuf,
    /// The verifier's public key, for those who will check its receipts.
    pub verifier_public_key: PathBuf,
    /// Where the request puts its evidence.
    pub evidence: PathBuf,
    /// What evidence must now match, by name.
    pub pinned: Vec<(String, String)>,
    /// What nobody but the request vouches for.
    pub taken_on_trust: Vec<String>,
    /// What `--json` prints.
    pub json: Json,
}

impl Anchored {
    /// The `format_version` of what `--json` prints.
    pub const FORMAT: &str = "pairproof/anchors-v1";
}

/// Writes a trust profile. The pack is never read: the profile is worth as much as the request and
/// its inputs are the verifier's own.
pub fn anchors(options: &AnchorsOptions, observer: &dyn Observer) -> Result<Anchored> {
    let request = Request::load(&options.request)?;
    let evidence = request.root.join(&*request.output);
    let inputs = [&request.policy, &request.sides.baseline.1, &request.sides.subject.1];
    let named =
        [&options.request, &options.signer, &options.out].into_iter().chain(&options.policy);
    for path in named.cloned().chain(inputs.map(|path| request.root.join(&**path))) {
        ensure!(
            !files::is_inside(&path, &evidence)?, "{}: this lies inside the evidence", path.display();
            hint: "anchors must come from outside the pack that they are to check"
        );
    }
    let destination = Destination::new(&options.out)?;
    let signer = keys::fingerprint(&options.signer)?;
    let key =
        options.verifier_key.as_deref().map_or_else(PrivateKey::generate, PrivateKey::load)?;
    let default_identity = format!("verifier-{:.12}", key.public().fingerprint().hex());
    let identity = options.verifier_identity.as_ref().unwrap_or(&default_identity);
    let identity = identity.parse().within("`--verifier-identity`")?;

    let inputs = Inputs::resolve(&request)?;
    Pairing::new(&inputs.runs)?;
    let taken_on_trust = check_own_copies(options, &inputs, observer)?;
    let profile = TrustProfile::new(inputs.digests, signer, identity, POLICY, PRIVATE_KEY)?;
    destination.publish_folder([
        (PROFILE, &*json::to_pretty(&profile)?, Access::Editable),
        (POLICY, &*json::to_pretty(&inputs.policy)?, Access::Editable),
        (PRIVATE_KEY, key.to_pem()?.as_bytes(), Access::Secret),
        (PUBLIC_KEY, key.public().to_pem()?.as_bytes(), Access::Editable),
    ])?;

    let (trust_profile, verifier_public_key) =
        (options.out.join(PROFILE), options.out.join(PUBLIC_KEY));
    let json = (Json::new(Anchored::FORMAT, true).captured().with_fields(inputs.digests))
        .with_path("trust_profile", &trust_profile)
        .with_path("verifier_public_key", &verifier_public_key)
        .with("evidence_signer_fingerprint", signer)
        .with("artifact_digests", Sides::new(|side| inputs.runs[side].artifact_digest))
        .with("taken_on_trust", &taken_on_trust);
    let pinned = pinned(&inputs, signer)?;
    Ok(Anchored { trust_profile, verifier_public_key, evidence, pinned, taken_on_trust, json })
}

/// Checks the request against what the verifier has of its own, and lists what is left unchecked.
fn check_own_copies(
    options: &AnchorsOptions,
    inputs: &Inputs,
    observer: &dyn Observer,
) -> Result<Vec<String>> {
    let mut unchecked =
        vec!["the outputs and scores in the two runs: captured evidence cannot show that these models gave them".to_owned()];
    match &options.policy {
        Some(path) => {
            let own = PolicyDraft::load(path)?.complete(inputs.policy.nll_binding())?;
            if let Some(difference) =
                json::first_difference(&json::convert(&own)?, &json::convert(&inputs.policy)?)
            {
                return Err(error!("the request's policy is not {}: {difference}", path.display()));
            }
        }
        None => {
            unchecked.push("the request's policy (`--policy` checks it against yours)".to_owned())
        }
    }
    for side in Side::BOTH {
        let Some(model) = &options.models[side] else {
            unchecked.push(format!(
                "which model the {side} is (`--{side}-model` checks it against yours)"
            ));
            continue;
        };
        let own = ModelRef::parse(model)?.resolve(observer)?;
        let named = inputs.runs[side].artifact_digest;
        let named =
            named.ok_or_else(|| error!("the {side} is a hosted service, and has no files"))?;
        own.digest.demand(format_args!("the request's {side} is not {}", own.label), named)?;
    }
    Ok(unchecked)
}

fn pinned(inputs: &Inputs, signer: Digest) -> Result<Vec<(String, String)>> {
    let mut pinned = Vec::new();
    for side in Side::BOTH {
        let run = &inputs.runs[side];
        pinned.push((side.to_string(), label(run)));
        pinned.extend(run.artifact_digest.map(|digest| (String::new(), digest.to_string())));
    }
    let baseline = &inputs.runs.baseline;
    let data =
        format!("{}, {}", counted(baseline.records.len(), "record"), baseline.case_set_digest()?);
    pinned.push(("data".to_owned(), data));
    pinned.extend(inputs.policy.metrics.iter().map(|metric| ("margin".to_owned(), margin(metric))));
    pinned.push(("signer".to_owned(), signer.to_string()));
    Ok(pinned)
}

fn margin(metric: &Metric) -> String {
    match (&metric.ratio_max, &metric.maximum_regression) {
        (Some(ratio), _) => format!("`{}` may be {ratio} times the baseline's", metric.name),
        (_, Some(loss)) => format!("`{}` may be worse by {loss} ({})", metric.name, metric.unit),
        _ => format!("`{}` has none", metric.name),
    }
}
