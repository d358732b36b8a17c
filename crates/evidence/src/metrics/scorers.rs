//! The format's own scorers that need no configuration.

use super::{Derivation, Descriptor};

pub(super) const METRICS: &[Descriptor] = &[
    Descriptor::right_or_wrong("exact_match", Derivation::Scorer),
    Descriptor::right_or_wrong("normalized_match", Derivation::Scorer),
    Descriptor::share("token_f1", Derivation::Scorer),
    Descriptor::right_or_wrong("numeric_tolerance", Derivation::Scorer),
    Descriptor::right_or_wrong("json_exact", Derivation::Scorer),
];
