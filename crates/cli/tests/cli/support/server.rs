//! A stand-in for an OpenAI-compatible server on the loopback interface.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// One request.
#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) path: String,
    /// The request's line and its headers.
    head: Vec<String>,
    pub(crate) body: Value,
    /// The body as it was sent.
    pub(crate) text: String,
    pub(crate) connection: usize,
    /// How often its prompt came before.
    pub(crate) earlier: usize,
}

pub(crate) enum Response {
    Json(Value),
    /// Any body, such as a stream's events.
    Text(String),
    /// With further header lines.
    Status(u16, String, Value),
    /// It waits until the client gives up.
    Hang,
    /// It sends half of this.
    Cut(Value),
}

pub(crate) struct Mock {
    pub(crate) url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Seen {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// The plain prompt, or the last turn.
    pub(crate) fn prompt(&self) -> &str {
        let last = self.body["messages"].as_array().and_then(|turns| turns.last());
        last.map_or(&self.body["prompt"], |turn| &turn["content"]).as_str().unwrap_or_default()
    }

    /// A sound reply. Each byte is a token, and so is a BOS.
    pub(crate) fn reply(&self, text: &str) -> Value {
        let mut choice = json!({"finish_reason": "stop"});
        match self.body.get("messages") {
            Some(_) => choice["message"] = json!({"role": "assistant", "content": text}),
            None => choice["text"] = json!(text),
        }
        let usage =
            json!({"prompt_tokens": self.prompt().len() + 1, "completion_tokens": text.len()});
        json!({"model": "m", "system_fingerprint": "one", "choices": [choice], "usage": usage})
    }

    /// The same with `echo`, where the server knows how likely each character is.
    pub(crate) fn echo(&self, logprob: impl Fn(char) -> f64) -> Value {
        let (mut reply, text) = (self.reply("."), format!("{}.", self.prompt()));
        if self.body["echo"] == true {
            let tokens = Vec::from_iter(text.chars().map(String::from));
            let mut values = Vec::from_iter(text.chars().map(logprob));
            values[0] = -7.0;
            reply["choices"][0]["logprobs"] = json!({"tokens": tokens, "token_logprobs": values});
        }
        reply
    }
}

impl Mock {
    /// A server of the one model `m`.
    pub(crate) fn start(answer: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Self {
        Self::with_models(json!([{"id": "m"}]), answer)
    }

    /// One that lists these models.
    pub(crate) fn with_models(
        models: Value,
        answer: impl Fn(&Seen) -> Response + Send + Sync + 'static,
    ) -> Self {
        Self::without_models(move |seen| match seen.body.is_null() {
            true => Response::Json(json!({"data": models})),
            false => answer(seen),
        })
    }

    /// One that gives every prompt this answer.
    pub(crate) fn saying(text: &'static str) -> Self {
        Self::start(move |seen| Response::Json(seen.reply(text)))
    }

    /// One that leaves `/models` to `answer` too.
    pub(crate) fn without_models(
        answer: impl Fn(&Seen) -> Response + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            seen: Arc::default(),
        };
        let (seen, answer) = (Arc::clone(&mock.seen), Arc::new(answer));
        std::thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let (seen, answer) = (Arc::clone(&seen), Arc::clone(&answer));
                std::thread::spawn(move || serve(&stream, connection, &seen, &*answer));
            }
        });
        mock
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    /// How often it was sent this prompt.
    pub(crate) fn count(&self, prompt: &str) -> usize {
        self.seen().iter().filter(|seen| seen.prompt() == prompt).count()
    }
}

fn serve(
    mut stream: &TcpStream,
    connection: usize,
    log: &Mutex<Vec<Seen>>,
    answer: &dyn Fn(&Seen) -> Response,
) -> Option<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
        let mut body = vec![0; header("content-length: ").map_or(0, |it| it.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        let mut seen = Seen {
            path: head.first()?.split(' ').nth(1)?.to_owned(),
            text: String::from_utf8_lossy(&body).into_owned(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
            head,
            connection,
            earlier: 0,
        };
        let mut all = log.lock().unwrap();
        seen.earlier = all.iter().filter(|it| it.prompt() == seen.prompt()).count();
        all.push(seen.clone());
        drop(all);
        let (status, headers, body, is_cut) = match answer(&seen) {
            Response::Json(body) => (200, String::new(), body.to_string(), false),
            Response::Text(body) => (200, String::new(), body, false),
            Response::Status(status, headers, body) => (status, headers, body.to_string(), false),
            Response::Cut(body) => (200, String::new(), body.to_string(), true),
            Response::Hang => return reader.read(&mut [0]).ok().map(drop),
        };
        let sent = if is_cut { &body[..body.len() / 2] } else { &body };
        let whole =
            format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n{sent}", body.len());
        stream.write_all(whole.as_bytes()).ok().filter(|()| !is_cut)?;
    }
}
