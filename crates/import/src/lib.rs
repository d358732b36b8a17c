//! Users' files to records. These files are read as people really save them, unlike wire files,
//! and the text of a prompt or an answer is never altered.

mod clean;
mod columns;
mod conversation;
mod data;
mod decode;
mod delimited;
mod failures;
mod field;
mod further;
mod group;
mod guarded;
mod items;
mod json_rows;
mod logs;
mod long_form;
mod names;
mod number;
mod parquet_rows;
mod plain_text;
mod private;
mod python;
mod reducer;
mod results;
mod table;
mod template;
mod text;
mod unpack;
mod workbook;

pub use conversation::{Role, Turn};
pub use data::{Candidate, DataFiles, DataOptions, DataSet, Example, Expected, Needs};
pub use further::{Cell, FoundGroups, FurtherColumn, MAX_FURTHER_COLUMNS};
pub use group::Group;
pub use items::{Column, Difference, Item, MAX_ROWS, Repeat, Results, Wanted};
pub use logs::{Choice, LogOptions, Logs};
pub use names::{Meaning, Purpose};
pub use private::{HIDDEN, without_private};
pub use reducer::Reducer;
pub use results::Scores;
pub use table::{FILE_LIMIT, Table, TableOptions};
pub use template::unescape;
pub use text::Text;
pub use unpack::unpacked_name;
