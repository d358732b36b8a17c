//! `pairproof decision`

mod log;
pub(super) mod shown;
mod test;

use std::io::Write;
use std::path::PathBuf;

use pairproof_canon::text::{counted, listed};
use pairproof_canon::{Checked, Context, Digest, ensure};
use pairproof_engine::decision::{self, Record, Verdict};
use pairproof_engine::{self as engine, CheckOptions, ConfirmOptions, Json, MakeOptions, Result};

use self::shown::{ALTERED, explained, grounds, signer_shown};
use crate::console::{self, word};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Decide on an action, and print the envelope. Exits with 0 only on allow
    Make(MakeOptions),
    /// As an approver, sign one pending decision
    Confirm(Confirm),
    /// Make a decision again from its record alone, and compare every byte
    Replay {
        #[command(flatten)]
        stored: Stored,
        /// Demand that it was made under these rules: a file, or the name of shipped rules
        #[arg(long, value_name = "FILE")]
        rules: Option<PathBuf>,
    },
    /// Check that an envelope, or an export of the reference, is valid and unaltered
    Check(Stored),
    /// Say what a decision means
    Explain(Stored),
    /// Print a decision's signals, as JSON
    Signals {
        #[command(flatten)]
        stored: Stored,
        /// Who the signals are from; empty for `unknown`
        #[arg(long, value_name = "NAME", default_value = "arvis")]
        origin: String,
    },
    /// Normalize, validate and hash an IR, and print the envelope
    Seal {
        /// The IR as JSON, or - for standard input
        file: PathBuf,
        /// Sign the envelope with this private key
        #[arg(long, value_name = "FILE")]
        signing_key: Option<PathBuf>,
    },
    /// Try rules on a table of cases, and name the rules that no case reached
    Test(test::Args),
    /// List, explain and export the decisions in a log, and check its chain
    Log(log::Args),
    /// Print shipped rules, as a start for your own
    Rules {
        /// Which
        #[arg(value_parser = ["coding", "release", "tools", "risk"])]
        name: String,
        /// Name an approver, with their public key's file or its fingerprint; may be repeated
        #[arg(long, value_name = "NAME=KEY")]
        approver: Vec<String>,
    },
}

#[derive(Debug, clap::Args)]
pub(crate) struct Confirm {
    #[command(flatten)]
    options: ConfirmOptions,
    /// Show what is to be confirmed, and sign only if you then type yes
    #[arg(long)]
    ask: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Stored {
    /// The decision, or - for standard input
    file: PathBuf,
    /// Demand that this key signed it: a public key's file, or its fingerprint
    #[arg(long, value_name = "PUBLIC_KEY")]
    signer: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(command: Command) -> u8 {
    let outcome = match command {
        Command::Make(args) => make(args),
        Command::Confirm(args) => confirm(args),
        Command::Test(args) => return test::run(args),
        Command::Log(args) => return log::run(args),
        Command::Replay { stored, rules } => return check(stored, true, rules),
        Command::Check(stored) => return check(stored, false, None),
        Command::Explain(stored) => {
            return show(stored, |record| {
                let explanation = decision::explain(record.ir());
                (
                    Json::new("pairproof/decision-explain-v1", true)
                        .with("explanation", &explanation),
                    explained(&explanation),
                )
            });
        }
        Command::Signals { stored, origin } => {
            return show(Stored { json: true, ..stored }, |record| {
                let signals =
                    decision::signals(record.ir(), Some(&*origin).filter(|it| !it.is_empty()));
                (
                    Json::new("pairproof/decision-signals-v1", true).with("signals", signals),
                    String::new(),
                )
            });
        }
        Command::Seal { file, signing_key } => engine::seal(&file, signing_key.as_deref())
            .and_then(|(envelope, dropped)| {
                if !dropped.is_empty() {
                    console::warning(&format!(
                        "Version 1.0 has no such fields, so these are dropped: {}.",
                        listed(dropped)
                    ));
                }
                print(&envelope.to_line()?)
            }),
        Command::Rules { name, approver } => {
            engine::shipped_rules(&name, &approver).and_then(|text| print(&text))
        }
    };
    outcome.unwrap_or_else(|error| console::fail(false, &Json::default(), &error))
}

/// A verdict's exit code.
pub(super) fn status(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Allow => 0,
        Verdict::Abstain => 7,
        Verdict::RequireConfirmation => 8,
    }
}

fn print(text: &str) -> Result<u8> {
    Ok(console::finish(false, &Json::default(), text, 0))
}

fn make(mut options: MakeOptions) -> Result<u8> {
    options.on_wait = Some(super::memory::say_waiting);
    // Unlike a report, a decision that nobody received is a failure, even at a closed pipe.
    let made = engine::make_decisions(&options, |decided| {
        decided.problems.iter().for_each(|problem| console::warning(problem));
        let mut stdout = std::io::stdout().lock();
        let written =
            stdout.write_all(decided.envelope.to_line()?.as_bytes()).and_then(|()| stdout.flush());
        written.within("the decision could not be printed")
    })?;
    Ok(made.strictest.filter(|_| !options.stream).map_or(0, status))
}

fn confirm(args: Confirm) -> Result<u8> {
    let options = &args.options;
    ensure!(
        !args.ask || options.decision != std::path::Path::new("-"),
        "`--ask` reads your answer from standard input, so the decision must be a file"
    );
    let review = |record: &Record| if args.ask { ask(record) } else { Ok(()) };
    let (confirmation, record) = match engine::confirm(options, review)? {
        Checked::Sound(confirmed) => confirmed,
        Checked::Rejected(rejection) => {
            console::error(&rejection);
            return Ok(ALTERED);
        }
    };
    let mut explanation = decision::explain(record.ir());
    if !options.is_in_log() && !explanation.details.iter().any(|(name, _)| name == "command") {
        explanation
            .details
            .push(("command".to_owned(), "any, since the decision names none".to_owned()));
    }
    let (ir, expiry) = (record.ir(), confirmation.expires_at());
    let actions = listed(ir.decision.proposed_actions.iter().map(|action| &action.action_id));
    let until = format!("{actions} by `{}` may go ahead once, until {expiry}.", ir.input.actor_id);
    explanation.details.extend(options.out.as_deref().map(|out| ("written".to_owned(), word(out))));
    explanation.details.extend(options.reason.clone().map(|reason| ("reason".to_owned(), reason)));
    let summary = console::headline(true, "CONFIRMED", &until) + &grounds(&explanation);
    if options.out.is_some() || options.is_in_log() {
        return print(&summary);
    }
    console::message(summary.trim_end());
    print(&confirmation.to_line()?)
}

/// Shows a pending decision, and fails unless the approver then agrees.
fn ask(record: &Record) -> Result<()> {
    let shown = explained(&decision::explain(record.ir()));
    console::message(&format!("{shown}Type yes to confirm it:"));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).within("standard input")?;
    ensure!(["y", "yes"].contains(&&*answer.trim().to_lowercase()), "it was not confirmed");
    Ok(())
}

