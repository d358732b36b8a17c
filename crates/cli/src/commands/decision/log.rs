//! `pairproof decision log`

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use pairproof_canon::text::{counted, grouped, listed, printable, quoted};
use pairproof_canon::{Checked, Digest};
use pairproof_engine::decision::{Envelope, LoggedDecision, Rules, Value, Verdict, explain};
use pairproof_engine::{CheckedLog, Json, LogOptions, Result, read_log, verdict_word as word};

use super::shown::{ALTERED, explained, signer_shown};
use crate::console::{self, printed};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: LogOptions,
    /// List nothing: check the chain and the signatures, and replay each decision
    #[arg(long, group = "view")]
    check: bool,
    /// Say what one decision means, by its number or its id
    #[arg(long, value_name = "ENTRY", group = "view")]
    explain: Option<String>,
    /// Print the whole, signed envelope of one decision, or of all that the filters let through
    #[arg(long, value_name = "ENTRY", group = "view", conflicts_with = "json")]
    export: Option<Option<String>>,
    /// Show which verdicts these rules would change, and which cannot be told from the recorded facts
    #[arg(long, value_name = "RULES", group = "view")]
    against: Option<PathBuf>,
    /// Print a JSON object a line: each decision, and then the result of the check
    #[arg(long)]
    json: bool,
}

enum View {
    List,
    Check,
    Explain,
    Export,
    Against { rules: Box<Rules>, tally: Tally },
}

/// What other rules make of the decisions so far.
#[derive(Default)]
struct Tally {
    same: usize,
    changed: usize,
    untold: usize,
}

pub(super) fn run(args: Args) -> u8 {
    let (error, status) = match show(&args) {
        Ok(Checked::Sound(status)) => return status,
        Ok(Checked::Rejected(rejection)) => (rejection, ALTERED),
        Err(error) => (error, console::BAD_INPUT),
    };
    console::error(&error);
    let text = match status == ALTERED && args.export.is_none() {
        true => console::headline(false, "REJECTED", "This is not the log that was written."),
        false => String::new(),
    };
    console::finish(args.json, &CheckedLog::failure_json(&error), &text, status)
}

fn show(args: &Args) -> Result<Checked<u8>> {
    let mut view = args.view()?;
    let mut stdout = BufWriter::new(anstream::stdout());
    let entry = args.explain.clone().or(args.export.clone().flatten());
    let checked = read_log(&LogOptions { entry, ..args.options.clone() }, |decision, envelope| {
        let text = view.render(decision, envelope, args.json)?;
        printed(stdout.write_all(text.as_bytes()))
    });
    printed(stdout.flush())?;
    let shown = checked?.into_result().map(|checked| {
        checked.warnings.iter().for_each(|warning| console::warning(warning));
        let (mut json, mut text) = (checked.json(), summary(&checked, args));
        match view {
            View::Export | View::Explain => text.clear(),
            View::Against { tally: Tally { same, changed, untold }, .. } => {
                json = json.with("same", same).with("changed", changed).with("untold", untold);
                let [all, same] = [counted(same + changed + untold, "decision"), grouped(same)];
                let [changed, untold] = [changed, untold].map(grouped);
                text = format!("Of {all}, {changed} would change, {same} would not, and {untold} cannot be told.\n");
            }
            View::List | View::Check => {}
        }
        console::finish(args.json, &json, &text, 0)
    });
    Ok(shown.into())
}

impl Args {
    fn view(&self) -> Result<View> {
        Ok(match &self.against {
            Some(rules) => {
                View::Against { rules: Box::new(Rules::load(rules)?), tally: Tally::default() }
            }
            None if self.check => View::Check,
            None if self.explain.is_some() => View::Explain,
            None if self.export.is_some() => View::Export,
            None => View::List,
        })
    }
}

