//! Adding up the chunks of a streamed reply to a whole one. A stream that does not finish is no reply.

use std::num::NonZeroUsize;

use serde_json::{Map, Value, json};
use sse_core::{SseDecoder, SseEvent};

/// The keys of a chunk's `delta` whose texts are pieces of one.
const TEXTS: [&str; 4] = ["content", "reasoning", "reasoning_content", "refusal"];
/// The most calls in one reply.
const MOST_CALLS: usize = 1000;

/// A streamed reply, as far as it has come.
#[derive(Debug)]
pub struct Stream {
    decoder: SseDecoder,
    /// The reply's keys other than `choices`, each with its last value.
    reply: Map<String, Value>,
    message: Map<String, Value>,
    calls: Vec<Call>,
    logprobs: Vec<Value>,
    finish_reason: Value,
    chunks: usize,
    /// A chunk that was an error, after which nothing counts.
    failure: Option<Value>,
}

#[derive(Debug, Default)]
struct Call {
    index: Value,
    id: Value,
    name: Value,
    arguments: Value,
}

impl Default for Stream {
    fn default() -> Self {
        Self {
            // The caller limits the whole reply.
            decoder: SseDecoder::with_limit(NonZeroUsize::MAX),
            reply: Map::new(),
            message: Map::new(),
            calls: Vec::new(),
            logprobs: Vec::new(),
            finish_reason: Value::Null,
            chunks: 0,
            failure: None,
        }
    }
}

impl Stream {
    /// Takes the next bytes. An error says how the stream is broken.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), &'static str> {
        while let Some(event) = self.decoder.next(&mut bytes) {
            let SseEvent::Message(event) = event.map_err(|_| "a chunk is too long")? else {
                continue;
            };
            if !["", "[DONE]"].contains(&event.data.trim()) && self.failure.is_none() {
                let chunk =
                    serde_json::from_str(&event.data).map_err(|_| "a chunk is not whole JSON")?;
                self.add(chunk, event.event == "error")?;
            }
        }
        Ok(())
    }

    /// Whether any of the answer has come.
    pub(super) fn has_begun(&self) -> bool {
        !self.calls.is_empty() || self.message.values().any(|text| text != "")
    }

    /// The whole reply, or the error that the server sent in its place. `None` if no chunk came.
    pub fn finish(mut self) -> Result<Option<Value>, &'static str> {
        self.feed(b"\n\n")?;
        if self.chunks == 0 || self.failure.is_some() {
            return Ok(self.failure);
        }
        if self.finish_reason.is_null() {
            return Err("it ended before its answer did");
        }
        let call = |Call { name, arguments, .. }| json!({"function": {"name": name, "arguments": arguments}});
        self.message.entry("content").or_insert(json!(""));
        self.message.insert("tool_calls".to_owned(), self.calls.into_iter().map(call).collect());
        let logprobs = (!self.logprobs.is_empty()).then(|| json!({"content": self.logprobs}));
        let choice = json!({"message": self.message, "logprobs": logprobs, "finish_reason": self.finish_reason});
        self.reply.insert("choices".to_owned(), json!([choice]));
        Ok(Some(self.reply.into()))
    }

    fn add(&mut self, chunk: Value, is_error: bool) -> Result<(), &'static str> {
        self.chunks += 1;
        let choice = &chunk["choices"][0];
        if let Some(error) =
            [&chunk["error"], &choice["error"]].into_iter().find(|it| !it.is_null())
        {
            self.failure = Some(json!({"error": error}));
        } else if is_error {
            self.failure = Some(json!({"error": chunk}));
        }
        for key in TEXTS.into_iter().filter(|key| !choice["delta"][key].is_null()) {
            append(self.message.entry(key).or_insert(Value::Null), &choice["delta"][key])?;
        }
        if !choice["text"].is_null() {
            append(self.message.entry("content").or_insert(Value::Null), &choice["text"])?;
        }
        for piece in choice["delta"]["tool_calls"].as_array().into_iter().flatten() {
            self.add_to_call(piece)?;
        }
        self.logprobs
            .extend(choice["logprobs"]["content"].as_array().into_iter().flatten().cloned());
        if choice["finish_reason"].as_str().is_some_and(|reason| !reason.is_empty()) {
            self.finish_reason = choice["finish_reason"].clone();
        }
        let Value::Object(entries) = chunk else { return Err("a chunk is no JSON object") };
        self.reply.extend(entries.into_iter().filter(|(_, value)| !value.is_null() && value != ""));
        Ok(())
    }

    fn add_to_call(&mut self, piece: &Value) -> Result<(), &'static str> {
        let (index, id, function) = (&piece["index"], &piece["id"], &piece["function"]);
        let is_named = function["name"].as_str().is_some_and(|name| !name.is_empty());
        // Gemini gives each call the same index, or none.
        let is_same =
            |call: &Call| call.index == *index && (!is_named || id.is_null() || call.id == *id);
        let at = self.calls.iter().rposition(is_same).unwrap_or_else(|| {
            self.calls.push(Call { index: index.clone(), id: id.clone(), ..Call::default() });
            self.calls.len() - 1
        });
        if self.calls.len() > MOST_CALLS {
            return Err("it has too many calls");
        }
        let call = &mut self.calls[at];
        // Some servers repeat the name in each chunk.
        if call.name != function["name"] {
            append(&mut call.name, &function["name"])?;
        }
        append(&mut call.arguments, &function["arguments"])
    }
}