impl Stored {
    fn options(&self) -> CheckOptions {
        let mut options = CheckOptions::new(&self.file);
        options.signer.clone_from(&self.signer);
        options
    }

    fn refuse(&self, error: &engine::Error, status: u8) -> u8 {
        console::error(error);
        let text = if status == ALTERED {
            console::headline(false, "REJECTED", "This record proves nothing.")
        } else {
            String::new()
        };
        console::finish(self.json, &CheckOptions::failure_json(error), &text, status)
    }
}

fn check(stored: Stored, replay: bool, rules: Option<PathBuf>) -> u8 {
    let mut options = stored.options();
    (options.replay, options.rules, options.needs_hash) = (replay, rules, true);
    let checked = match engine::check_decisions(&options) {
        Ok(checked) => checked,
        Err(error) => return stored.refuse(&error, console::BAD_INPUT),
    };
    let decisions = match &checked.outcome {
        Ok(decisions) => decisions,
        Err(rejection) => return stored.refuse(rejection, ALTERED),
    };
    decisions
        .iter()
        .flat_map(|decision| &decision.warnings)
        .take(20)
        .for_each(|it| console::warning(it));
    let headline = match replay {
        true => console::headline(
            true,
            "REPLAYED",
            "Every byte follows from the recorded rules and facts.",
        ),
        false => {
            console::headline(true, "INTACT", "The IR is valid, and has the hash that it states.")
        }
    };
    let signer = |signer: Option<Digest>| match signer {
        Some(signer) => signer_shown(signer, stored.signer.is_some()),
        None => "none, so anyone could have written this".to_owned(),
    };
    let facts = match &decisions[..] {
        [only] => vec![
            ("verdict", only.verdict.to_string()),
            ("hash", only.hash.clone()),
            ("signer", signer(only.signer)),
        ],
        several => vec![("checked", counted(several.len(), "decision"))],
    };
    console::finish(stored.json, &checked.json, &(headline + &console::facts(&facts)), 0)
}

/// Shows what follows from a decision that is unaltered.
fn show(stored: Stored, render: impl FnOnce(&Record) -> (Json, String)) -> u8 {
    match engine::check_decisions(&stored.options()).and_then(engine::CheckedDecisions::only) {
        Ok(Checked::Sound(record)) => {
            record.warnings().iter().for_each(|warning| console::warning(warning));
            if let Some(Err(fault)) = record.has_journal().then(|| decision::replay(&record, None))
            {
                console::warning(&format!("Do not believe this record: {fault}"));
            }
            let (json, text) = render(&record);
            console::finish(stored.json, &json, &text, 0)
        }
        Ok(Checked::Rejected(rejection)) => stored.refuse(&rejection, ALTERED),
        Err(error) => stored.refuse(&error, console::BAD_INPUT),
    }
}
