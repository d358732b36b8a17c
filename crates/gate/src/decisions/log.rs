//! `decision log`: checks a log in one pass, and yields the selected entries.

use std::collections::BTreeSet;
use std::path::PathBuf;

use pairproof_canon::text::quoted;
use pairproof_canon::{Checked, Context, Digest, Error, Result, ensure, own_keys};
use pairproof_decision::{Envelope, LogReader, LoggedDecision, Time, Verdict};
use pairproof_review::Json;

use super::guard::{ID_LENGTH, log_or_own};

const RESULT: &str = "pairproof/decision-log-v1";

/// Which log to read, and which of its decisions. Each filter that is set must hold.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct LogOptions {
    /// The log [default: decisions.log in your config folder]
    pub file: Option<PathBuf>,
    /// Only this verdict: allow, require_confirmation or deny, or as the list words it; may be repeated
    #[arg(long, value_name = "VERDICT", value_parser = verdict, help_heading = "Filters")]
    pub verdict: Vec<Verdict>,
    /// Only this tool; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    pub tool: Vec<String>,
    /// Only this actor; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    pub actor: Vec<String>,
    /// Only from this time on, or from a span ago such as 2h
    #[arg(long, value_name = "WHEN", value_parser = since, help_heading = "Filters")]
    pub since: Option<Time>,
    /// Only before this time, or before a span ago
    #[arg(long, value_name = "WHEN", value_parser = since, help_heading = "Filters")]
    pub until: Option<Time>,
    /// Demand that this key signed each entry: a public key's file, or its fingerprint; may be repeated
    #[arg(long, value_name = "PUBLIC_KEY")]
    pub signer: Vec<PathBuf>,
    /// Demand that the log still has this head, which you kept from an earlier check
    #[arg(long, value_name = "DIGEST")]
    pub head: Option<Digest>,
    /// One entry's number, or the beginning of its decision's hash.
    #[arg(skip)]
    pub entry: Option<String>,
}

/// A log whose signatures and chain hold.
#[derive(Clone, Debug)]
pub struct CheckedLog {
    /// The number of entries in the log, including those that hold rules.
    pub entries: u64,
    /// The number of decisions that the filters selected. Each was replayed.
    pub selected: u64,
    /// The digest of the log's last line. Truncation shows only against a head that was kept elsewhere.
    pub head: Option<Digest>,
    /// The fingerprints of the keys that signed the log.
    pub signers: BTreeSet<Digest>,
    /// Reasons to doubt the log.
    pub warnings: Vec<String>,
}

impl LogOptions {
    fn selects(&self, decision: &LoggedDecision) -> bool {
        let any_of = |names: &[String], name| names.is_empty() || names.iter().any(|it| it == name);
        let is_entry = |entry: &str| match is_id(entry) {
            true => decision.hash().starts_with(entry),
            false => entry.parse() == Ok(decision.number()),
        };
        self.entry.as_deref().is_none_or(is_entry)
            && (self.verdict.is_empty() || self.verdict.contains(&decision.verdict()))
            && any_of(&self.tool, decision.action())
            && any_of(&self.actor, decision.actor())
            && self.since.is_none_or(|since| decision.time() >= since)
            && self.until.is_none_or(|until| decision.time() < until)
    }
}

impl CheckedLog {
    /// The last line that `--json` prints.
    pub fn json(&self) -> Json {
        (Json::new(RESULT, true).with("errors", [(); 0]).with("warnings", &self.warnings))
            .with("entries", self.entries)
            .with("selected", self.selected)
            .with("head", self.head)
            .with("signers", &self.signers)
    }

    /// What `--json` prints for a log that could not be read, or fails a check.
    pub fn failure_json(error: &Error) -> Json {
        Json::failure(RESULT, error)
    }
}

/// Checks a whole log in a stream. Each selected decision is replayed and handed to `visit`, before the
/// lines after it are checked.
pub fn read_log(
    options: &LogOptions,
    mut visit: impl FnMut(&LoggedDecision, &Envelope) -> Result<()>,
) -> Result<Checked<CheckedLog>> {
    let file = log_or_own(options.file.as_deref())?;
    let name = file.display();
    if let Some(entry) = &options.entry {
        ensure!(
            is_id(entry) || entry.parse::<u64>().is_ok(), "{} names no entry", quoted(entry);
            hint: "name the log first, and then the entry by its number or by {ID_LENGTH} digits of its id"
        );
    }
    let signers =
        options.signer.iter().map(|key| own_keys::fingerprint(key)).collect::<Result<_>>()?;
    let reader = LogReader::open(&file).within(&name)?;
    let mut reader = reader.signed_by(signers).reaching(options.head);
    let mut next = || -> Result<_> {
        while let Some(decision) = reader.next_decision()? {
            if options.selects(&decision) {
                let envelope =
                    decision.envelope().within(format_args!("line {}", decision.number()))?;
                return Ok(Some((decision, envelope)));
            }
        }
        Ok(None)
    };
    let mut selected = 0;
    loop {
        match next() {
            Ok(Some((decision, envelope))) => visit(&decision, &envelope)?,
            Ok(None) => break,
            Err(rejection) => return Ok(Checked::Rejected(rejection.within(&name))),
        }
        selected += 1;
    }
    if let Some(entry) = &options.entry {
        ensure!(selected > 0, "{name}: it has no decision {}", quoted(entry); hint: "`pairproof decision log` lists them");
    }
    let mut warnings = Vec::new();
    if reader.is_torn() {
        warnings.push("The last line is unfinished, as a writer that was killed leaves it. The next writer removes it.".to_owned());
    }
    if options.signer.is_empty() && reader.signers().len() > 1 {
        warnings.push(
            "Several keys have signed this log. Name those that you know with `--signer`."
                .to_owned(),
        );
    }
    let (entries, head, signers) = (reader.entries(), reader.head(), reader.signers().clone());
    Ok(Checked::Sound(CheckedLog { entries, selected, head, signers, warnings }))
}

/// Whether `text` is a hash prefix that is long enough to name a decision.
pub(super) fn is_id(text: &str) -> bool {
    (ID_LENGTH..=64).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_hexdigit())
}

fn verdict(text: &str) -> Result<Verdict> {
    let all = [Verdict::Allow, Verdict::RequireConfirmation, Verdict::Abstain];
    all.into_iter().find(|it| verdict_word(*it) == text).map_or_else(|| text.parse(), Ok)
}

fn since(text: &str) -> Result<Time, String> {
    Time::now()
        .since(text)
        .map_err(|it| format!("{}; {}", it.message(), it.hint().unwrap_or_default()))
}

/// A verdict as a list of decisions words it.
pub fn verdict_word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Allow => "allowed",
        Verdict::RequireConfirmation => "pending",
        Verdict::Abstain => "refused",
    }
}
