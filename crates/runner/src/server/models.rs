//! The models that a server lists, and the name under which one of them is asked for.

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Error, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// mlx_lm's name for what it was started with. It applies `--adapter-path` to no other, and does not list it.
pub(super) const MLX_DEFAULT: &str = "default_model";

/// What a server says of a model that it has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListedModel {
    id: String,
    /// llama-server's further names for the model.
    aliases: Option<Vec<String>>,
    /// Where vLLM loaded the model from.
    root: Value,
    /// llama-server's figures about the model's file.
    meta: Value,
    /// The other keys. Some, such as `created`, change with each request, so they do not identify the model.
    #[serde(flatten, skip_serializing)]
    rest: Map<String, Value>,
}

/// What a server says of its models.
#[derive(Debug)]
pub(super) enum ModelList {
    Listed(Vec<ListedModel>),
    /// Why the server gave no list. It may still answer requests.
    Unavailable(Error),
}

impl ListedModel {
    /// For SGLang's adapter, the only name that applies it. Its listed name gets the base model.
    fn adapter_name(&self) -> Option<String> {
        let text = |key: &str| self.rest.get(key)?.as_str();
        let parent = text("parent").filter(|_| text("owned_by") == Some("sglang"))?;
        Some(format!("{parent}:{}", self.id))
    }

    /// Ollama adds a tag to a name that has none, and Gemini lists each name with a prefix.
    fn has_name(&self, name: &str) -> bool {
        let is_same = |own: &String| {
            [Some(&**own), own.strip_suffix(":latest"), own.strip_prefix("models/")]
                .contains(&Some(name))
        };
        self.aliases.iter().flatten().chain([&self.id]).chain(&self.adapter_name()).any(is_same)
    }
}

impl ModelList {
    /// Whether the entries have just the keys that mlx_lm gives them.
    pub(super) fn is_like_mlx(&self) -> bool {
        let is_bare = |model: &ListedModel| {
            model.rest.len() == 2
                && ["created", "object"].iter().all(|it| model.rest.contains_key(*it))
        };
        matches!(self, Self::Listed(models) if models.iter().all(is_bare))
    }

    /// The name to send for the model that the user named, or for the only one, with its entry.
    pub(super) fn choose(&self, named: Option<&str>) -> Result<(String, Option<&ListedModel>)> {
        let models = match (self, named) {
            (Self::Listed(models), _) => &models[..],
            (Self::Unavailable(_), Some(_)) => &[],
            (Self::Unavailable(error), None) => bail!(
                "it does not list its models: {}", error.message();
                hint: "check the URL, which usually ends in `/v1`, and the key in `PAIRPROOF_API_KEY`; or name the model, as in `/v1#MODEL`"
            ),
        };
        let names = || listed(models.iter().map(|it| &it.id));
        let name = match (named, models) {
            (Some(name), _) => name,
            (None, [only]) => &only.id,
            (None, []) => bail!("it has no model"; hint: "load one"),
            (None, _) => {
                bail!("it has several models: {}", names(); hint: "name one after the URL, as in `/v1#MODEL`")
            }
        };
        let found = models.iter().find(|it| it.has_name(name));
        // A server with one model answers with that model, whatever name is asked for.
        ensure!(
            found.is_some() || models.len() != 1 || name == MLX_DEFAULT,
            "its only model is {}, and not {}", names(), quoted(name); hint: "correct the name, or leave it out"
        );
        let name = found.and_then(ListedModel::adapter_name).unwrap_or_else(|| name.to_owned());
        ensure!(
            !name.trim().is_empty() && name.len() <= 500 && !name.contains(char::is_control),
            "{} cannot be a model's name",
            quoted(&name)
        );
        Ok((name, found))
    }

    /// Why a reply may not be from the model that was asked for, if the list suggests that.
    pub(super) fn doubt(&self, asked: &str, replied: Option<&str>) -> Option<String> {
        let Self::Listed(models) = self else { return None };
        let place = |name: &str| models.iter().position(|it| it.has_name(name));
        // LM Studio numbers further instances of a model, as in `name:2`.
        let is_number = |text: &str| text.parse::<u32>().is_ok();
        let instance = |name: &str| place(name.rsplit_once(':').filter(|it| is_number(it.1))?.0);
        match (place(asked), replied.and_then(|name| place(name).or_else(|| instance(name)))) {
            (own, Some(other)) if own != Some(other) && asked != MLX_DEFAULT => {
                Some(format!("its reply names {}", quoted(&models[other].id)))
            }
            (None, _) if models.len() > 1 && asked != MLX_DEFAULT => {
                Some(format!("it lists only {}", listed(models.iter().map(|it| &it.id))))
            }
            _ => None,
        }
    }
}
