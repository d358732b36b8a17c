//! From a margin as people give it to a metric of a policy.

use pairproof_canon::json::Map;
use pairproof_canon::{Result, bail, ensure};
use pairproof_evidence::captured::Metric;
use pairproof_evidence::scorer::Normalizer;

const METRICS: &str =
    "nll, exact_match, normalized_match, token_f1, numeric_tolerance or json_exact";

/// A built-in metric with a margin in points, or for NLL in per cent.
pub(crate) fn built_in_metric(name: &str, margin: f64) -> Result<Metric> {
    if matches!(name, "nll" | "normalized_nll_per_utf8_byte") {
        return Metric::nll(share(100.0 + check_margin(margin, 1e6)?).into());
    }
    let margin = share(check_margin(margin, 100.0)?);
    let configuration = match name {
        "exact_match" | "numeric_tolerance" | "json_exact" => Map::default(),
        "normalized_match" | "token_f1" => {
            Map::from_iter([("unicode_version", Normalizer::DEFAULT_VERSION.into())])
        }
        "json_fields" => {
            bail!("`json_fields` needs a list of fields"; hint: "write it in a `--policy`")
        }
        _ => bail!("there is no metric `{name}` for models"; hint: "`--metric` takes {METRICS}"),
    };
    Metric::scored(name, configuration, margin)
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
