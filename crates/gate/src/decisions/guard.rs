//! A gatekeeper with its log, as used by hooks, the proxy and streams of inputs.

use std::path::{Path, PathBuf};

use pairproof_canon::text::{printable, shell_word};
use pairproof_canon::{PrivateKey, Result, Silent, own_keys};
use pairproof_decision::{
    Decided, Envelope, Gatekeeper, Input, Log, Rules, Time, Verdict, explain,
};

use super::{StoreFlag, approvals};

/// How many digits of a decision's hash people are shown.
pub(super) const ID_LENGTH: usize = 12;

/// Which rules judge an agent's calls, and where the decisions are recorded.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct GuardOptions {
    /// The signed, chained log of decisions [default: decisions.log in your config folder]
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// The private key that signs the log [default: the one in your config folder]
    #[arg(long, value_name = "FILE")]
    pub signing_key: Option<PathBuf>,
    /// Who the decisions name as asking [default: the host, or `agent`]
    #[arg(long, value_name = "NAME")]
    pub actor: Option<String>,
    /// Log each verdict, but block nothing
    #[arg(long)]
    pub dry_run: bool,
    /// The store.
    #[command(flatten)]
    pub store: StoreFlag,
    /// A rules file, or the name of shipped rules. By default, `coding`.
    #[arg(skip)]
    pub rules: Option<PathBuf>,
}

pub(crate) struct Guard {
    pub(super) gatekeeper: Gatekeeper,
    pub(super) log: Option<Log>,
    pub(crate) dry_run: bool,
}

impl GuardOptions {
    /// The rules file, if any. The name of shipped rules never means a file, which an agent could write.
    pub(crate) fn rules_file(&self) -> Option<&Path> {
        self.rules.as_deref().filter(|rules| *rules != self.shipped_rules())
    }

    pub(crate) fn shipped_rules(&self) -> &str {
        let name = self.rules.as_deref().and_then(Path::to_str);
        name.filter(|name| Rules::shipped_text(name, &[]).is_ok()).unwrap_or("coding")
    }
}

impl Guard {
    pub(crate) fn open(options: &GuardOptions) -> Result<Self> {
        let rules = options
            .rules_file()
            .map_or_else(|| Rules::shipped(options.shipped_rules()), Rules::load)?;
        let gatekeeper = Gatekeeper::new(rules, options.store.open()?);
        let log = open_log(&log_or_own(options.log.as_deref())?, options.signing_key.as_deref())?;
        Ok(Self { gatekeeper, log: Some(log), dry_run: options.dry_run })
    }

    /// Fails if the store cannot be read.
    pub(crate) fn check_store(&self) -> Result<()> {
        self.gatekeeper.store.snapshot("", Time::now()).map(drop)
    }

    /// Decides, with a confirmation if one waits. The decision is in the log when this returns.
    pub(crate) fn decide(&self, input: &Input) -> Result<Decided> {
        let mut decided = self.gatekeeper.decide(input, Time::now())?;
        let pending = decided.envelope.ir();
        if pending.gate.verdict == Verdict::RequireConfirmation
            && input.confirmation.is_none()
            && !self.dry_run
            && let Some(log) = &self.log
            && let Some(confirmation) = approvals::find(log.path(), pending)?
        {
            let mut offered = input.clone();
            offered.confirmation = Some(confirmation);
            let weighed = self.gatekeeper.decide(&offered, Time::now())?;
            approvals::discard(log.path(), pending);
            self.record(&weighed.envelope)?;
            if weighed.envelope.ir().gate.verdict == Verdict::Allow {
                return Ok(weighed);
            }
            // Return the first decision, because one that records a refused confirmation cannot be confirmed.
            decided.problems = weighed.problems;
        }
        self.record(&decided.envelope).map(|()| decided)
    }

    pub(crate) fn record(&self, envelope: &Envelope) -> Result<()> {
        self.log.iter().try_for_each(|log| log.append(envelope, self.dry_run))
    }

    /// Explains to the model and its user why a call does not go ahead, starting with the deciding rule.
    pub(crate) fn objection(&self, decided: &Decided, user_is_asked: bool) -> String {
        let explanation = explain(decided.envelope.ir());
        let id = &decided.envelope.hash()[..ID_LENGTH];
        let outcome = match explanation.verdict {
            Verdict::RequireConfirmation if user_is_asked => {
                format!("Pairproof leaves the call to you (decision {id}).")
            }
            Verdict::RequireConfirmation if explanation.approvers.is_empty() => format!(
                "Pairproof refused the call (decision {id}), since its rules name no approver. \
                 Tell the user, who can do this by hand or change the rules."
            ),
            Verdict::RequireConfirmation => {
                let log = self.log.as_ref().and_then(|it| std::path::absolute(it.path()).ok());
                format!(
                    "Pairproof refused the call for now (decision {id}). Once an approver has run \
                     `pairproof decision confirm {id} --log {} --key APPROVER_KEY`, the same call goes through once.",
                    shell_word(&log.unwrap_or_default().to_string_lossy())
                )
            }
            _ => format!("Pairproof refused the call (decision {id})."),
        };
        let sentences =
            explanation.reasons.iter().take(1).chain(&decided.problems).chain([&outcome]);
        sentences.map(|it| printable(it)).collect::<Vec<_>>().join(" ")
    }
}

/// The log that was named, or else the user's own.
pub(super) fn log_or_own(named: Option<&Path>) -> Result<PathBuf> {
    named.map_or_else(
        || Ok(own_keys::config_folder()?.join("decisions.log")),
        |it| Ok(it.to_owned()),
    )
}

pub(super) fn open_log(path: &Path, key: Option<&Path>) -> Result<Log> {
    let key = key.map_or_else(|| own_keys::default_key(&Silent), |key| Ok(key.to_owned()))?;
    Log::open(path, PrivateKey::load(&key)?)
}
