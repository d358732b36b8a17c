//! Whatever the reader takes, the writer writes, and that reads back as the same value.
#![no_main]

use pairproof_canon::json::{self, Value};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(value) = json::from_slice::<Value>(bytes) {
        let line = json::to_line(&value).unwrap();
        assert_eq!(json::from_canonical_line::<Value>(&line).unwrap(), value);
        assert_eq!(json::from_slice::<Value>(&json::to_pretty(&value).unwrap()).unwrap(), value);
    }
});
