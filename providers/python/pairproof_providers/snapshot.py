"""A Hugging Face snapshot in Transformers: offline, without remote code, from safetensors alone."""

import json
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any

import torch
import transformers

from . import adapter
from .answer import Answer, next_tokens
from .hardware import gpus
from .protocol import Failure, Json, Report, digest, within
from .text import Codec, Tokenizer
from .tools import for_template

LOCAL = {"local_files_only": True, "trust_remote_code": False}
INDEX = "model.safetensors.index.json"
UNLIMITED = 2**31 - 1
#: A prompt must not depend on the day. This is the one that Llama's templates fall back on.
TEMPLATE_CLOCK = datetime(2024, 7, 26).strftime


def describe(name: str) -> Json:
    """What both providers on Transformers say of themselves."""
    version = f"{transformers.__version__} (torch {torch.__version__})"
    return {
        "name": name,
        "version": version,
        "formats": ["hf_snapshot", "peft_adapter"],
        "backend": {"name": "transformers", "version": version},
        "devices": ["cpu", *gpus()],
    }


class Snapshot:
    """A model's configuration, and on demand the rest."""

    def __init__(self, artifact: Json) -> None:
        files = {name: Path(artifact["folder"], name) for name in artifact["files"]}
        if artifact["format"] == "peft_adapter":
            files |= {name: Path(path) for name, path in artifact["support"].items()}
        if not {"model.safetensors", INDEX} & set(files):
            raise Failure(
                "the model has neither model.safetensors nor model.safetensors.index.json",
                "only safetensors are loaded; Transformers' `save_pretrained` writes them",
            )
        # Transformers takes whatever it finds in a folder, so this one has only the hashed files.
        self.view = tempfile.TemporaryDirectory()
        self.folder, apart = Path(self.view.name, "model"), Path(self.view.name, "adapter")
        for name, path in files.items():
            link = (apart if name in (adapter.CONFIG, adapter.WEIGHTS) else self.folder) / name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
        self.adapter = adapter.Adapter(apart) if adapter.CONFIG in files else None
        with within("config.json"):
            written = json.loads((self.folder / "config.json").read_bytes())
            if (kind := written.get("model_type")) not in transformers.CONFIG_MAPPING:
                raise Failure(
                    f"Transformers {transformers.__version__} has no architecture `{kind}`",
                    "a model's own code is never run; a newer Transformers may have it",
                )
            self.config = transformers.AutoConfig.from_pretrained(self.folder, **LOCAL)
        self.text_config = self.config.get_text_config()
        #: A large tokenizer takes seconds to build, so the first job's is kept.
        self.tokenizer: Tokenizer | None = None
        limits = ("max_position_embeddings", "max_seq_len", "max_target_positions")
        lengths = (getattr(self.text_config, key, None) for key in limits)
        self.context_length = next((it for it in lengths if it and it > 0), UNLIMITED)

    def identity(self, tokenizer: Any) -> Json:
        """What `identify` answers. The digest covers the tokenizer as Transformers has built it."""
        # Without its files, Transformers makes up a tokenizer that has hardly any tokens.
        names = ("tokenizer.json", *tokenizer.vocab_files_names.values())
        if tokenizer.vocab_files_names and not any((self.folder / it).exists() for it in names):
            raise Failure("the model has no tokenizer", "copy its base model's into the folder")
        backend = getattr(tokenizer, "backend_tokenizer", None)
        definition = json.loads(backend.to_str()) if backend else {}
        facts = {
            "added_vocab": tokenizer.get_added_vocab(),
            "backend": {k: v for k, v in definition.items() if k not in ("padding", "truncation")},
            "class": f"{type(tokenizer).__module__}.{type(tokenizer).__name__}",
            "special_tokens": tokenizer.special_tokens_map,
            "vocab": tokenizer.get_vocab(),
        }
        for key in ("chat_template", "clean_up_tokenization_spaces", "model_max_length"):
            facts[key] = getattr(tokenizer, key, None)
        facts |= {
            "padding_side": tokenizer.padding_side,
            "truncation_side": tokenizer.truncation_side,
        }
        settings = {
            "architecture": self.config.model_type,
            "context_length": self.context_length,
            "offline": True,
        }
        return {"tokenizer_sha256": digest(facts), "settings": settings}

    def codec(self, job: Json, tokenizer: Any, is_chat: bool) -> Codec:
        """How this job's records become tokens."""
        plain = self.tokenizer = self.tokenizer or self.plain_tokenizer(tokenizer)
        eos = self.end_tokens()
        stated = set(eos)
        if (is_chat or not eos) and tokenizer.eos_token_id is not None:
            eos.add(tokenizer.eos_token_id)
        bos = plain.prefix[0] if plain.prefix else tokenizer.bos_token_id
        vocabulary = self.vocabulary_size()
        codec = Codec(job, plain, plain.prefix, bos, eos, self.context_length, vocabulary)
        codec.stated_ends, codec.named_end = stated, tokenizer.eos_token_id
        if tokenizer.chat_template:
            codec.template = tokenizer.get_chat_template()
            codec.render = lambda messages, opens_reply=True: tokenizer.apply_chat_template(
                **for_template(messages),
                add_generation_prompt=opens_reply,
                tokenize=False,
                strftime_now=TEMPLATE_CLOCK,
                **codec.options,
            )
        return codec

    def vocabulary_size(self) -> int:
        """How many tokens the model predicts."""
        return int((self.adapter and self.adapter.vocabulary()) or self.text_config.vocab_size)

    def shards(self) -> list[Path]:
        """The files that hold the weights."""
        if (whole := self.folder / "model.safetensors").exists():
            return [whole]
        with within(INDEX):
            names = json.loads((self.folder / INDEX).read_bytes())["weight_map"].values()
        return [path for name in sorted(set(names)) if (path := self.folder / name).exists()]

    def definition(self) -> str | None:
        """`tokenizer.json`, which decides. Transformers rebuilds parts of it by a class's name."""
        path = self.folder / "tokenizer.json"
        return path.read_text("utf-8-sig") if path.exists() else None

    def plain_tokenizer(self, built: Any) -> Tokenizer:
        """That of `tokenizer.json`, or else the one that Transformers built from other files."""
        if definition := self.definition():
            with within("tokenizer.json"):
                return Tokenizer.of(self.with_added_tokens(definition))
        if backend := getattr(built, "backend_tokenizer", None):
            return Tokenizer.of(backend.to_str())
        marked, bare = built.encode("a"), built.encode("a", add_special_tokens=False)
        return Tokenizer(
            lambda text, _: built.encode(text, add_special_tokens=False),
            lambda ids, _: built.decode(ids, clean_up_tokenization_spaces=False),
            dict(zip(built.all_special_tokens, built.all_special_ids, strict=True)),
            built.get_vocab().__contains__,
            built.convert_ids_to_tokens,
            marked[: marked.index(bare[0])] if bare and bare[0] in marked else [],
            lambda texts, _: [built.encode(text, add_special_tokens=False) for text in texts],
        )

    def with_added_tokens(self, definition: str) -> str:
        """Some snapshots name part of them only in `tokenizer_config.json`."""
        path, whole = self.folder / "tokenizer_config.json", json.loads(definition)
        settings = json.loads(path.read_bytes()) if path.exists() else {}
        named = {int(at): it for at, it in (settings.get("added_tokens_decoder") or {}).items()}
        added = whole.setdefault("added_tokens", [])
        flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
        lacking = sorted(named.keys() - {token["id"] for token in added})
        added += [flags | named[number] | {"id": number} for number in lacking]
        return json.dumps(whole)

    def end_tokens(self) -> set[int]:
        """Those of `generation_config.json`, or else of `config.json`."""
        path, eos = self.folder / "generation_config.json", None
        if path.exists():
            with within(path.name):
                eos = json.loads(path.read_bytes()).get("eos_token_id")
        if eos is None:
            eos = getattr(self.text_config, "eos_token_id", None)
        return {token for token in (eos if isinstance(eos, list) else [eos]) if token is not None}


