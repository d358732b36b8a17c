//! A side that a server answers for.

mod connected;
mod draws;
mod exchange;
mod heard;
mod judge;
mod judge_options;
mod likelihoods;
mod probes;
mod replies;
mod session;
mod settings;
mod stated;

pub use self::connected::Server;
pub(super) use self::heard::heard;
pub(super) use self::judge::ServerJudge;
pub use self::judge_options::JudgeServerOptions;
pub(super) use self::replies::{leave_untimed, record_replies};
pub use self::session::SharedAnswers;
pub use self::settings::ServerOptions;
pub use self::settings::ServerSettings;
