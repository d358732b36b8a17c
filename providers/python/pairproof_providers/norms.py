"""PyTorch's one kernel for RMS normalization, in place of the several that a model's code calls."""

import inspect
from functools import partial
from typing import Any

import torch


def fuse(model: Any) -> None:
    """Replaces each norm in f32 that gives the kernel's results on a sample."""
    for module in model.modules():
        weight, epsilon = getattr(module, "weight", None), getattr(module, "variance_epsilon", None)
        is_candidate = (
            type(module).__name__.endswith("RMSNorm")
            and getattr(weight, "dtype", None) == torch.float32
            # Accelerate has replaced the `forward` of one that moves between devices.
            and "forward" not in vars(module)
            and len(inspect.signature(module.forward).parameters) == 1
        )
        if is_candidate and epsilon and weight is not None and weight.ndim == 1:
            fused = partial(normalized, weight=weight, epsilon=epsilon)
            # The second row is so small that the place of epsilon shows.
            ramp = torch.linspace(-1, 2, len(weight), device=weight.device)
            sample = torch.stack([ramp, ramp * 1e-3])[None]
            if torch.allclose(module(sample), fused(sample), rtol=1e-5, atol=0):
                module.forward = fused


def normalized(states: Any, weight: Any, epsilon: float) -> Any:
    return torch.nn.functional.rms_norm(states.float(), weight.shape, weight, epsilon)
