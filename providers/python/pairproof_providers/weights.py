"""Loading a snapshot's weights: every one of them from the checkpoint, and nothing left over."""

import copy
import importlib.util
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import pairwise
from os.path import commonprefix
from typing import Any

import torch
import transformers
from transformers.quantizers.auto import AutoHfQuantizer

from . import fp8, precision
from .hardware import choose_kernels, describe_device, device_of
from .placement import Placement
from .protocol import Failure, Json, setting, within
from .snapshot import LOCAL, Snapshot
from .text import Codec, Encoded

#: Tensors that have no part in the result: other modalities, draft heads and stored constants.
IDLE = re.compile(r"vision|visual|audio|multi_modal|mtp|nextn|rotary_emb|masked_bias|attn\.bias")
#: The quantizations that Transformers can turn back into plain weights.
WIDENABLE = ("fp8", "mxfp4")
#: This one is always turned back, if not as it loads then by its first pass.
COMPRESSED = "compressed-tensors"
HAS_ACCELERATE = importlib.util.find_spec("accelerate") is not None


class Weights:
    """How a snapshot is loaded for a job's device and precision. What cannot be is refused here."""

    def __init__(self, snapshot: Snapshot, auto_class: Any, job: Json) -> None:
        self.snapshot, self.auto_class, self.device = snapshot, auto_class, device_of(job)
        self.config = copy.deepcopy(snapshot.config)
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
        # Transformers would place compressed weights by their size before it widens them.
        must_fit = f"`{COMPRESSED}` weights" if self.dequantized == COMPRESSED else None
        must_fit = "an adapter's base" if snapshot.adapter else must_fit
        self.placement = Placement(job, HAS_ACCELERATE, must_fit)
        self.stored = precision.stored_type(snapshot.shards())
        asked = setting(job, "precision", None)
        if asked and self.is_quantized:
            raise Failure(
                "its quantized weights run in kernels that have a precision of their own",
                "leave out `--precision`",
            )
        # A CPU is several times faster in f32 than in 16 bits, and loses nothing by it.
        usual = "stored" if self.is_quantized else "f32" if self.device == "cpu" else self.stored
        #: The type of the products' inputs.
        self.precision: str = asked or usual
        self.is_mixed = self.precision in ("bf16", "f16")

    def prepare(self, quantization: Json) -> None:
        # Transformers would pass over it, and take the stored numbers for the weights.
        if not AutoHfQuantizer.supports_quant_method(quantization):
            raise Failure("Transformers does not know its `quantization_config`")
        method = quantization.get("quant_method")
        has_no_kernel = method in WIDENABLE and not (self.device == "cuda" and has_kernel(method))
        if has_no_kernel or method == COMPRESSED:
            quantization["dequantize"] = True
        quantizer = AutoHfQuantizer.from_config(dict(quantization), pre_quantized=True)
        device_map = "auto" if self.device == "cuda" and HAS_ACCELERATE else None
        quantizer.validate_environment(device_map=device_map, weights_only=True)
        if getattr(quantizer.quantization_config, "dequantize", False):
            quantization["dequantize"], self.dequantized = True, method

    def plan(self, codec: Codec, records: list[Encoded]) -> Json:
        """What `check` answers."""
        plan, size = codec.plan(records), dict(self.size)
        plan["settings"] |= {"device": self.device, "compute_dtype": self.precision}
        if self.dequantized:
            plan["settings"]["dequantized"] = self.dequantized
            unseen = "kernels" if self.dequantized == COMPRESSED else "activations or kernels"
            plan["warnings"].append(
                f"the `{self.dequantized}` weights were dequantized. The scores show the rounding "
                f"of its weights, but not that of its {unseen}."
            )
        if self.device == "cuda":
            size["gpu_room"] = self.placement.plan(size["bytes"], plan)
        if setting(codec.job, "workload", False):
            plan["settings"]["workload"] = size | {"tokens": distinct_tokens(records)}
        return plan | {"device": describe_device(self.device)}

    @cached_property
    def size(self) -> Json:
        """The size of the loaded model. Where it can, this fails as `load` would."""
        if self.is_quantized:
            return {"bytes": sum(it.stat().st_size for it in self.snapshot.shards())}
        if HAS_ACCELERATE and self.dequantized != COMPRESSED:
            model = self.load_on({"device_map": "meta"})
        else:
            with within("config.json"), torch.device("meta"):
                model = self.auto_class.from_config(copy.deepcopy(self.config), dtype=self.dtype())
        loading = sum(it.nbytes for it in model.parameters())
        size = size_of(self.converted(model))
        return size | {"bytes": max(size["bytes"], loading)}

    def load(self) -> Any:
        """The model, set to decode greedily. On GPUs, each tensor goes straight to its own."""
        if self.device == "cpu":
            model = self.load_on({})
        else:
            choose_kernels()
            model = self.placement.load(self.load_on, self.widening)
        model.generation_config = transformers.GenerationConfig(do_sample=False, pad_token_id=0)
        with within("the weights"):
            return self.converted(model)

    @contextmanager
    def running(self) -> Iterator[None]:
        """The context in which the model runs. Its end frees GPU memory for the other side."""
        dtype = precision.TYPES.get(self.precision)
        products = precision.Products(self.device, dtype) if dtype else nullcontext()
        with torch.inference_mode(), products:
            yield
        torch.cuda.empty_cache()

    def widening(self) -> int:
        """The bytes of the embedding's copy in f32, if one is made."""
        width = getattr(self.snapshot.text_config, "hidden_size", 0)
        return 4 * width * self.snapshot.vocabulary_size() if self.is_mixed else 0

    def dtype(self) -> Any:
        """The type that the weights are read in. Nothing is rounded as it loads."""
        name = self.stored if self.is_mixed else self.precision
        return precision.TYPES.get(name, "auto")

    def converted(self, model: Any) -> Any:
        if self.is_mixed:
            precision.mix(model, precision.TYPES[self.precision])
        # Dequantized weights come in a type of the quantizer's choice.
        return model.float() if self.precision == "f32" else model

    def load_on(self, place: Json) -> Any:
        text_config = self.snapshot.text_config
        # The fused kernel passes over these options.
        needs_plain = any(
            getattr(text_config, it, None) for it in ("attn_logit_softcapping", "alibi")
        )
        with within("the weights"):
            model, found = self.auto_class.from_pretrained(
                self.snapshot.folder,
                config=copy.deepcopy(self.config),
                dtype=self.dtype(),
                attn_implementation="eager" if needs_plain else None,
                use_safetensors=True,
                output_loading_info=True,
                # They are refused below, by name.
                ignore_mismatched_sizes=True,
                **place,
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
        if self.snapshot.adapter is None:
            return model
        return self.snapshot.adapter.apply(model.float() if self.precision == "f32" else model)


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
    """The tokens of all records. A prefix that several have counts once."""
    ordered = sorted(record.prompt + record.target for record in records)
    shared = sum(len(commonprefix(pair)) for pair in pairwise(ordered))
    return sum(map(len, ordered)) - shared
