//! One team signs a comparison, and another verifies it.

use std::io::Write;

use pairproof_engine::{self as pairproof, Silent};

fn main() -> pairproof::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = |name| folder.path().join(name);

    // The signer has a request and its inputs. These are made up.
    let request = pairproof::init(&path("example"), pairproof::Example::Import)?;
    let keys = pairproof::keygen(&path("keys"))?;
    let options =
        pairproof::EvaluateOptions::new(&request, pairproof::Signing::Key(keys.private_key));
    let evidence = pairproof::evaluate(&options, &Silent)?.evidence;

    // The verifier pins what it expects, from its own copy of the request and of the policy.
    let mut options = pairproof::AnchorsOptions::new(request, keys.public_key, path("trust"));
    options.policy = Some(path("example/policy.json"));
    let trust =
        pairproof::TrustSource::Profile(pairproof::anchors(&options, &Silent)?.trust_profile);
    let verification =
        pairproof::verify(&pairproof::VerifyOptions::new(&evidence, trust, path("receipt.json")))?;
    assert!(verification.is_accepted());

    let verdict = pairproof::report(&pairproof::ReportOptions::new(evidence))?.assessment.verdict;
    Ok(writeln!(std::io::stdout(), "verified, with the verdict: {verdict}")?)
}
