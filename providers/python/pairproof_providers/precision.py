"""Matrix products whose inputs may have 16 bits. Their results, and all else, stay in f32.

A model that is all in bf16 also rounds its logits and its residual stream, which moves its
predictions ten times as far.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import safetensors
import torch

from .hardware import input_device
from .protocol import within

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
HAS_ONEDNN = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


def stored_type(shards: list[Path]) -> str:
    """The one of `TYPES` that most weights have. A `config.json` often names another."""
    counts = Counter[str]()
    for shard in shards:
        with within(shard.name), safetensors.safe_open(shard, "pt") as file:
            for stored in map(file.get_slice, file.keys()):
                counts[stored.get_dtype().lower()] += math.prod(stored.get_shape())
    return max(TYPES, key=lambda name: counts[name])


def mix(model: Any, dtype: torch.dtype) -> None:
    """Gives the weights of the model's large products a 16-bit type, and all others f32."""
    for path, module in model.named_modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            is_linear = isinstance(module, torch.nn.Linear) and name == "weight"
            is_experts = "experts" in path and weight.ndim == 3
            wanted = dtype if is_linear or is_experts else torch.float32
            if weight.dtype in TYPES.values() and weight.dtype != wanted:
                # A new parameter, because a tied embedding and head now differ in type.
                setattr(module, name, torch.nn.Parameter(weight.to(wanted), requires_grad=False))


@contextmanager
def products(device: str, dtype: torch.dtype) -> Iterator[None]:
    """The context in which a model runs that is all in f32, or has been through `mix`."""
    # Autocast rounds a product's result too, so it is left only the products that are not `linear`.
    rounding = nullcontext() if dtype == torch.float32 else torch.autocast(device, dtype)
    usual, torch.nn.functional.linear = torch.nn.functional.linear, linear
    try:
        with rounding:
            yield
    finally:
        torch.nn.functional.linear = usual


def is_f32(model: Any) -> bool:
    """Whether a running model rounds nothing to fewer bits."""
    return bool(
        model.dtype == torch.float32 and not torch.is_autocast_enabled(input_device(model).type)
    )


def linear(input: Any, weight: Any, bias: Any = None) -> Any:
    """PyTorch's `linear`, with the input rounded to the weight's type and the result in f32."""
    rows = input.to(weight.dtype).reshape(-1, input.shape[-1])
    if weight.dtype != torch.float32 and has_f32_results(rows.device):
        result = torch.mm(rows, weight.T, out_dtype=torch.float32)
    else:
        with torch.autocast(rows.device.type, enabled=False):
            result = in_f32(rows.float(), weight.float())
    result = result if bias is None else result.add_(bias)
    return result.view(*input.shape[:-1], len(weight))


def in_f32(rows: Any, weight: Any) -> Any:
    # PyTorch's default is MKL, which runs at less than half of oneDNN's rate on AMD's processors.
    if rows.is_cpu and HAS_ONEDNN:
        return torch.ops.mkldnn._linear_pointwise(rows, weight, None, "none", [], "")
    return rows @ weight.T


@functools.cache
def has_f32_results(device: torch.device) -> bool:
    """Whether PyTorch has a kernel for a 16-bit product with a result in f32."""
    is_recent = torch.__version__ >= "2.8"
    is_ampere = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return bool(is_recent and is_ampere)
