//! The metrics that Pairproof computes. Each has a [`Descriptor`], which other code asks in place of
//! comparing names.

mod descriptor;

pub use self::descriptor::{Derivation, Descriptor, DistanceWords, Figures, MarginUnit};
pub use self::descriptor::{USUAL_MARGIN, check_margin, share};

/// Declares each file, which lists its own descriptors as `METRICS`.
macro_rules! files {
    ($($name:ident,)+) => {
        $(pub mod $name;)+
        const FILES: &[&[Descriptor]] = &[$($name::METRICS),+];
    };
}

files! {
    nll,
    kl,
    agreement,
    choices,
    scorers,
    contains,
    tool_calls,
    valid_json,
    speed,
    judge,
    refusal,
}

impl Descriptor {
    /// Every metric, in the order in which help lists them.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        FILES.iter().copied().flatten()
    }

    /// The metric of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|it| it.name == name || it.long_name == Some(name))
    }

    /// All names, as a list in words.
    pub fn names() -> String {
        let names = Vec::from_iter(Self::all().map(|it| it.name)).join(", ");
        names.rsplit_once(", ").map_or(names.clone(), |(most, last)| format!("{most} or {last}"))
    }

    /// The usual margin in words, followed by each metric whose usual margin differs.
    pub fn usual_margins() -> String {
        let own = Self::all().filter(|it| it.usual_margin != USUAL_MARGIN).map(|it| {
            let unit = it.distance.map_or(String::new(), |words| format!(" {}", words.unit));
            format!("; for {}, {}{unit}", it.name, it.usual_margin)
        });
        format!("{USUAL_MARGIN}{}", String::from_iter(own))
    }
}
