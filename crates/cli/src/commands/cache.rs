//! `pairproof cache`

use std::time::Duration;

use indicatif::{HumanBytes, HumanDuration};
use pairproof_canon::text::{counted, printable};
use pairproof_engine::{CacheFolder, Journal, Journals, Json, Prune};

use crate::console::{self, word};

const RESULT: &str = "pairproof/cache-v1";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    store: CacheFolder,
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Show each journal: the finished records of one model under one set of settings [default]
    List,
    /// Remove journals. Their records are scored again when they are next needed
    Prune {
        /// Only these, each by the start of its id
        #[arg(conflicts_with_all = ["older_than", "all"])]
        ids: Vec<String>,
        /// Remove the journals that no run has used for this long, such as 12h or 7d
        #[arg(long, value_name = "SPAN", default_value = "30d", value_parser = humantime::parse_duration)]
        older_than: Duration,
        /// Every one that is not being written to
        #[arg(long, conflicts_with = "older_than")]
        all: bool,
    },
}

pub(crate) fn run(Args { command, store, json: as_json }: Args) -> u8 {
    let prune = match command {
        Some(Command::Prune { ids, .. }) if !ids.is_empty() => Some(Prune::Named(ids)),
        Some(Command::Prune { older_than, all, .. }) => {
            Some(Prune::Unused(if all { Duration::ZERO } else { older_than }))
        }
        _ => None,
    };
    let outcome = match &prune {
        Some(prune) => pairproof_engine::prune_cache(&store, prune),
        None => pairproof_engine::list_cache(&store),
    };
    match outcome {
        Ok(Journals { folder, journals, busy, .. }) => {
            for journal in &busy {
                console::note(&format!("{:.12} stays: a run is writing to it.", journal.id));
            }
            let size = HumanBytes(journals.iter().map(|journal| journal.bytes).sum());
            let (count, place) = (
                counted(journals.len(), "journal"),
                if prune.is_some() { "removed from" } else { "in" },
            );
            let text = journals.iter().map(line).collect::<String>()
                + &format!("{count} of {size} {place} {}\n", word(&folder));
            let [journals, busy] =
                [journals, busy].map(|all| Vec::from_iter(all.into_iter().map(|it| it.json)));
            let json = Json::new(RESULT, true)
                .with_path("folder", &folder)
                .with("journals", journals)
                .with("busy", busy);
            console::finish(as_json, &json, &text, 0)
        }
        Err(error) => console::fail(as_json, &Json::failure(RESULT, &error), &error),
    }
}

fn line(Journal { id, description, records, bytes, used, .. }: &Journal) -> String {
    let (records, size) = (counted(*records, "record"), HumanBytes(*bytes).to_string());
    let age = format!("{:#} ago", HumanDuration(used.elapsed().unwrap_or_default()));
    format!("{id:.12}  {records:>14}  {size:>10}  {age:>7}  {}\n", printable(description))
}
