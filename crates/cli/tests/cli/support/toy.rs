//! A toy model behind a sound chat server. It knows the answers to the check-up's probes, and otherwise babbles.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::server::{Mock, Response, Seen};

const WORDS: [&str; 26] = [
    " the", ".", " rain", " river", " bread", " stone", " town", " light", " wind", " salt",
    " door", " hill", " boat", " song", " road", " lamp", " tree", " bell", " field", " snow",
    " key", " map", " café", " 日本", " moth", " well",
];

static PROBES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let lines = include_str!("../../../../checkup/material/probes.jsonl").lines();
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
});

/// A server, and what it does wrong.
#[derive(Clone, Copy)]
pub(crate) struct Toy {
    /// How far its logits are from the original's.
    pub(crate) noise: f64,
    pub(crate) request: fn(&mut Value),
    pub(crate) reply: fn(&mut Value),
    pub(crate) chunks: fn(&mut Vec<Value>),
}

/// A token, and all that could have stood in its place, the likeliest first.
type Step = (String, Vec<(String, f64)>);

impl Toy {
    pub(crate) const SOUND: Self =
        Self { noise: 0.0, request: |_| {}, reply: |_| {}, chunks: |_| {} };
    /// One that never lists its tokens.
    pub(crate) const MUTE: Self =
        Self { request: |it| it["logprobs"] = json!(false), ..Self::SOUND };

    pub(crate) fn start(self) -> Mock {
        Mock::start(move |seen| self.answer(seen, |_| {}))
    }

    /// The response to a request. `label` may add to a whole reply, and so to each of its chunks.
    pub(crate) fn answer(self, seen: &Seen, label: impl Fn(&mut Value)) -> Response {
        if !seen.path.ends_with("/chat/completions") {
            return Response::Status(404, String::new(), Value::Null);
        }
        let mut request = seen.body.clone();
        (self.request)(&mut request);
        let mut reply = self.whole_reply(&request);
        label(&mut reply);
        (self.reply)(&mut reply);
        if seen.body["stream"] != true {
            return Response::Json(reply);
        }
        let mut chunks = chunks(&reply);
        (self.chunks)(&mut chunks);
        Response::Text(events(&chunks) + "data: [DONE]\n\n")
    }

    fn whole_reply(self, request: &Value) -> Value {
        let limits = [&request["max_tokens"], &request["max_completion_tokens"]];
        let limit = limits.into_iter().find_map(Value::as_u64).unwrap_or(40) as usize;
        let calls = calls(request);
        let spelled = calls.iter().map(|call| format!("<tool_call>{call}</tool_call>"));
        let script = if calls.is_empty() { known_text(request) } else { Some(spelled.collect()) };
        let mut steps = script.map_or_else(|| self.babble(request, limit + 1), |it| recite(&it));
        let mut reason = if steps.len() > limit { "length" } else { "stop" };
        steps.truncate(limit);
        let mut text = String::from_iter(steps.iter().map(|it| &*it.0));
        let stops = request["stop"].as_array().into_iter().flatten();
        if let Some(at) = stops.filter_map(|stop| text.find(stop.as_str()?)).min() {
            text.truncate(at);
            reason = "stop";
        }
        let mut message = json!({"role": "assistant", "content": text});
        if !calls.is_empty() && reason == "stop" {
            let call = |it: &Value| json!({"id": "c", "function": {"name": it["name"], "arguments": it["arguments"].to_string()}});
            message = json!({"tool_calls": Vec::from_iter(calls.iter().map(call))});
            reason = "tool_calls";
        }
        let mut choice = json!({"message": message, "finish_reason": reason});
        if request["logprobs"] == true {
            choice["logprobs"] = json!({"content": Vec::from_iter(steps.iter().map(listing))});
        }
        let prompt = format!("{} {}", request["messages"], request["tools"]);
        let usage = json!({"prompt_tokens": prompt.split([' ', '"']).count(), "completion_tokens": steps.len()});
        json!({"model": request["model"], "choices": [choice], "usage": usage})
    }

    fn babble(self, request: &Value, length: usize) -> Vec<Step> {
        let mut context = DefaultHasher::new();
        request["messages"].to_string().hash(&mut context);
        let seed = request["seed"].as_u64().unwrap_or_else(next_seed);
        let mut luck = StdRng::seed_from_u64(seed ^ context.finish());
        let temperature = request["temperature"].as_f64().unwrap_or(1.0).max(0.001);
        let is_narrow = request["top_p"].as_f64().is_some_and(|it| it < 0.1);
        let temperature = if is_narrow { 0.001 } else { temperature };
        let penalty = request["frequency_penalty"].as_f64().unwrap_or(0.0);
        let mut steps: Vec<Step> = Vec::new();
        while steps.len() < length {
            let mut weights = StdRng::seed_from_u64(context.finish());
            let logit = |word: &str| {
                let (own, error): (f64, f64) = weights.random();
                (word.to_owned(), 5.0 * own.powi(3) + self.noise * (error - 0.5))
            };
            let mut all = WORDS.map(logit).to_vec();
            all.sort_by(|one, other| other.1.total_cmp(&one.1));
            let total = all.iter().map(|it| it.1.exp()).sum::<f64>().ln();
            all.iter_mut().for_each(|it| it.1 -= total);
            let wanted = |(word, logprob): &(String, f64)| {
                logprob - penalty * f64::from(steps.iter().any(|it| it.0 == *word))
            };
            // The highest logit under Gumbel noise is a fair draw.
            let noisy = all
                .iter()
                .map(|it| (wanted(it) / temperature - (-luck.random::<f64>().ln()).ln(), &it.0));
            let taken = noisy.max_by(|one, other| one.0.total_cmp(&other.0)).unwrap().1.clone();
            taken.hash(&mut context);
            steps.push((taken, all));
        }
        steps
    }
}

