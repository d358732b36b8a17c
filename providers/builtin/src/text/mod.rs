//! A snapshot's tokenizer and chat template.

mod tokenizer;

use pairproof_abi::Failure;
use pairproof_scoring::{ChatTemplate, Codec};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use self::tokenizer::{SETTINGS_FILE, Tokenizer};
use crate::Result;
use crate::config::Config;
use crate::snapshot::Snapshot;

const SPECIAL_TOKENS_FILE: &str = "special_tokens_map.json";
const TEMPLATE_FILE: &str = "chat_template.jinja";
const TOKENIZER_FILES: [&str; 4] =
    [tokenizer::FILE, SETTINGS_FILE, SPECIAL_TOKENS_FILE, TEMPLATE_FILE];

/// Covers every file that decides how a record becomes tokens.
pub(crate) fn tokenizer_sha256(snapshot: Snapshot<'_>) -> Result<String> {
    if !snapshot.has(tokenizer::FILE)
        && ["tokenizer.model", "vocab.json"].iter().any(|it| snapshot.has(it))
    {
        return Err(
            Failure::new(format_args!("the model has no {}", tokenizer::FILE)).unsupported()
        );
    }
    let mut hasher = Sha256::new();
    for name in TOKENIZER_FILES.into_iter().filter(|name| snapshot.has(name)) {
        let text = snapshot.text(name)?;
        hasher.update(format!("{name}\0{}\0", text.len()));
        hasher.update(text);
    }
    Ok(hex::encode(hasher.finalize()))
}

pub(crate) fn codec(snapshot: Snapshot<'_>, config: &Config) -> Result<Codec> {
    let generation: Value = snapshot.json_or_default("generation_config.json")?;
    let eos = generation.get("eos_token_id").filter(|eos| !eos.is_null()).unwrap_or(&config.eos);
    let eos = eos.as_array().map_or(std::slice::from_ref(eos), Vec::as_slice);
    Ok(Codec {
        tokenizer: Box::new(Tokenizer::load(snapshot)?),
        chat: chat_template(snapshot)?,
        eos: eos.iter().filter_map(|id| id.as_u64()?.try_into().ok()).collect(),
        context_length: config.context_length,
        vocabulary: config.vocabulary,
    })
}

fn chat_template(snapshot: Snapshot<'_>) -> Result<ChatTemplate> {
    let settings: Map<String, Value> = snapshot.json_or_default(SETTINGS_FILE)?;
    let older: Map<String, Value> = snapshot.json_or_default(SPECIAL_TOKENS_FILE)?;
    let special_tokens = older.iter().chain(&settings).filter_map(|(key, token)| {
        let text = token.get("content").unwrap_or(token).as_str()?;
        key.ends_with("_token").then(|| (key.clone(), text.to_owned()))
    });
    let source = match settings.get("chat_template") {
        _ if snapshot.has(TEMPLATE_FILE) => Some(snapshot.text(TEMPLATE_FILE)?),
        Some(Value::Array(named)) => (named.iter().find(|it| it["name"] == "default"))
            .and_then(|default| default["template"].as_str().map(str::to_owned)),
        other => other.and_then(Value::as_str).map(str::to_owned),
    };
    Ok(ChatTemplate::new(source, special_tokens.collect()))
}
