//! A side that a server answers for.

mod connected;
mod exchange;
mod probes;
mod replies;
mod session;
mod settings;
mod stated;

pub use self::connected::Server;
pub(super) use self::replies::record_replies;
pub use self::session::SharedAnswers;
pub use self::settings::ServerOptions;
pub use self::settings::ServerSettings;
