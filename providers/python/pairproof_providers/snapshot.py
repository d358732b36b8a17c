"""A Hugging Face snapshot in Transformers: offline, without remote code, from safetensors alone."""

import importlib.util
import json
import re
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any

import torch
import transformers

from .answer import Answer
from .hardware import describe_device, device_of, gpus
from .protocol import Failure, Json, Report, digest, within
from .text import Codec, Encoded, Tokenizer

LOCAL = {"local_files_only": True, "trust_remote_code": False}
UNLIMITED = 2**31 - 1
#: A prompt must not depend on the day. This is the one that Llama's templates fall back on.
TEMPLATE_CLOCK = datetime(2024, 7, 26).strftime
#: Tensors that have no part in the result: other modalities, draft heads and stored constants.
IDLE = re.compile(r"vision|visual|audio|multi_modal|mtp|nextn|rotary_emb|masked_bias|attn\.bias")


def describe(name: str) -> Json:
    """What both providers on Transformers say of themselves."""
    version = f"{transformers.__version__} (torch {torch.__version__})"
    return {
        "name": name,
        "version": version,
        "formats": ["hf_snapshot"],
        "backend": {"name": "transformers", "version": version},
        "devices": ["cpu", *gpus()],
    }


class Snapshot:
    """A model's configuration, and on demand the rest."""

    def __init__(self, artifact: Json) -> None:
        files = artifact["files"]
        if "adapter_config.json" in files:
            raise Failure(
                "adapter_config.json: adapters are not applied",
                "merge the adapter into its base model and compare the result",
            )
        if not {"model.safetensors", "model.safetensors.index.json"} & set(files):
            raise Failure(
                "the model has neither model.safetensors nor model.safetensors.index.json",
                "only safetensors are loaded; Transformers' `save_pretrained` writes them",
            )
        # Transformers takes whatever it finds in a folder, so this one has only the hashed files.
        self.view = tempfile.TemporaryDirectory()
        self.folder = Path(self.view.name)
        for name in files:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).symlink_to(Path(artifact["folder"], name))
        with within("config.json"):
            written = json.loads((self.folder / "config.json").read_bytes())
            if (kind := written.get("model_type")) not in transformers.CONFIG_MAPPING:
                raise Failure(
                    f"Transformers {transformers.__version__} has no architecture `{kind}`",
                    "a model's own code is never run; a newer Transformers may have it",
                )
            self.config = transformers.AutoConfig.from_pretrained(self.folder, **LOCAL)
        self.text_config = self.config.get_text_config()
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
        if backend := getattr(tokenizer, "backend_tokenizer", None):
            plain = Tokenizer.of(backend.to_str())
        else:
            plain = Tokenizer(
                lambda text, _: tokenizer.encode(text, add_special_tokens=False),
                lambda ids, _: tokenizer.decode(ids, clean_up_tokenization_spaces=False),
                dict(zip(tokenizer.all_special_tokens, tokenizer.all_special_ids, strict=True)),
            )
        marked, bare = tokenizer.encode("a"), plain.encode("a", False)
        prefix = marked[: marked.index(bare[0])] if bare and bare[0] in marked else []
        eos = self.end_tokens()
        if (is_chat or not eos) and tokenizer.eos_token_id is not None:
            eos.add(tokenizer.eos_token_id)
        bos = prefix[0] if prefix else tokenizer.bos_token_id
        codec = Codec(
            job, plain, prefix, bos, eos, self.context_length, self.text_config.vocab_size
        )
        if tokenizer.chat_template:
            codec.template = tokenizer.get_chat_template()
            codec.render = lambda messages: tokenizer.apply_chat_template(
                messages,
                add_generation_prompt=True,
                tokenize=False,
                strftime_now=TEMPLATE_CLOCK,
                **codec.options,
            )
        return codec

    def end_tokens(self) -> set[int]:
        """Those of `generation_config.json`, or else of `config.json`."""
        path, eos = self.folder / "generation_config.json", None
        if path.exists():
            with within(path.name):
                eos = json.loads(path.read_bytes()).get("eos_token_id")
        if eos is None:
            eos = getattr(self.text_config, "eos_token_id", None)
        return {token for token in (eos if isinstance(eos, list) else [eos]) if token is not None}

    def plan(self, codec: Codec, records: list[Encoded]) -> Json:
        """What `check` answers."""
        plan, device = codec.plan(records), device_of(codec.job)
        plan["settings"] |= {"device": device, "compute_dtype": self.precision(device)}
        return plan | {"device": describe_device(device)}

    def precision(self, device: str) -> str:
        """A CPU is several times faster in f32 than in 16 bits, and loses nothing by it."""
        is_quantized = getattr(self.config, "quantization_config", None) is not None
        return "f32" if device == "cpu" and not is_quantized else "stored"

    def load(self, loader: Any, device: str) -> Any:
        """The model, with every weight from the checkpoint, set to decode greedily."""
        spreads = device == "cuda" and importlib.util.find_spec("accelerate") is not None
        # The fused kernel passes over these options.
        needs_plain = any(
            getattr(self.text_config, it, None) for it in ("attn_logit_softcapping", "alibi")
        )
        with within("the weights"):
            model, found = loader.from_pretrained(
                self.folder,
                dtype=torch.float32 if self.precision(device) == "f32" else "auto",
                device_map="auto" if spreads else None,
                attn_implementation="eager" if needs_plain else None,
                use_safetensors=True,
                output_loading_info=True,
                **LOCAL,
            )
        # Transformers would fill these with random numbers.
        if missing := sorted(found["missing_keys"]):
            raise Failure(f"the checkpoint has no tensor `{missing[0]}`")
        # It would also pass over an unknown quantization, and a tensor that it has no place for.
        if getattr(self.config, "quantization_config", None) and not getattr(
            model, "hf_quantizer", None
        ):
            raise Failure("config.json: Transformers does not know its `quantization_config`")
        if unused := sorted(key for key in found["unexpected_keys"] if not IDLE.search(key)):
            raise Failure(
                f"the checkpoint has a tensor `{unused[0]}` that config.json does not account for"
            )
        model.generation_config = transformers.GenerationConfig(do_sample=False, pad_token_id=0)
        return model if spreads or device == "cpu" else model.to(device)


def not_finite(record: str) -> Failure:
    """The failure for a record whose logits hold NaN or infinity."""
    return Failure(
        f"record `{record}`: the model's output is not a number",
        "its weights are corrupt: they hold NaN or infinity, or overflow their type",
    )


def generate(model: Any, inputs: Json, answers: list[Answer], report: Report) -> list[Json]:
    """Decodes one batch greedily, with Transformers' own loop and cache. Returns the outcomes."""

    def check(_: Any, scores: Any) -> Any:
        for answer, is_finite in zip(answers, scores.amax(-1).isfinite().tolist(), strict=True):
            if not is_finite and answer.outcome is None:
                raise not_finite(answer.id)
        return scores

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
