//! Users' files to records. These files are read as people really save them, unlike wire files,
//! and the text of a prompt or an answer is never altered.

mod data;
mod decode;
mod delimited;
mod items;
mod logs;
mod number;
mod results;
mod table;
mod template;
mod text;

pub use data::{DataOptions, DataSet, Example};
pub use items::{Column, Item, MAX_ROWS, Repeat, Results, Wanted};
pub use logs::{Choice, LogOptions, Logs};
pub use results::Scores;
pub use table::Table;
pub use template::unescape;
pub use text::Text;