impl View {
    fn render(
        &mut self,
        decision: &LoggedDecision,
        envelope: &Envelope,
        as_json: bool,
    ) -> Result<String> {
        let (json, text) = match self {
            Self::Check => return Ok(String::new()),
            Self::Export => return envelope.to_line(),
            Self::Explain => {
                let mut explanation = explain(envelope.ir());
                explanation.details.push(("hash".to_owned(), decision.hash()));
                if decision.is_dry_run() {
                    explanation
                        .details
                        .push(("dry run".to_owned(), "nothing was blocked".to_owned()));
                }
                (brief(decision).with("explanation", &explanation), explained(&explanation))
            }
            Self::List => {
                let reason = explain(envelope.ir()).reasons.into_iter().next().unwrap_or_default();
                let (word, remark) = match decision.results().and_then(<[_]>::first) {
                    Some(result) if result.success => ("ran", ""),
                    Some(result) => ("failed", result.error.as_deref().unwrap_or_default()),
                    None if decision.verdict() == Verdict::Allow => (word(Verdict::Allow), ""),
                    None => (word(decision.verdict()), reason.as_str()),
                };
                let json =
                    brief(decision).with("reason", &reason).with("results", decision.results());
                (json, line(decision, word, remark))
            }
            Self::Against { .. } if decision.results().is_some() => return Ok(String::new()),
            Self::Against { rules, tally } => {
                let found = decision.under(rules)?;
                let (after, remark) = match found.after {
                    Some(after) if after == found.before => {
                        tally.same += 1;
                        return Ok(String::new());
                    }
                    Some(after) => {
                        tally.changed += 1;
                        (word(after), found.reason.clone().unwrap_or_default())
                    }
                    None => {
                        tally.untold += 1;
                        ("?", format!("It did not record {}.", listed(&found.unrecorded)))
                    }
                };
                let json =
                    (brief(decision).with("before", found.before).with("after", found.after))
                        .with("reason", &found.reason)
                        .with("unrecorded", &found.unrecorded);
                (json, line(decision, &format!("{} → {after}", word(found.before)), &remark))
            }
        };
        Ok(if as_json { format!("{json}\n") } else { text })
    }
}

fn brief(decision: &LoggedDecision) -> Json {
    (Json::default().with("number", decision.number()).with("hash", decision.hash()))
        .with("time", decision.time())
        .with("actor", decision.actor())
        .with("tool", decision.action())
        .with("verdict", decision.verdict())
        .with("facts", decision.facts())
        .with("dry_run", decision.is_dry_run())
}

fn line(decision: &LoggedDecision, word: &str, remark: &str) -> String {
    let (number, id, time) = (decision.number(), decision.hash(), decision.time());
    let (actor, tool) = (printable(decision.actor()), printable(decision.action()));
    let dry = if decision.is_dry_run() { " (dry run)" } else { "" };
    let line = format!(
        "{number:>4}  {id:.12}  {time:.19}Z  {word:7}{dry}  {actor}  {tool}{}  {}",
        printable(&gist(decision)),
        printable(remark)
    );
    format!("{}\n", line.trim_end())
}

/// The texts that the rules read, but for those that a hook gives with every call.
fn gist(decision: &LoggedDecision) -> String {
    let is_usual = |name: &str| {
        ["facts.cwd", "facts.workspace", "facts.gate_files"].iter().any(|it| name.contains(it))
    };
    let values =
        decision.facts().iter().filter(|(name, _)| !is_usual(name)).flat_map(|(_, value)| {
            match value {
                Value::Array(items) => items.as_slice(),
                one => std::slice::from_ref(one),
            }
        });
    let texts = values.filter_map(Value::as_str).filter(|text| *text != ".");
    texts.take(3).map(|text| format!(" {}", quoted(text))).collect()
}

fn summary(checked: &CheckedLog, args: &Args) -> String {
    let [entries, replayed] = [checked.entries, checked.selected].map(|it| it as usize);
    let Some(head) = checked.head else {
        return console::toned_headline(console::Tone::Unsure, "EMPTY", "The log has no entry.");
    };
    let headline = format!(
        "The chain of {} holds, and {} replayed.",
        counted(entries, "line"),
        counted(replayed, "decision")
    );
    let signer =
        |signer: &Digest| ("signer", signer_shown(*signer, !args.options.signer.is_empty()));
    let mut facts: Vec<_> = checked.signers.iter().map(signer).collect();
    facts.push(("head", head.to_string()));
    facts.push((
        "",
        "A cut-off tail shows only against a head that was kept elsewhere: pass it as `--head`."
            .to_owned(),
    ));
    console::headline(true, "INTACT", &headline) + &console::facts(&facts)
}
