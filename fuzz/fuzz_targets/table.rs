//! The readers of users' tables, as data and as results. An input's first byte chooses the file's name.
#![no_main]

use pairproof_import::{DataFiles, DataOptions, DataSet, Needs, Results, Scores, Table, TableFile};

const NAMES: [&str; 4] = ["rows.csv", "rows.jsonl", "rows.txt", "rows"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((which, bytes)) = bytes.split_first() else { return };
    let (name, options) = (NAMES[usize::from(*which) % NAMES.len()], DataOptions::default());
    let file = TableFile::new(name, bytes.to_vec());
    if let Ok(table) = Table::parse(&file, &Results::table_options(&options)) {
        drop(Results::new(&table, &options, Scores::Any, &[]));
    }
    let files = DataFiles::of_one(file);
    drop(DataSet::read(&files, None, &options, Needs::default(), 1000));
});
