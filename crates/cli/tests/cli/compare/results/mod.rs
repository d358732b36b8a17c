//! `compare` on other tools' results.

mod further_columns;
mod groups;
mod hidden_losses;
pub(crate) mod logs;
mod meanings;
mod misleading_logs;
mod misread_files;
mod other_tools;
mod tables;
