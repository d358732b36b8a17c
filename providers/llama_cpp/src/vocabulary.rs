//! A GGUF file's own tokenizer and chat template.

use std::path::Path;
use std::pin::pin;

use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::{LlamaModelParams, kv_overrides::ParamOverrideValue};
use llama_cpp_2::token::LlamaToken;
use pairproof_scoring::{ChatTemplate, Codec, Result, Tokenizer, refuse};

use crate::log;

pub(crate) fn codec(backend: &LlamaBackend, path: &Path, context_length: usize) -> Result<Codec> {
    let tokenizer = Vocabulary::load(backend, path)?;
    let (model, vocabulary) = (&tokenizer.starting, tokenizer.starting.vocab());
    let named = [("bos_token", vocabulary.bos()), ("eos_token", vocabulary.eos())].into_iter();
    let named = named.filter_map(|(name, token)| {
        Some((name.to_owned(), tokenizer.name(token.0.try_into().ok()?)?))
    });
    let template = model.chat_template(None).ok().map(|it| it.to_string()).transpose()?;
    Ok(Codec {
        chat: ChatTemplate::new(template, named.collect()),
        eos: vocabulary.tokens().filter(|token| vocabulary.is_eog(*token)).map(number).collect(),
        context_length,
        vocabulary: vocabulary.n_tokens().try_into()?,
        tokenizer: Box::new(tokenizer),
    })
}

struct Vocabulary {
    starting: LlamaModel,
    /// A copy that puts no space before a text, if `starting` adds one as SentencePiece does.
    continuing: Option<LlamaModel>,
    prefix: Vec<u32>,
}

impl Vocabulary {
    fn load(backend: &LlamaBackend, path: &Path) -> Result<Self> {
        let mut parameters = pin!(LlamaModelParams::default().with_vocab_only(true));
        let load = |parameters: &LlamaModelParams| {
            LlamaModel::load_from_file(backend, path, parameters).map_err(log::explain)
        };
        let starting = load(&parameters)?;
        if matches!(
            starting.meta_val_str("tokenizer.ggml.model").as_deref(),
            Ok("none" | "no_vocab")
        ) {
            refuse!("the file has no tokenizer");
        }
        let [marked, plain] =
            [true, false].map(|marks| starting.vocab().tokenize(b"a", marks, false));
        let prefix = marked.into_iter().take_while(|token| Some(token) != plain.first());
        let mut own = Self { prefix: prefix.map(number).collect(), starting, continuing: None };
        if own.decode(&own.encode("a", false)?, true)?.starts_with(' ') {
            let off = ParamOverrideValue::Bool(false);
            parameters.as_mut().append_kv_override(c"tokenizer.ggml.add_space_prefix", off);
            own.continuing = Some(load(&parameters)?);
        }
        Ok(own)
    }

    /// The token, if the vocabulary has it. llama.cpp aborts on a token that it does not have.
    fn known(&self, token: u32) -> Option<LlamaToken> {
        i32::try_from(token).ok().filter(|token| *token < self.starting.n_vocab()).map(LlamaToken)
    }
}

impl Tokenizer for Vocabulary {
    fn prefix(&self) -> &[u32] {
        &self.prefix
    }

    fn encode(&self, text: &str, continues: bool) -> Result<Vec<u32>> {
        let model = self.continuing.as_ref().filter(|_| continues).unwrap_or(&self.starting);
        Ok(model.vocab().tokenize(text.as_bytes(), false, true).into_iter().map(number).collect())
    }

    /// Decodes piece by piece: llama.cpp's `detokenize` would tidy the spaces before punctuation.
    fn decode(&self, tokens: &[u32], continues: bool) -> Result<String> {
        let (vocabulary, known) =
            (self.starting.vocab(), tokens.iter().filter_map(|it| self.known(*it)));
        let bytes: Vec<u8> =
            known.flat_map(|token| vocabulary.token_to_piece(token, true, None)).collect();
        let unspaced = bytes.strip_prefix(b" ").filter(|_| !continues && self.continuing.is_some());
        Ok(String::from_utf8_lossy(unspaced.unwrap_or(&bytes)).into_owned())
    }

    fn name(&self, token: u32) -> Option<String> {
        Some(self.starting.vocab().text(self.known(token)?)?.to_string_lossy().into_owned())
    }

    fn id(&self, name: &str) -> Option<u32> {
        let tokens = self.encode(name, true).ok()?;
        tokens.into_iter().find(|token| self.name(*token).is_some_and(|own| own == name))
    }

    fn is_special(&self, token: u32) -> bool {
        self.known(token).is_some_and(|token| self.starting.vocab().is_control(token))
    }
}

fn number(token: LlamaToken) -> u32 {
    token.0.unsigned_abs()
}
