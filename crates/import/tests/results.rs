//! Reading tables of scores as people save them.
#![cfg(test)]

use pairproof_canon::Result;
use pairproof_import::{DataOptions, Repeat, Results, Scores, Table, TableFile};

const CLEAN: &str = "id,score\né,0.5\n2,1\n3,0\n4,\n";

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<(String, Option<f64>)>> {
    let options = DataOptions::default();
    let table = Table::parse(
        &TableFile::new("s", bytes.as_ref().to_vec()),
        &Results::table_options(&options),
    )?;
    let items = Results::new(&table, &options, Scores::Any, &[])?.items.into_iter();
    let mean = |repeats: &[Repeat]| {
        let scores = repeats
            .iter()
            .map(|it| it.score(0).filter(|score| it.error.is_none() && score.is_finite()));
        Some(scores.sum::<Option<f64>>()? / repeats.len() as f64)
    };
    Ok(items.map(|item| (item.id, mean(&item.repeats))).collect())
}

#[test]
fn a_resaved_table_gives_the_same_scores() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 18] = [
        CLEAN.into(),
        format!("\u{feff}{}\x1a", CLEAN.replace('\n', "\r\n,\r\n\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        utf16(&format!("\u{feff}{}", CLEAN.replace(',', "\t"))),
        b"id,score\n\xe9,0.5\n2,1\n3,0\n4,".into(),
        format!("sep=;\n{}", CLEAN.replace(',', ";").replace('.', ",")).into(),
        format!("[Run 7] Results, by \"model\"\n\n# a note\n{CLEAN}").into(),
        " ID , Score \n é , 50 %\n2,TRUE\n3,no\n4,NaN".into(),
        "\"id\",\"f1\"\n\"é\",\"0,500\"\n\"2\",\"1,000\"\n\"3\",\"-0\"\n\"4\",\"#N/A\"".into(),
        ",id,model,f1,\n0,é,big,5e-1,\n1,2,big,1.,\n2,3,big,.0,\n3,4,big,,".into(),
        "id,score\né,0\n2,1\nid,score\né,1\n3,0\n4,1\n4,".into(),
        "id|score|error\né|.5|\n2|1|none\n3|0|false\n4|0|timeout".into(),
        r#"{"id":{"0":"é","1":2,"2":3,"10":4},"score":{"0":0.5,"1":1,"2":0,"10":null}}"#.into(),
        "{\n\"id\":[\"é\",2,3,4],\n\"score\":[0.5,1,0,NaN]\n}".into(),
        r#"{"0":{"id":"é","f1":0.5},"1":{"id":2,"f1":1},"2":{"id":3,"f1":0},"3":{"id":4}}"#.into(),
        r#"[{"id":"é","f1":0.5,"output":"\ud835"},{"id":2,"f1":1},{"id":3,"f1":0},{"id":4,"f1":NaN}]"#.into(),
        r#"[{"id":"é","score":0.5},{"id":2,"score":true},{"id":3,"score":"0"},{"id":4,"score":null}]"#.into(),
        "{\"doc_id\":\"é\",\"acc\":0.5}\n{\"doc_id\":2,\"acc\":1}\n{\"doc_id\":3,\"acc\":0}\n{\"doc_id\":4}".into(),
    ];
    let expected = [("é", Some(0.5)), ("2", Some(1.0)), ("3", Some(0.0)), ("4", None)];
    for bytes in variants {
        assert_eq!(
            read(&bytes),
            Ok(expected.map(|(id, score)| (id.to_owned(), score)).into()),
            "{}",
            bytes.escape_ascii()
        );
    }
}

#[test]
fn what_is_wrong_or_ambiguous_is_named() {
    for (text, message) in [
        ("id,score\n", "s: there are no records"),
        (
            "1,0.5\n2,1\n",
            "s: there is no column `id` to pair the sides by; the columns are `0.5`, `1`",
        ),
        ("id,f1,em\n1,1,0\n", "s: the columns `em`, `f1` could each hold the scores"),
        ("id,score,score\n1,1,0\n", "s: line 1: two columns are named `score`"),
        ("id,score\r\r1,0,5\r", "s: line 3: it has 3 cells, and the header 2"),
        (
            "id;score\n1;1,234\n",
            "s: line 2: column `score`: `1,234` has a `,`, which could mark a fraction or thousands",
        ),
        (
            "id;score\n1;0,5\n2;1.000\n",
            "s: line 3: column `score`: `1.000` has a `.`, which could mark a fraction or thousands",
        ),
        ("id,score\n\"a\r\nb\",1\r\n2,inf\r\n", "s: line 4: column `score`: `inf` is not a score"),
        ("id,score\n1,1\n,0.5\n", "s: line 3: it has no id"),
        (
            "id,score\n1,1\nAverage:,1\n",
            "s: line 3: `Average:` looks like a summary of the rows above it",
        ),
        ("id,score\n1,1\nExported today\n", "s: line 3: it holds only `Exported today`"),
        (
            "id,score\n1,\"1\n2,0\n",
            "s: line 2: the quote that opens `\"1\n2,0` does not close at the end of a cell",
        ),
        (
            "id\toutput\tscore\n1\t\"No\" he said\t1\n",
            "s: line 2: the quote that opens `\"No\" he said\t1` does not close at the end of a cell",
        ),
        (
            "id,prompt,score\n1,a,1\n1,b,1\n",
            "s: line 3: the id `1` has another prompt, expected answer, slice or cluster than on line 2",
        ),
        (
            "id,label,prediction\n1,1,0\n",
            "s: there is no column of scores; the columns are `id`, `label`, `prediction`",
        ),
        (
            "task,id,acc\na,1,1\nb,1,0\n",
            "s: line 3: the id `1` is also on line 2, with another `task`",
        ),
        ("id,score\n1,105%\n", "s: line 2: column `score`: `105%` is not from 0% to 100%"),
        (
            "{\"runs\": {\"a\": [1]},\n\"n\": 1}",
            "s: this is valid JSON of an unknown layout: one object with the keys `n`, `runs`",
        ),
        (
            "[{\"id\": 1}, 2]",
            "s: this is valid JSON of an unknown layout: item 2 is a number, and no object",
        ),
        ("i\0d\0,\0", "s: line 1: the text is not UTF-8"),
        (
            "PK\x03\x04",
            "s: this .xlsx workbook cannot be read: invalid Zip archive: Could not find EOCD",
        ),
    ] {
        assert_eq!(read(text).unwrap_err().message(), message);
    }
}
#[test]
fn ids_that_a_data_frame_made_floats_are_whole_numbers_again() {
    let ids = |text| Vec::from_iter(read(text).unwrap().into_iter().map(|(id, _)| id));
    assert_eq!(ids("id,score\n1.0,1\n20.0,0\n"), ["1", "20"]);
    assert_eq!(ids("id,score\n1.0,1\n1.1,0\n"), ["1.0", "1.1"]);
}
