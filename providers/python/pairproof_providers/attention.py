"""Attention for many sequences in one row, over a cache whose slots they share.

It takes the place of a model's own through Transformers' interfaces for attention and for masks.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
import transformers

from . import precision
from .budget import Budget
from .hardware import upload
from .schedule import Sequence

NAME = "pairproof"

#: Whether a query sees a key, given a batch, a head and their two positions.
Rule = Callable[..., Any]


class Layer(NamedTuple):
    """What one layer asks for."""

    module: Any
    #: `[tokens, heads, size]`.
    query: Any
    #: The cache, as `[slots, heads, size]`. It already has this pass's tokens.
    keys: Any
    values: Any
    rule: Rule
    options: dict[str, Any]


class Method(Protocol):
    """A way to compute the attention of one pass."""

    def __init__(self, sequences: list[Sequence], budget: Budget, is_eager: bool) -> None: ...
    def attend(self, layer: Layer) -> Any: ...


class Attention:
    """The cache of one run, and the attention of its passes."""

    def __init__(self, model: Any, method: type[Method], budget: Budget, slot_count: int) -> None:
        self.config, self.method = model.config, method
        self.budget, self.slot_count = budget, slot_count
        self.dtype = precision.rounded_to(model)
        #: The keys and values for each call of a pass.
        self.cache: list[tuple[Any, Any]] = []

    @contextmanager
    def over(self, sequences: list[Sequence]) -> Iterator[None]:
        """The context of one pass."""
        usual = self.config.get_text_config()._attn_implementation
        self.current = self.method(sequences, self.budget, usual == "eager")
        self.slots = np.concatenate([it.slots[it.start : it.stop] for it in sequences])
        self.calls = 0
        self.rules: list[Rule] = []
        self.slots_on: dict[Any, Any] = {}
        transformers.AttentionInterface.register(NAME, self.attend)
        transformers.AttentionMaskInterface.register(NAME, self.note_rule)
        self.config._attn_implementation = NAME
        try:
            yield
        finally:
            self.config._attn_implementation = usual
            # The interfaces would otherwise keep the cache alive.
            transformers.AttentionInterface.register(NAME, None)
            transformers.AttentionMaskInterface.register(NAME, None)
            del self.current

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
        # The types are set here, and the many small calls are faster without `precision.Products`.
        with torch._C.DisableTorchFunction():
            device, rule = query.device, self.rules[attention_mask.shape[3] - 1]
            query, key, value = (it[0].transpose(0, 1) for it in (query, key, value))
            if device not in self.slots_on:
                self.slots_on[device] = upload(self.slots, device)
            if self.calls == len(self.cache):
                dtype = self.dtype if value.dtype == torch.float32 else value.dtype
                shapes = [(self.slot_count, *it.shape[1:]) for it in (key, value)]
                keys, values = (torch.zeros(it, dtype=dtype, device=device) for it in shapes)
                self.cache.append((keys, values))
            keys, values = self.cache[self.calls]
            self.calls += 1
            keys.index_copy_(0, self.slots_on[device], key.to(keys.dtype))
            values.index_copy_(0, self.slots_on[device], value.to(keys.dtype))
            found = self.current.attend(Layer(module, query, keys, values, rule, options))
            return found[None], None
