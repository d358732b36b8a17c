"""A pass's attention in PyTorch's kernels, on copies of the keys that each stack needs."""

import sys
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

from .attention import Layer, Rule
from .blocks import stacks
from .budget import Budget
from .hardware import upload
from .schedule import Sequence


class Stacked:
    """Makes one call for each stack."""

    def __init__(self, sequences: list[Sequence], budget: Budget, is_eager: bool) -> None:
        self.stacks, self.is_eager = stacks(sequences, budget), is_eager
        self.indexes: dict[Any, Any] = {}
        self.masks: dict[Any, Any] = {}

    def attend(self, layer: Layer) -> Any:
        module, query, keys, values, rule, options = layer
        if (device := query.device) not in self.indexes:
            own = [(upload(it.queries, device), upload(it.keys, device)) for it in self.stacks]
            self.indexes[device] = own
        # A model's own function would round its scores too, if it were given 16 bits.
        query = query if self.is_eager else query.to(keys.dtype)
        result = query.new_empty(len(query) + 1, query.shape[1], values.shape[2])
        group = query.shape[1] // keys.shape[1]
        for at, (of_queries, of_keys) in enumerate(self.indexes[device]):
            parts = [gather(query, of_queries[0])]
            parts += [gather(it, of_keys[0]).to(query.dtype) for it in (keys, values)]
            if self.is_eager:
                # Only the model's own function applies soft caps and sinks.
                eager = sys.modules[type(module).__module__].eager_attention_forward
                found = eager(module, *parts, self.mask(at, rule, query, 1), **options)[0]
            elif self.is_causal(at, rule):
                found = causal(parts, group, options.get("scaling"))
            else:
                mask = self.mask(at, rule, query, group)
                found = masked(parts, group, options.get("scaling"), mask)
            result.index_copy_(0, of_queries[1].flatten(), found.flatten(0, 1).to(query.dtype))
        return result[:-1]

    def is_causal(self, at: int, rule: Rule) -> bool:
        """Whether a stack is square, and so short that the rule's window hides nothing."""
        if (at, rule) not in self.masks:
            stack = self.stacks[at]
            last, first = torch.tensor([stack.keys[1].max(), 0])
            self.masks[at, rule] = stack.is_square and bool(rule(first, first, last, first))
        return bool(self.masks[at, rule])

    def mask(self, at: int, rule: Rule, like: Any, group: int) -> Any:
        """What is added to a stack's scores, with each query's row `group` times."""
        key = (at, rule, like.device, like.dtype, group)
        if key not in self.masks:
            of_queries, of_keys = self.indexes[like.device][at]
            position, member = of_queries[2:, :, None, :, None]
            seen, first, last = of_keys[1:, :, None, None, :]
            zero = position.new_zeros(())
            visible = (first <= member) & (member <= last) & rule(zero, zero, position, seen)
            mask = like.new_full(visible.shape, torch.finfo(like.dtype).min)
            self.masks[key] = mask.masked_fill_(visible, 0).repeat_interleave(group, 2)
        return self.masks[key]


def gather(rows: Any, indexes: Any) -> Any:
    """From `[tokens, heads, size]` to `[blocks, heads, tokens, size]`."""
    return rows.index_select(0, indexes.flatten()).unflatten(0, indexes.shape).transpose(1, 2)


def causal(parts: list[Any], group: int, scale: float | None) -> Any:
    query, key, value = parts
    # In f32 and on older GPUs, PyTorch's own grouping falls back on a kernel of quadratic memory.
    key, value = (it.repeat_interleave(group, 1) if group > 1 else it for it in (key, value))
    found = scaled_dot_product_attention(query, key, value, is_causal=True, scale=scale)
    return found.transpose(1, 2)


def masked(parts: list[Any], group: int, scale: float | None, mask: Any) -> Any:
    """The heads that share keys become further queries, so that the keys are read once."""
    query, key, value = parts
    query = query.unflatten(1, (-1, group)).transpose(2, 3).flatten(2, 3)
    found = scaled_dot_product_attention(query, key, value, mask, scale=scale)
    return found.unflatten(2, (-1, group)).transpose(1, 2).flatten(2, 3)