def not_finite(record: str) -> Failure:
    """The failure for a record whose logits hold NaN or infinity."""
    return Failure(
        f"record `{record}`: the model's output is not a number",
        "its weights are corrupt: they hold NaN or infinity, or overflow their type",
    )


def generate(model: Any, inputs: Json, answers: list[Answer], report: Report) -> list[Json]:
    """Decodes one batch, with Transformers' own loop and cache. Returns the outcomes."""

    def check(_: Any, scores: Any) -> Any:
        for answer, is_finite in zip(answers, scores.amax(-1).isfinite().tolist(), strict=True):
            if not is_finite and answer.outcome is None:
                raise not_finite(answer.id)
        # Transformers then takes the highest score.
        return scores.scatter_(1, next_tokens(scores, answers)[:, None], torch.inf)

    def advance(tokens: Any, _: Any, **__: Any) -> Any:
        report([])
        done = [it.push(token) for it, token in zip(answers, tokens[:, -1].tolist(), strict=True)]
        return torch.tensor(done, device=tokens.device)

    model.generate(
        **inputs,
        max_new_tokens=answers[0].mode["max_tokens"],
        use_cache=True,
        logits_processor=transformers.LogitsProcessorList([check]),
        stopping_criteria=transformers.StoppingCriteriaList([advance]),
    )
    return [answer.outcome for answer in answers if answer.outcome]