fn append(whole: &mut Value, piece: &Value) -> Result<(), &'static str> {
    match (whole, piece) {
        (_, Value::Null) => {}
        (Value::String(whole), Value::String(piece)) => whole.push_str(piece),
        (whole, piece) if whole.is_null() || whole == "" => *whole = piece.clone(),
        _ => return Err("a piece of it is no text"),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(deltas: &[Value]) -> String {
        let event =
            |choice: Value| format!("data: {}\r\n\r\n", json!({"model": "m", "choices": [choice]}));
        let pieces = deltas.iter().map(|delta| event(json!({"delta": delta})));
        String::from_iter(pieces) + ": wait\n\n" + &event(json!({"finish_reason": "stop"}))
    }

    fn read(bytes: &[u8], at_once: usize) -> Result<Option<Value>, &'static str> {
        let mut stream = Stream::default();
        bytes.chunks(at_once).try_for_each(|it| stream.feed(it))?;
        stream.finish()
    }

    fn call(index: u32, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
    }

    #[test]
    fn chunks_add_up_wherever_the_bytes_are_split_and_a_cut_stream_is_no_reply() {
        let text = events(&[
            json!({"reasoning": "So"}),
            json!({"content": "日"}),
            json!({"content": "本"}),
            call(0, Some("a"), Some("f"), "{\"x\""),
            call(1, Some("b"), Some("g"), "{"),
            call(0, None, Some("f"), ": 1}"),
            call(1, None, None, "}"),
            call(1, Some("c"), Some("h"), "{}"),
        ]);
        let calls = [("f", "{\"x\": 1}"), ("g", "{}"), ("h", "{}")]
            .map(|(name, arguments)| json!({"function": {"name": name, "arguments": arguments}}));
        let message = json!({"reasoning": "So", "content": "日本", "tool_calls": calls});
        for at_once in 1..40 {
            assert_eq!(
                read(text.as_bytes(), at_once).unwrap().unwrap()["choices"][0]["message"],
                message
            );
        }
        for end in 0..text.trim_end().len() {
            assert!(!matches!(read(&text.as_bytes()[..end], 64), Ok(Some(_))), "{end}");
        }
    }

    #[test]
    fn an_error_takes_the_place_of_all_that_came() {
        for error in [
            "data: {\"error\": {\"message\": \"no\"}}",
            "event: error\ndata: {\"message\": \"no\"}",
        ] {
            let text = format!("{}{error}\n\n", events(&[json!({"content": "a"})]));
            assert_eq!(read(text.as_bytes(), 7), Ok(Some(json!({"error": {"message": "no"}}))));
        }
    }
}
