//! `pairproof suites`

use pairproof_engine::{Json, shipped_suite, shipped_suites};

use crate::console;

const RESULT: &str = "pairproof/suites-v1";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print this one as a file, to edit and pass to `compare --suite`
    name: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> u8 {
    let (suites, text) = match args.name.as_deref().map(shipped_suite) {
        Some(Ok(suite)) => (vec![suite.clone()], suite.text),
        Some(Err(error)) => {
            return console::fail(args.json, &Json::failure(RESULT, &error), &error);
        }
        None => {
            let all = shipped_suites();
            let lines =
                all.iter().map(|it| format!("{:14} {}\n", it.name, it.description)).collect();
            (all, lines)
        }
    };
    console::finish(args.json, &Json::new(RESULT, true).with("suites", suites), &text, 0)
}
