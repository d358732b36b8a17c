//! How often one end of an interval may be wrong.

use crate::normal;

/// The level of every test: one-sided, as one end of a 95% interval is.
pub const LEVEL: f64 = 0.025;

/// The normal quantile that leaves [`LEVEL`] above it.
pub(crate) const Z: f64 = 1.959963984540054;

/// A one-sided level, with the normal quantile that leaves that probability above it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub(crate) chance: f64,
    pub(crate) z: f64,
}

impl Level {
    /// The level of a 95% interval.
    pub const USUAL: Self = Self { chance: LEVEL, z: Z };

    /// The level at which one end of an interval is wrong with probability `chance`.
    pub fn new(chance: f64) -> Self {
        Self { chance, z: normal::quantile(chance) }
    }
}
