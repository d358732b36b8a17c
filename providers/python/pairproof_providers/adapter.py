"""A PEFT adapter that changes a model's layers."""

import dataclasses
import importlib
import importlib.util
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import safetensors

from .protocol import Failure, within

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
#: Kinds that work in PEFT's own forward pass, which scoring does not go through.
OUTSIDE_LAYERS = ("ADAPTION_PROMPT", "POLY", "XLORA")
#: How a LoRA may have begun. The other ways change the base by chance, or by data that is gone.
STARTS = (None, True, False, "eva", "gaussian", "olora", "orthogonal", "pissa")
SERVE = "serve it, and compare with the server's URL"


class Adapter:
    """The adapter whose two files are in a folder."""

    def __init__(self, folder: Path) -> None:
        if not (folder / WEIGHTS).exists():
            raise Failure(f"the adapter has no {WEIGHTS}", "only safetensors are loaded")
        with within(CONFIG):
            written = json.loads((folder / CONFIG).read_bytes())
            kind = written.get("peft_type")
            if importlib.util.find_spec("peft") is None:
                raise Failure(f"this `{kind}` adapter needs PEFT", "python3 -m pip install peft")
            self.folder, self.peft = folder, importlib.import_module("peft")
            if kind not in self.peft.PEFT_TYPE_TO_CONFIG_MAPPING:
                raise Failure(f"PEFT {self.peft.__version__} has no `{kind}` adapters")
            config = self.config()
            if config.is_prompt_learning or kind in OUTSIDE_LAYERS:
                raise Failure(f"`{kind}` adapters are not supported", SERVE)
            if written.get("alora_invocation_tokens"):
                raise Failure("the option `alora_invocation_tokens` is not supported", SERVE)
            if (start := written.get("init_lora_weights")) not in STARTS:
                raise Failure(
                    f"`init_lora_weights` = `{start}` changed the base, which cannot be redone",
                    "save it as a plain LoRA, with `path_initial_model_for_weight_conversion`",
                )
            if (task := written.get("task_type")) not in (None, "CAUSAL_LM"):
                raise Failure(f"the adapter is for the task `{task}`, not for `CAUSAL_LM`")
            # PEFT would pass over an option of a later version.
            known = {field.name for field in dataclasses.fields(config)}
            if unknown := [key for key, value in written.items() if value and key not in known]:
                raise Failure(
                    f"PEFT {self.peft.__version__} does not know the option `{unknown[0]}`",
                    "python3 -m pip install --upgrade peft",
                )
        with within(WEIGHTS), safetensors.safe_open(folder / WEIGHTS, "pt") as file:
            names = file.keys()
            self.shapes = {name: file.get_slice(name).get_shape() for name in names}

    def config(self) -> Any:
        return self.peft.PeftConfig.from_pretrained(str(self.folder))

    def rows(self, module: str) -> int:
        """How many rows its whole copy of a module has, or 0."""
        endings = (f".{module}.weight", f".{module}.base_layer.weight")
        return max((it[0] for name, it in self.shapes.items() if name.endswith(endings)), default=0)

    def vocabulary(self) -> int:
        """How many tokens it predicts, or 0 if it leaves that to the base."""
        return self.rows("lm_head")

    def apply(self, model: Any) -> Any:
        """The same model, with the adapter in its layers."""
        config = self.config()
        config.inference_mode = True
        # PiSSA and its like begin by changing the base, which a model without weights cannot do.
        if model.device.type == "meta" and hasattr(config, "init_lora_weights"):
            config.init_lora_weights = True
        with within("the adapter"):
            size = self.vocabulary()
            if size and size != len(model.get_input_embeddings().weight):
                # The new rows would be random.
                if self.rows("embed_tokens") != size:
                    raise Failure("it changes the vocabulary's size, but has no `embed_tokens`")
                model.resize_token_embeddings(size, mean_resizing=False)
            wrapped = self.peft.PeftModel(model, config)
            hint = "was it trained on another model? `--adapter-base` names its base"
            try:
                found = wrapped.load_adapter(str(self.folder), "default", torch_device="cpu")
            except KeyError as name:
                raise Failure(f"it has no tensor {name}", hint) from None
            # PEFT does not miss these. Only their number is compared, since it renames tensors.
            wanted = self.peft.get_peft_model_state_dict(wrapped, save_embedding_layers=False)
            if count_biases(self.shapes) < count_biases(wanted):
                raise Failure(f"it lacks biases that {CONFIG} calls for", hint)
            if found.missing_keys:
                raise Failure(f"it has no tensor for `{found.missing_keys[0]}`", hint)
            if found.unexpected_keys:
                raise Failure(f"the base model has no place for `{found.unexpected_keys[0]}`", hint)
        return wrapped.get_base_model().eval()


def count_biases(names: Iterable[str]) -> int:
    return sum(name.endswith(".bias") for name in names)
