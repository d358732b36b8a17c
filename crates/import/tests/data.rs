//! Reading data sets as people save them.
#![cfg(test)]

use pairproof_canon::Result;
use pairproof_import::{DataFiles, DataOptions, DataSet, Needs, TableFile, unescape};

const CLEAN: &str = "{\"id\":1,\"question\":\" é\\r\\n\",\"answer\":4}\n{\"id\":\"b\",\"question\":\"q\",\"answer\":\" a \"}\n";

fn read(bytes: &[u8], change: impl Fn(&mut DataOptions)) -> Result<Vec<[String; 3]>> {
    let mut options = DataOptions::default();
    change(&mut options);
    let files = DataFiles::of_one(TableFile::new("data", bytes.to_vec()));
    let data = DataSet::read(&files, None, &options, Needs::default(), 100)?;
    Ok(data.records.into_iter().map(|it| [it.id, it.prompt, it.expected]).collect())
}

#[test]
fn a_resaved_file_gives_the_same_text() {
    let utf16 = |unit: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(unit).collect();
    let variants: [Vec<u8>; 10] = [
        "id,question,answer\n1,\" é\r\n\",4\nb,q, a \n".into(),
        b"My quiz\r\nID;Question;Answer\r\n1;\" \xe9\r\n\";4\r\nb;q;\" a \"".into(),
        CLEAN.into(),
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace("question", " Question").replace("\"id\"", "\"ID\"").into(),
        format!("[\n{}]", CLEAN.replacen('\n', ",\n", 1)).into(),
        utf16(u16::to_le_bytes, &format!("\u{feff}{CLEAN}")),
        utf16(u16::to_be_bytes, &format!("\u{feff}{CLEAN}")),
    ];
    for bytes in variants {
        assert_eq!(read(&bytes, |_| ()).unwrap(), [["1", " é\r\n", "4"], ["b", "q", " a "]]);
    }
}

#[test]
fn templates_shots_and_limits() {
    let rows = b"{\"q\":\"a\"}\n{\"q\":\"{q}\"}\n{\"q\":\"c\"}";
    let records = read(rows, |options| {
        options.prompt = Some(unescape(r"{{{q}}}\n\\n"));
        options.target = Some(" {q}".into());
        (options.shots, options.limit) = (1, Some(1));
    });
    assert_eq!(records.unwrap(), [["record/00000001", "{{q}}\n\\n", " {q}"]]);
}

#[test]
fn what_is_wrong_or_ambiguous_is_named() {
    for (text, message) in [
        ("", "data: there are no records"),
        (
            "{\"prompt\":\"a\",\"input\":\"b\"}",
            "data: the columns `input`, `prompt` could each be meant",
        ),
        (
            "{\"body\":\"a\"}",
            "data: there is no column `prompt`, `question` or `input`; the columns are `body`",
        ),
        (
            &format!("{CLEAN}\n{{\"id\":3,\"question\":\"q\"}}"),
            "data: line 4: the column `answer` is missing",
        ),
        (&CLEAN.replace("\"b\"", "\"1\""), "data: line 2: duplicate id `1`, first used on line 1"),
        (
            &CLEAN.replace(":4", ":{}"),
            "data: line 1: the column `answer` holds an object, not text",
        ),
        (
            &CLEAN.replace(":4", ":4.50"),
            "data: line 1: the column `answer` holds the number 4.5, whose spelling is not kept",
        ),
        (&format!("{CLEAN}id,answer"), "data: line 3, column 1: expected a JSON value, found `i`"),
    ] {
        assert_eq!(read(text.as_bytes(), |_| ()).unwrap_err().message(), message);
    }
    assert_eq!(
        read(b"{\"a\":1}\n\xe9", |_| ()).unwrap_err().message(),
        "data: line 2: the text is not UTF-8"
    );
}
