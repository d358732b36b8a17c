//! Whether the likeliest of a question's choices is the right one.

use super::{Derivation, Descriptor};
use crate::derived::Ranking;

pub(super) const METRICS: &[Descriptor] = &[
    Descriptor::right_or_wrong("acc", Derivation::Choice(Ranking::Sum)),
    Descriptor::right_or_wrong("acc_norm", Derivation::Choice(Ranking::PerCharacter)),
];
