//! The flags that carry out the remedies of the crates below.

use pairproof_canon::{ColumnRole, Error, Remedy};

/// Gives an error the hint for its remedy. Every public call that can get one passes its errors here.
pub(crate) fn spell(error: Error) -> Error {
    error.spell_remedies(hint)
}

fn hint(remedy: Remedy) -> String {
    match remedy {
        Remedy::CheckColumn(role) => format!("check `{}`", flag(role)),
        Remedy::ChooseColumn(role) => format!("choose one with `{}`", flag(role)),
        Remedy::NameColumnOrTemplate(role) => {
            let template = if role == ColumnRole::Input { "--prompt" } else { "--target" };
            format!("name one with `{}`, or write a template with `{template}`", flag(role))
        }
        Remedy::NameIds => "start the file with a header such as `id,score`, or name a column with `--id-field`".into(),
        Remedy::MakeIdsUnique => "ids pair the two sides' results: make them unique, or use `--id-field`".into(),
        Remedy::SeparateRows(column) => format!(
            "rows with one id are repeats of one record: make ids unique, name others with `--id-field`, or keep one `{column}` in each file"
        ),
        Remedy::NameAnswers => "name them with `--output-field` and `--expected-field`, or choose a column of scores with `--metric`".into(),
        Remedy::ChooseSharedScores => "both files need the scores under one name, which `--metric` chooses".into(),
        Remedy::ChooseScores => "choose with `--metric`, which may be repeated".into(),
        Remedy::ChooseScoresOrOutputs(scores) => format!("choose with `--metric {scores}` or `--metric exact_match`"),
        Remedy::ChooseScoresOrNameAnswers { scores, output, expected } => format!(
            "to score the answers, pass `--output-field {output} --expected-field {expected} --metric exact_match`; to take a column as it is, `--metric {scores}`"
        ),
        Remedy::ChooseScoresOrLayout(scores) => format!(
            "each side's file needs `id,score`, or `id,output,expected`; `--metric {scores}` takes a column as it is"
        ),
        Remedy::NameAnswerFormat([one, other]) => format!("say which with `--answer-format {one}` or `--answer-format {other}`"),
        Remedy::CheckEncoding => "`--encoding` takes a name such as windows-1252, shift_jis or utf-16le".into(),
        Remedy::NameEncoding => "save the file as UTF-8, or name its encoding, as in `--encoding utf-16le`".into(),
        Remedy::NameDecimalMark => "say what marks a fraction with `--decimal point` or `--decimal comma`, and use it in every score".into(),
        Remedy::CheckTask => "check `--task`".into(),
        Remedy::ChooseProviders => "choose with `--baseline-provider` and `--subject-provider`".into(),
        Remedy::LeaveProviderOpen => "without `--provider`, one that does is chosen".into(),
        Remedy::InstallPackages(command) => format!("run `{command}`, or name another interpreter with `--python`"),
        Remedy::AllowReading => "a script needs a `#!` line; name an interpreter or libraries outside /usr with `--allow-read`".into(),
        Remedy::ChooseGeneratedMetric => "choose a metric of generated answers, such as `--metric normalized_match`".into(),
        Remedy::CheckImages => "`--image-field` names the column of the images".into(),
        Remedy::RaiseTimeout => "if the model is just that slow, raise `--timeout`".into(),
        Remedy::AllowDraws(draws) => format!("pass `--max-bootstrap-draws {draws}` to allow the work"),
        Remedy::AllowScorer(digest) => format!(
            "if you trust it, pass `--allow-scorer FILE` with the file whose SHA-256 is {}", digest.hex()
        ),
        Remedy::SignEvidence => "this pack was made with `--unsigned`: evaluate it again with `--signing-key`".into(),
        Remedy::NameApprover(rules) => format!(
            "decide again under rules that do, as `pairproof decision rules {rules} --approver NAME=PUBLIC_KEY` prints them"
        ),
        Remedy::AnchorRequest => "pass `--expected-request-digest`".into(),
        Remedy::AllowFirstReport => "ask for new evidence, or pass `--allow-report-v1` to replay it all the same".into(),
    }
}

fn flag(role: ColumnRole) -> &'static str {
    match role {
        ColumnRole::Id => "--id-field",
        ColumnRole::Input => "--input-field",
        ColumnRole::Expected => "--expected-field",
        ColumnRole::Output => "--output-field",
        ColumnRole::Image => "--image-field",
        ColumnRole::Choices => "--choices-field",
        ColumnRole::Text => "--text-field",
    }
}
