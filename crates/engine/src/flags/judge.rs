//! The flags that name a judge.

use std::ffi::OsString;

use pairproof_measure::server::JudgeServerOptions;
use pairproof_runner::server::Address;

use super::texts::rubric;

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct JudgeFlags {
    /// The model that says which side's answer is better, or whether one refuses: a server or a model's files. It implies --metric judge
    #[arg(long, value_name = "MODEL")]
    pub(crate) judge: Option<OsString>,
    /// What makes an answer better, as a text or a file [default: correct, complete and clear]
    #[arg(long, value_name = "TEXT|FILE", value_parser = rubric, requires = "judge", allow_hyphen_values = true)]
    pub(crate) rubric: Option<String>,
    /// Give the sides their prompts as plain text, as for a base model [default for judge and refusal: --chat]
    #[arg(long, conflicts_with = "chat")]
    pub(crate) no_chat: bool,
    #[command(flatten)]
    pub(crate) server: JudgeServerOptions,
}

impl JudgeFlags {
    pub(crate) fn is_server(&self) -> bool {
        self.judge.as_ref().is_some_and(|it| matches!(Address::parse(it), Ok(Some(_))))
    }

    pub(crate) fn is_files(&self) -> bool {
        self.judge.is_some() && !self.is_server()
    }
}
