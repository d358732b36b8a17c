//! Fixes that take a change to the caller's options. How an option is spelled is the engine's business.

use crate::Digest;

/// What the caller can change to get past an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Correct the name that was given for this column.
    CheckColumn(ColumnRole),
    /// Choose among several columns that could be this one.
    ChooseColumn(ColumnRole),
    /// Name this column, or write a template in its place.
    NameColumnOrTemplate(ColumnRole),
    /// Add a header, or name the column of the ids.
    NameIds,
    /// Make the ids of a data set unique.
    MakeIdsUnique,
    /// Keep apart rows that share an id, and differ in this column.
    SeparateRows(String),
    /// Name the columns of the outputs and of the expected answers.
    NameAnswers,
    /// Choose a column of scores that both files have.
    ChooseSharedScores,
    /// Choose among several columns of scores.
    ChooseScores,
    /// Take this column as the scores, or have the outputs scored.
    ChooseScoresOrOutputs(String),
    /// The same, where the outputs and the expected answers have unusual names.
    ChooseScoresOrNameAnswers {
        /// What might be the scores.
        scores: String,
        /// What looks like the outputs.
        output: String,
        /// What looks like the expected answers.
        expected: String,
    },
    /// Take this column as the scores, or write the file in a known layout.
    ChooseScoresOrLayout(String),
    /// Say in which of these two formats the right choice is given.
    NameAnswerFormat([&'static str; 2]),
    /// Name an encoding that exists.
    CheckEncoding,
    /// Name the file's encoding.
    NameEncoding,
    /// Say what marks a fraction.
    NameDecimalMark,
    /// Name a task that the logs have.
    CheckTask,
    /// Choose two of a log's providers.
    ChooseProviders,
    /// Let the provider be chosen by the model.
    LeaveProviderOpen,
    /// Run this command to install a provider's packages, or name another interpreter.
    InstallPackages(&'static str),
    /// Let a program read its interpreter and libraries.
    AllowReading,
    /// Choose a metric that needs no likelihoods.
    ChooseGeneratedMetric,
    /// Allow a worker more time.
    RaiseTimeout,
    /// Allow so many resampling draws.
    AllowDraws(u64),
    /// Authorize the scorer that has this digest.
    AllowScorer(Digest),
    /// Give an anchor for the request.
    AnchorRequest,
    /// Allow a report of version 1.
    AllowFirstReport,
    /// Name the column of the images, or leave it out.
    CheckImages,
    /// Evaluate again, and sign.
    SignEvidence,
    /// Add an approver to the shipped rules of this name.
    NameApprover(&'static str),
}

/// What a column of a table is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnRole {
    /// The records' ids.
    Id,
    /// The prompts.
    Input,
    /// The expected texts.
    Expected,
    /// The model's answers.
    Output,
    /// The images' paths.
    Image,
    /// The choices of a question.
    Choices,
    /// Plain text.
    Text,
}
