"""Loading a snapshot's weights: every one of them from the checkpoint, and nothing left over."""

import copy
import importlib.util
import re
from typing import Any

import torch
import transformers
from transformers.quantizers.auto import AutoHfQuantizer

from . import fp8
from .hardware import describe_device, gpu_bytes
from .protocol import Failure, Json, setting, within
from .snapshot import LOCAL, Snapshot
from .text import Codec, Encoded

#: Tensors that have no part in the result: other modalities, draft heads and stored constants.
IDLE = re.compile(r"vision|visual|audio|multi_modal|mtp|nextn|rotary_emb|masked_bias|attn\.bias")
#: The quantizations that Transformers can turn back into plain weights.
WIDENABLE = ("fp8", "mxfp4")
#: The share of a GPU's memory that Transformers fills with weights.
FILLED = 0.9
TOO_LARGE = "an adapter needs its base to fit the GPUs' free memory", "name more GPUs"
HAS_ACCELERATE = importlib.util.find_spec("accelerate") is not None


class Weights:
    """How a snapshot is loaded on one kind of device. What cannot be is refused here."""

    def __init__(self, snapshot: Snapshot, auto_class: Any, device: str) -> None:
        self.snapshot, self.auto_class, self.device = snapshot, auto_class, device
        self.config = copy.deepcopy(snapshot.config)
        self.device_map = "auto" if device == "cuda" and HAS_ACCELERATE else None
        #: The quantization that is widened as it loads, if there is one.
        self.dequantized: str | None = None
        configs = (self.config, self.config.get_text_config(decoder=True))
        holder = next((it for it in configs if getattr(it, "quantization_config", None)), None)
        if holder is not None:
            with within("config.json"):
                self.prepare(holder.quantization_config)
            if self.dequantized == "fp8":
                block = holder.quantization_config.get("weight_block_size", [128, 128])
                fp8.check_scales(snapshot.shards(), block)
        self.is_quantized = holder is not None and not self.dequantized
        # A CPU is several times faster in f32 than in 16 bits, and loses nothing by it.
        self.is_f32 = device == "cpu" and not self.is_quantized

    def prepare(self, quantization: Json) -> None:
        # Transformers would pass over it, and take the stored numbers for the weights.
        if not AutoHfQuantizer.supports_quant_method(quantization):
            raise Failure("Transformers does not know its `quantization_config`")
        method = quantization.get("quant_method")
        if method in WIDENABLE and not (self.device == "cuda" and has_kernel(method)):
            quantization["dequantize"] = True
        quantizer = AutoHfQuantizer.from_config(dict(quantization), pre_quantized=True)
        quantizer.validate_environment(device_map=self.device_map, weights_only=True)
        if getattr(quantizer.quantization_config, "dequantize", False):
            quantization["dequantize"], self.dequantized = True, method

    def plan(self, codec: Codec, records: list[Encoded], size: Json) -> Json:
        """What `check` answers, for a model of the size that `rehearse` found."""
        plan = codec.plan(records)
        precision = "f32" if self.is_f32 else "stored"
        plan["settings"] |= {"device": self.device, "compute_dtype": precision}
        if self.dequantized:
            plan["settings"]["dequantized"] = self.dequantized
            plan["warnings"].append(
                f"the `{self.dequantized}` weights were dequantized. The scores show the rounding "
                "of its weights, but not that of its activations or kernels."
            )
        needed = size.get("bytes") or sum(it.stat().st_size for it in self.snapshot.shards())
        if self.device == "cuda" and needed > FILLED * gpu_bytes():
            if self.snapshot.adapter:
                raise Failure(*TOO_LARGE)
            plan["warnings"].append(
                f"its {needed / 2**30:.1f} GiB do not fit the GPUs' memory, so part of it runs "
                "from the host's, many times slower."
            )
        if size and setting(codec.job, "workload", False):
            plan["settings"]["workload"] = size | {"tokens": distinct_tokens(records)}
        return plan | {"device": describe_device(self.device)}

    def rehearse(self) -> Json:
        """Fails as `load` would, but keeps no weights. Returns the model's size, if it can tell."""
        if self.is_quantized or not HAS_ACCELERATE:
            return {}
        return size_of(self.load_on("meta"))

    def load(self) -> Any:
        """The model, set to decode greedily. On GPUs, each tensor goes straight to its own."""
        model = self.load_on(self.device_map)
        model.generation_config = transformers.GenerationConfig(do_sample=False, pad_token_id=0)
        return model if self.device_map or self.device == "cpu" else model.to(self.device)

    def load_on(self, device_map: str | None) -> Any:
        text_config = self.snapshot.text_config
        # The fused kernel passes over these options.
        needs_plain = any(
            getattr(text_config, it, None) for it in ("attn_logit_softcapping", "alibi")
        )
        with within("the weights"):
            model, found = self.auto_class.from_pretrained(
                self.snapshot.folder,
                config=copy.deepcopy(self.config),
                dtype=torch.float32 if self.is_f32 else "auto",
                device_map=device_map,
                attn_implementation="eager" if needs_plain else None,
                use_safetensors=True,
                output_loading_info=True,
                # They are refused below, by name.
                ignore_mismatched_sizes=True,
                **LOCAL,
            )
        # Transformers fills these with random numbers.
        if missing := sorted(found["missing_keys"]):
            raise Failure(f"the checkpoint has no tensor `{missing[0]}`")
        if misshapen := sorted(found["mismatched_keys"]):
            name, stored, needed = misshapen[0]
            raise Failure(
                f"the tensor `{name}` has shape {[*stored]}, but config.json needs {[*needed]}"
            )
        if unused := sorted(key for key in found["unexpected_keys"] if not IDLE.search(key)):
            raise Failure(
                f"the checkpoint has a tensor `{unused[0]}` that config.json does not account for"
            )
        # Dequantized weights come in a type of the quantizer's choice.
        model = model.float() if self.is_f32 else model
        if self.snapshot.adapter is None:
            return model
        if {"cpu", "disk"} & set(getattr(model, "hf_device_map", {}).values()):
            raise Failure(*TOO_LARGE)
        return self.snapshot.adapter.apply(model)


def has_kernel(method: str) -> bool:
    """Whether the package `kernels` is installed, and has cached the one for a quantization."""
    try:
        hub = importlib.import_module("transformers.integrations.hub_kernels")
        if method == "fp8":
            return hub.lazy_load_kernel("finegrained-fp8") is not None
        return hub.get_kernel("kernels-community/gpt-oss-triton-kernels", version=1) is not None
    except Exception:
        # Offline, one that is not cached fails in many ways.
        return False


def size_of(model: Any) -> Json:
    """The weights that a token is multiplied by, and the bytes of all."""
    config = model.config.get_text_config()
    keys = ("num_local_experts", "num_experts", "n_routed_experts")
    experts = next(filter(None, (getattr(config, key, None) for key in keys)), 1)
    share = min((getattr(config, "num_experts_per_tok", None) or experts) / experts, 1)
    embedding = model.get_input_embeddings().weight
    is_tied = getattr(model.get_output_embeddings(), "weight", None) is embedding
    used = (
        it.numel() * (share if ".experts." in name else 1)
        for name, it in model.named_parameters()
        if (is_tied or it is not embedding) and not IDLE.search(name)
    )
    return {"parameters": int(sum(used)), "bytes": sum(it.nbytes for it in model.parameters())}


def distinct_tokens(records: list[Encoded]) -> int:
    """The tokens of all records. A prompt that several have counts once."""
    prompts = {tuple(record.prompt) for record in records}
    return sum(map(len, prompts)) + sum(len(record.target) for record in records)
