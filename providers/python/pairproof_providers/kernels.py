"""Steps that memory bounds: in one pass on a GPU that can compile Triton, and else in PyTorch."""

import functools
import importlib
from typing import Any

import torch
from torch.nn.functional import pad, silu

#: A row of logits is reduced by blocks of so many tokens.
BLOCK = 64


@functools.cache
def compiled_for(device: torch.device) -> Any:
    """The module of Triton kernels, if they run on this device."""
    if device.type != "cuda":
        return None
    try:
        module = importlib.import_module(".triton_kernels", __package__)
        module.by_blocks(torch.ones(1, BLOCK, device=device), BLOCK)
    except Exception:  # Triton may be missing, or lack a C compiler, or find the GPU too old.
        return None
    return module


def gated(gate: Any, up: Any, dtype: torch.dtype) -> Any:
    """`silu(gate) * up`, for a product that takes this type. It may overwrite `gate`."""
    if compiled := compiled_for(gate.device):
        return compiled.gated(gate, up, dtype)
    return silu(gate, inplace=True).mul_(up)


def rotated(states: Any, cos: Any, sin: Any) -> Any:
    """`[tokens, heads, size]`, with each head's two halves turned by `[tokens, size]`."""
    if compiled := compiled_for(states.device):
        return compiled.rotated(states, cos, sin)
    result = states * cos[:, None]
    (low, high), (low_sin, high_sin) = states.chunk(2, -1), sin[:, None].chunk(2, -1)
    result[..., : low.shape[-1]].addcmul_(high, low_sin, value=-1)
    result[..., low.shape[-1] :].addcmul_(low, high_sin)
    return result


def block_maxima(logits: Any) -> Any:
    """The highest logit of each block."""
    if compiled := compiled_for(logits.device):
        return compiled.by_blocks(logits, BLOCK)
    return in_blocks(logits).amax(-1)


def block_masses(logits: Any, highest: Any) -> Any:
    """Each block's sum of `exp(logit - highest)`, in f64. A longer sum in f32 would lose terms."""
    if compiled := compiled_for(logits.device):
        return compiled.by_blocks(logits, BLOCK, highest).double()
    return (in_blocks(logits) - highest[..., None]).exp_().sum(-1).double()


def in_blocks(logits: Any) -> Any:
    if lacking := -logits.shape[1] % BLOCK:
        logits = pad(logits, (0, lacking), value=-torch.inf)
    return logits.unflatten(1, (-1, BLOCK))