/// A number that has not been given before.
pub(crate) fn next_seed() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The message of a whole reply.
pub(crate) fn message(reply: &mut Value) -> &mut Value {
    &mut reply["choices"][0]["message"]
}

pub(crate) fn events(chunks: &[Value]) -> String {
    chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect()
}

fn last_turn(request: &Value) -> &Value {
    request["messages"].as_array().and_then(|it| it.last()).unwrap_or(&Value::Null)
}

fn expected(request: &Value) -> &'static Value {
    let is_asked = |it: &&Value| it["messages"][0]["content"] == last_turn(request)["content"];
    PROBES.iter().find(is_asked).map_or(&Value::Null, |it| &it["expected"])
}

/// A prompt that no probe has gets a call of the first tool, if it has a question mark.
fn calls(request: &Value) -> Vec<Value> {
    let (tool, last) = (&request["tools"][0]["function"], last_turn(request));
    let is_wanted = last["content"].as_str().is_some_and(|it| it.contains('?'));
    match expected(request).as_array() {
        _ if tool.is_null() || request["tool_choice"] == "none" || last["role"] != "user" => vec![],
        Some(calls) => calls.clone(),
        None if is_wanted || request["tool_choice"] == "required" => {
            vec![json!({"name": tool["name"], "arguments": instance(&tool["parameters"])})]
        }
        None => vec![],
    }
}

/// JSON that a schema demands, a text that is to be repeated, or the first code in the chat.
fn known_text(request: &Value) -> Option<String> {
    let (schema, chat) =
        (&request["response_format"]["json_schema"]["schema"], &request["messages"]);
    let texts = chat.as_array()?.iter().filter_map(|turn| turn["content"].as_str());
    let mut numbers = texts.flat_map(|it| it.split(|it: char| !it.is_ascii_digit()));
    let code = numbers.find(|it| it.len() == 5).map(|it| format!("It is {it}."));
    let is_copy = last_turn(request)["content"].as_str()?.starts_with("Repeat");
    let copy = expected(request).as_str().filter(|_| is_copy).map(str::to_owned);
    schema.is_object().then(|| instance(schema).to_string()).or(copy).or(code)
}

fn instance(schema: &Value) -> Value {
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("object") => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            properties.map(|(name, it)| (name, instance(it))).collect()
        }
        Some("string") => json!("Oslo"),
        Some("boolean") => json!(true),
        _ => json!(1),
    }
}

/// The steps of a text that the model is sure of.
fn recite(text: &str) -> Vec<Step> {
    let letters = Vec::from_iter(text.chars());
    let step = |piece: &[char]| {
        let others = (1..6).map(|rank| (format!("#{rank}"), -12.0 - f64::from(rank)));
        let piece = String::from_iter(piece);
        (piece.clone(), [(piece, 0.0)].into_iter().chain(others).collect())
    };
    letters.chunks(4).map(step).collect()
}

fn listing((taken, all): &Step) -> Value {
    let entry = |(text, logprob): &(String, f64)| json!({"token": text, "logprob": logprob});
    let mut own = entry(all.iter().find(|it| it.0 == *taken).unwrap());
    // As in vLLM, the token that was taken is always among the twenty.
    let others = all.iter().filter(|it| it.0 != *taken).take(19).map(entry);
    own["top_logprobs"] = [own.clone()].into_iter().chain(others).collect();
    own
}

/// A whole reply in pieces of three letters.
pub(crate) fn chunks(reply: &Value) -> Vec<Value> {
    let pieces = |text: &Value| {
        let letters = Vec::from_iter(text.as_str().unwrap_or_default().chars());
        Vec::from_iter(letters.chunks(3).map(String::from_iter))
    };
    let choice = &reply["choices"][0];
    let text = pieces(&choice["message"]["content"]);
    let mut deltas = Vec::from_iter(text.iter().map(|it| json!({"content": it})));
    for (index, call) in
        choice["message"]["tool_calls"].as_array().into_iter().flatten().enumerate()
    {
        let arguments = pieces(&call["function"]["arguments"]);
        let parts = [json!({"name": call["function"]["name"]})].into_iter();
        let parts = parts.chain(arguments.iter().map(|it| json!({"arguments": it})));
        deltas.extend(parts.map(|it| json!({"tool_calls": [{"index": index, "function": it}]})));
    }
    let chunk = |delta| json!({"model": reply["model"], "choices": [{"delta": delta}]});
    let mut last = reply.clone();
    message(&mut last).take();
    deltas.iter().map(chunk).chain([last]).collect()
}
