"""Attention for many sequences in one row, over a cache whose slots they share.

It takes the place of a model's own through Transformers' interfaces for attention and for masks.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch.nn.functional import scaled_dot_product_attention

from .blocks import Stack
from .hardware import upload

NAME = "pairproof"

#: Whether a query sees a key, given a batch, a head and their two positions.
Rule = Callable[..., Any]


class Attention:
    """The cache of one run, and the attention of its passes."""

    def __init__(self, model: Any, slot_count: int) -> None:
        self.config, self.slot_count = model.config, slot_count
        self.is_eager = model.config.get_text_config()._attn_implementation == "eager"
        #: The keys and values for each call of a pass.
        self.cache: list[tuple[Any, Any]] = []

    @contextmanager
    def over(self, slots: Any, stacks: list[Stack]) -> Iterator[None]:
        """The context of one pass, whose tokens go into these slots."""
        self.slots, self.stacks, self.calls = slots, stacks, 0
        self.rules: list[Rule] = []
        self.indexes: dict[Any, Any] = {}
        self.masks: dict[Any, Any] = {}
        transformers.AttentionInterface.register(NAME, self.attend)
        transformers.AttentionMaskInterface.register(NAME, self.note_rule)
        usual = self.config.get_text_config()._attn_implementation
        self.config._attn_implementation = NAME
        try:
            yield
        finally:
            self.config._attn_implementation = usual
            # The interfaces would otherwise keep the cache alive.
            transformers.AttentionInterface.register(NAME, None)
            transformers.AttentionMaskInterface.register(NAME, None)
            self.masks = {}

    def note_rule(self, mask_function: Rule, **_: Any) -> Any:
        """In place of a mask, an empty tensor whose shape names the rule.

        A shape survives the way to a layer, even one on another GPU. A model that computes with its
        mask fails on it, and so takes the plain route.
        """
        self.rules.append(mask_function)
        return torch.empty(0, 0, 0, len(self.rules))

    def attend(
        self, module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
    ) -> tuple[Any, None]:
        """One layer's attention. The inputs are `[1, heads, tokens, size]`."""
        device, rule = query.device, self.rules[attention_mask.shape[3] - 1]
        is_mixed = torch.is_autocast_enabled(device.type)
        dtype = torch.get_autocast_dtype(device.type) if is_mixed else value.dtype
        query, key, value = (it[0].transpose(0, 1).to(dtype) for it in (query, key, value))
        if device not in self.indexes:
            own = [(upload(it.queries, device), upload(it.keys, device)) for it in self.stacks]
            self.indexes[device] = upload(self.slots, device), own
        slots, indexes = self.indexes[device]

        if self.calls == len(self.cache):
            shapes = [(self.slot_count, *it.shape[1:]) for it in (key, value)]
            self.cache.append((key.new_zeros(shapes[0]), value.new_zeros(shapes[1])))
        keys, values = self.cache[self.calls]
        self.calls += 1
        keys.index_copy_(0, slots, key)
        values.index_copy_(0, slots, value)

        result = query.new_empty(len(query) + 1, query.shape[1], value.shape[2])
        group = query.shape[1] // key.shape[1]
        for at, (of_queries, of_keys) in enumerate(indexes):
            parts = [gather(query, of_queries[0])]
            parts += [gather(keys, of_keys[0]), gather(values, of_keys[0])]
            if self.is_eager:
                # Only the model's own function applies soft caps and sinks.
                eager = sys.modules[type(module).__module__].eager_attention_forward
                found = eager(module, *parts, self.mask(at, rule, query, 1), **options)[0]
            elif self.is_causal(at, rule):
                found = causal(parts, group, options.get("scaling"))
            else:
                mask = self.mask(at, rule, query, group)
                found = masked(parts, group, options.get("scaling"), mask)
            result.index_copy_(0, of_queries[1].flatten(), found.flatten(0, 1).to(dtype))
        return result[None, :-1], None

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
            of_queries, of_keys = self.indexes[like.device][1][at]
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
