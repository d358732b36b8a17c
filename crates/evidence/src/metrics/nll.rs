//! The negative log-likelihood of the expected text, for each of its bytes.

use pairproof_stats::Loss;

use super::{Derivation, Descriptor, MarginUnit};

pub(super) const METRICS: &[Descriptor] = &[Descriptor {
    long_name: Some("normalized_nll_per_utf8_byte"),
    unit: "nats_per_utf8_byte",
    loss: Loss::RelativeRise,
    margin_unit: MarginUnit::PerCent,
    ..Descriptor::share("nll", Derivation::Likelihood)
}];
