"""Transformers and PEFT models in memory, saved as folders."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._program import Error

TOKENIZER_FILES = [
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "merges.txt",
    "preprocessor_config.json",
    "processor_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "vocab.json",
]


def is_model(side: Any) -> bool:
    """A model, or a model and its tokenizer."""
    return hasattr(side[0] if isinstance(side, tuple) and side else side, "save_pretrained")


def check_distinct(sides: Mapping[str, Any]) -> None:
    """Training, `half()` and `merge_and_unload()` change a model in place."""
    seen: dict[int, str] = {}
    for name, side in sides.items():
        if is_model(side):
            model = side[0] if isinstance(side, tuple) else side
            # torch.compile wraps it.
            first = seen.setdefault(id(getattr(model, "_orig_mod", model)), name)
            if first != name:
                hint = "name the original by its folder or `hf://` id, or `copy.deepcopy` it first"
                raise Error(
                    f"the {first} and the {name} are one object, so they cannot differ", hint
                )


def save_model(side: Any, name: str, folder: Path) -> Path:
    model, *tokenizers = side if isinstance(side, tuple) else (side,)
    if not hasattr(model, "named_modules") or not all(map(is_model, tokenizers)):
        raise Error(f"{name}: this is no model", "pass a model, or `(model, tokenizer)`")
    path = folder / name
    if hasattr(model, "get_base_model"):
        path = _save_adapter(model, name, path)
    else:
        _check_has_no_adapter(model, name)
        model.save_pretrained(path)
        if not tokenizers:
            _copy_tokenizer(model, name, path)
    for tokenizer in tokenizers:
        tokenizer.save_pretrained(path)
    return path


def _save_adapter(model: Any, name: str, path: Path) -> Path:
    """The adapter alone. It is put on the baseline, or on `adapter_base`."""
    active = model.active_adapters
    if len(active) != 1:
        hint = "choose one with `set_adapter`, or pass the merged model"
        raise Error(f"{name}: {len(active)} adapters are active", hint)
    saves_biases = getattr(model.peft_config[active[0]], "bias", "none") != "none"
    for key, parameter in model.named_parameters():
        parts = key.split(".")
        is_adapters = model.peft_config.keys() & parts or (saves_biases and parts[-1] == "bias")
        if parameter.requires_grad and not is_adapters:
            hint = "pass `model.merge_and_unload()`, which has all weights"
            raise Error(f"{name}: `{key}` is trainable, and no part of the adapter", hint)
    model.save_pretrained(path, selected_adapters=active)
    # PEFT gives any other adapter a folder of its own.
    return path if active == ["default"] else path / active[0]


def _check_has_no_adapter(model: Any, name: str) -> None:
    if any(hasattr(module, "base_layer") for _, module in model.named_modules()):
        raise Error(
            f"{name}: PEFT has put an adapter into this model, so it is no longer the original",
            "name the original by its folder or `hf://` id, and pass the adapter as a `PeftModel`",
        )


def _copy_tokenizer(model: Any, name: str, path: Path) -> None:
    """The files themselves: a tokenizer that is loaded and saved again can split text otherwise."""
    from transformers.utils import cached_file

    hint = "pass `(model, tokenizer)`"
    origin = model.config.name_or_path
    revision = getattr(model.config, "_commit_hash", None)
    options = {"revision": revision, "_raise_exceptions_for_missing_entries": False}
    try:
        found = [cached_file(origin, file, **options) for file in TOKENIZER_FILES if origin]
    except (OSError, ValueError) as cause:
        raise Error(f"{name}: no tokenizer could be read from `{origin}`: {cause}", hint) from None
    if not any(found):
        raise Error(f"{name}: no tokenizer is known for this model", hint)
    for file in filter(None, found):
        shutil.copyfile(file, path / Path(file).name)
