//! From a margin as people give it to a metric of a policy.

use pairproof_canon::{Result, bail, ensure};
use pairproof_evidence::captured::Metric;
use pairproof_evidence::derived::{Agreed, Derived, usual_configuration};

const METRICS: &str = "nll, kl, agreement, acc, acc_norm, exact_match, normalized_match, contains, token_f1, numeric_tolerance or json_exact";

/// In accuracy points, or per cent of a loss.
pub(crate) const DEFAULT_MARGIN: f64 = 2.0;

/// The divergence's name, and its usual margin in nats a token.
pub(crate) const KL: &str = "kl";
const KL_MARGIN: f64 = 0.02;
/// The same for agreement, in points.
pub(crate) const AGREEMENT: &str = Agreed::NAME;
const AGREEMENT_MARGIN: f64 = 5.0;
/// More than a quantization to 2 bits diverges by. Whoever gives more was thinking of points.
const LIKELY_POINTS: f64 = 0.5;

/// A metric's margin: the one `named` for it, or else the one for all `metrics`, or else the usual one.
pub(crate) fn choose(
    name: &str,
    named: Option<f64>,
    for_all: Option<f64>,
    metrics: usize,
) -> Result<f64> {
    match (name, named, for_all) {
        (_, Some(margin), _) => Ok(margin),
        (KL, _, Some(margin)) if metrics > 1 || margin >= LIKELY_POINTS => bail!(
            "the margin of `kl` is in nats a token, and {margin} may be meant as points";
            hint: "give each metric its own, as in `--margin kl={KL_MARGIN}`"
        ),
        (_, _, Some(margin)) => Ok(margin),
        (KL, ..) => Ok(KL_MARGIN),
        (AGREEMENT, ..) => Ok(AGREEMENT_MARGIN),
        _ => Ok(DEFAULT_MARGIN),
    }
}

/// A built-in metric with a margin in points, for NLL in per cent, and for `kl` in nats. The format's own scorers know
/// one answer, one expected text and words between spaces. For other data, theirs too `is_derived`.
pub(crate) fn built_in_metric(name: &str, margin: f64, is_derived: bool) -> Result<Metric> {
    if matches!(name, "nll" | "normalized_nll_per_utf8_byte") {
        return Metric::nll(share(100.0 + check_margin(margin, 1e6)?).into());
    }
    let margin = check_margin(margin, 100.0)?;
    let margin = if name == KL { margin } else { share(margin) };
    match (name, Derived::named(name)) {
        ("json_fields", _) => {
            bail!("`json_fields` needs a list of fields"; hint: "write it in a `--policy`")
        }
        (_, None) => {
            bail!("there is no metric `{name}` for models"; hint: "`--metric` takes {METRICS}")
        }
        (_, Some(Derived::AnyOf(_))) if !is_derived => {
            Metric::scored(name, usual_configuration(name), margin)
        }
        (_, Some(derived)) => derived.for_any_script(name).metric(name, margin),
    }
}

pub(crate) fn check_margin(margin: f64, highest: f64) -> Result<f64> {
    let range =
        if highest == f64::MAX { "0 or more".to_owned() } else { format!("from 0 to {highest}") };
    ensure!((0.0..=highest).contains(&margin), "`--margin` must be {range}, not {margin}");
    Ok(margin)
}

/// Per cent as a share, through decimal text, so that 0.7 is 0.007 and not its neighbour.
pub(crate) fn share(per_cent: f64) -> f64 {
    format!("{per_cent:.12}e-2").parse().unwrap_or(f64::NAN)
}
