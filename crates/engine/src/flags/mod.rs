//! Groups of flags that several commands share. A field's comment is the flag's help.

mod containers;
mod host;
mod judge;
mod layout;
mod long_run;
mod reports;
pub(crate) mod texts;
pub(crate) mod values;

pub use containers::ContainerFlags;
pub(crate) use containers::ImageFlags;
pub use host::HostFlags;
pub(crate) use judge::JudgeFlags;
pub(crate) use layout::LayoutFlags;
pub use long_run::LongRunFlags;
pub use reports::ReportFlags;
