//! One independent unit of a sample: a record, or a cluster of records.

/// A record or a cluster. The sample's loss is the total of `loss` over the total of `base`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Unit {
    pub(crate) loss: f64,
    /// The records' total weight, or for a relative loss the baseline's total score.
    pub(crate) base: f64,
}
