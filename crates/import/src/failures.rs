//! The columns of a table that say whether a row's request failed, or its answer was cut off.

use crate::number::Decimal;
use crate::row::Row;
use crate::spelling::loose;
use crate::table::Table;

/// Columns in which any text is an error.
const ERRORS: [&str; 15] = [
    "api_error",
    "err",
    "error",
    "error_message",
    "error_msg",
    "eval_error",
    "exception",
    "generation_error",
    "grader_error",
    "http_error",
    "inference_error",
    "judge_error",
    "request_error",
    "scoring_error",
    "traceback",
];
/// A column with one of these words says how a request ended, or only what kind of mistake was made.
const STATUS_WORDS: [&str; 6] = ["error", "errors", "exception", "http", "status", "truncated"];
/// The columns that say why an answer ended.
const REASONS: [&str; 2] = ["finish_reason", "stop_reason"];
/// How a status column tells of a failure, in lower case and without spaces or signs.
const FAILURES: [&str; 10] = [
    "apierror",
    "connectionerror",
    "contentfilter",
    "http4",
    "http5",
    "overloaded",
    "ratelimit",
    "servererror",
    "serviceunavailable",
    "toomanyrequests",
];

#[derive(Default)]
pub(crate) struct Failures<'a> {
    pub(crate) errors: Vec<&'a str>,
    /// Each status column, and whether it reports tests, where a timeout is a wrong answer.
    statuses: Vec<(&'a str, bool)>,
}

impl<'a> Failures<'a> {
    pub(crate) fn of(table: &'a Table) -> Self {
        if table.columns().count() <= 2 {
            return Self::default();
        }
        let errors = table.find(&ERRORS);
        let is_status = |column: &&str| {
            let name = loose(column);
            REASONS.contains(&&*name) || name.split('_').any(|word| STATUS_WORDS.contains(&word))
        };
        let tells_of_tests = |column| {
            let mut cells = table.rows.iter().filter_map(|row| row.text(column));
            cells.any(|cell| loose(&cell).starts_with("pass"))
        };
        let statuses = table.columns().filter(is_status).filter(|it| !errors.contains(it));
        Self { statuses: statuses.map(|it| (it, tells_of_tests(it))).collect(), errors }
    }

    /// Passes over the columns that hold the scores.
    pub(crate) fn without(&mut self, scores: &[&str]) {
        self.errors.retain(|column| !scores.contains(column));
        self.statuses.retain(|(column, _)| !scores.contains(column));
    }

    /// Why the row has no result.
    pub(crate) fn error(&self, row: &Row) -> Option<String> {
        let stated = self.errors.iter().find_map(|it| row.text(it).filter(|text| is_error(text)));
        stated.map(|text| text.into_owned()).or_else(|| {
            self.statuses.iter().find_map(|(column, is_of_tests)| {
                let status = row.text(column).filter(|it| is_failure(column, it, *is_of_tests))?;
                Some(format!("its `{column}` is `{status}`"))
            })
        })
    }

    /// Whether a column says only whether answers were cut off, or what failed.
    pub(crate) fn reads(&self, column: &str) -> bool {
        self.errors.contains(&column)
            || ["finish_reason", "stop_reason", "truncated"].contains(&&*loose(column))
    }

    pub(crate) fn is_cut_off(&self, row: &Row) -> bool {
        self.statuses.iter().any(|(column, _)| {
            let word = loose(&row.text(column).unwrap_or_default());
            match &*loose(column) {
                "truncated" => matches!(Decimal::Point.score(&word), Ok(Some(1.0))),
                _ => ["length", "max_tokens"].contains(&&*word),
            }
        })
    }
}

/// Whether a script wrote its request's failure where the answer belongs.
pub(crate) fn stands_for_an_answer(output: &str) -> bool {
    let start: String = output.chars().filter(|it| it.is_alphanumeric()).take(80).collect();
    let start = start.to_lowercase();
    let mut causes = FAILURES.iter().chain(&["timeout", "timedout"]);
    let Some(rest) = start.strip_prefix("error") else { return false };
    let code = rest.trim_start_matches("code").trim_start_matches("status").get(..3);
    let has_code = code.is_some_and(|it| it.parse().is_ok_and(|it: u16| (400..600).contains(&it)));
    has_code || causes.any(|cause| start.contains(cause))
}

fn is_error(text: &str) -> bool {
    // A whole number is a flag or a status code.
    let is_code = |score: f64| score != 0.0 && score.fract() == 0.0;
    loose(text) == "error" || Decimal::Point.score(text).map_or(true, |it| it.is_some_and(is_code))
}

fn is_failure(column: &str, status: &str, is_of_tests: bool) -> bool {
    let letters: String = status.to_lowercase().chars().filter(|it| it.is_alphanumeric()).collect();
    let is_code = status.trim().parse().is_ok_and(|code: f64| (400.0..600.0).contains(&code));
    let is_late = ["timeout", "timedout"].iter().any(|it| letters.contains(it));
    letters.starts_with("error")
        || FAILURES.iter().any(|failure| letters.contains(failure))
        || (is_code && ["status", "code"].iter().any(|word| loose(column).contains(word)))
        || (is_late && !is_of_tests)
}
