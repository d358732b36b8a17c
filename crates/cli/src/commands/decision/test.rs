//! `pairproof decision test`

use pairproof_canon::text::{counted, printable, quoted};
use pairproof_engine::{RuleTestOptions, TestedRules, test_rules};

use crate::console;

/// The exit code for a case that does not get what it expects.
const NOT_MET: u8 = 7;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub(crate) struct Args {
    #[command(flatten)]
    options: RuleTestOptions,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

const EXAMPLE: &str = "\
A table:
  host: claude-code    # only if the cases go through a hook
  cases:
    - {tool: Bash, arguments: {command: git status}, expect: allow}
    - {tool: Read, arguments: {file_path: /etc/hosts}, expect: deny, rule: outside-workspace}";

pub(super) fn run(args: Args) -> u8 {
    match test_rules(&args.options) {
        Ok(tested) => {
            let status = if tested.passed() { 0 } else { NOT_MET };
            console::finish(args.json, &tested.json(), &summary(&tested), status)
        }
        Err(error) => console::fail(args.json, &TestedRules::failure_json(&error), &error),
    }
}

fn summary(tested: &TestedRules) -> String {
    let (mut failures, mut failed) = (String::new(), 0);
    for case in &tested.cases {
        let Some(failure) = &case.failure else { continue };
        failed += 1;
        failures += &format!("  {}: {}\n", printable(&case.name), printable(failure));
        failures.extend(case.reasons.iter().map(|it| format!("    - {}\n", printable(it))));
    }
    let all = counted(tested.cases.len(), "case");
    let headline = match failed {
        0 => console::headline(true, "PASSED", &format!("{all} got the expected verdict.")),
        _ => console::headline(
            false,
            "FAILED",
            &format!("{failed} of {all} did not go as expected."),
        ),
    };
    let coverage = match tested.unreached.is_empty() {
        true => "Every rule held in some case.".to_owned(),
        false => format!(
            "No case reached {}.",
            tested.unreached.iter().map(|id| quoted(id)).collect::<Vec<_>>().join(", ")
        ),
    };
    format!("{headline}{failures}  {coverage}\n")
}
