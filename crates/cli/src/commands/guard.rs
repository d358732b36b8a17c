//! The flags that `hook` and `mcp` share.

use std::path::PathBuf;

use pairproof_engine::GuardOptions;

use super::memory::StoreFlag;

#[derive(Debug, clap::Args)]
pub(super) struct GuardFlags {
    /// The signed, chained log of decisions [default: decisions.log in your config folder]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// The private key that signs the log [default: the one in your config folder]
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// Who the decisions name as asking [default: the host, or `agent`]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Log each verdict, but block nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    store: StoreFlag,
}

impl GuardFlags {
    pub(super) fn apply(self, options: &mut GuardOptions) {
        options.log = self.log;
        options.signing_key = self.signing_key;
        options.actor = self.actor;
        options.dry_run = self.dry_run;
        options.memory = self.store.path();
    }
}
