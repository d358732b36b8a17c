//! A side that a server answers for.

mod connected;
mod exchange;
mod replies;
mod session;
mod settings;

pub(crate) use self::connected::Server;
pub(super) use self::replies::record_replies;
pub use self::settings::ServerOptions;
pub(crate) use self::settings::ServerSettings;
