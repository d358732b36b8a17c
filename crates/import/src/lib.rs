//! Users' files to records. These files are read as people really save them, unlike wire files,
//! and the text of a prompt or an answer is never altered.

mod data;
mod decode;
mod delimited;
mod number;
mod results;
mod table;
mod template;

pub use data::{DataOptions, DataSet, Example};
pub use results::{Item, Results};
pub use table::Table;
pub use template::unescape;
